//! Deploying files, and what the importer has to say about them.

use axum::extract::Multipart;
use axum::extract::multipart::MultipartError;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use thresher::import::Diagnostic;
use thresher::import::Options;
use thresher::{Bundle, Deployed, ErrorKind};

use super::Console;
use super::models::process_name;
use super::page::{Page, Refusal, Result, Section, done};
use super::parts::{Tone, alert, badge};
use super::words::{abridged, counted, listed, prose, sentence};

/// The most diagnostics that are shown for a file, and the most files of one upload.
const SHOWN: usize = 100;
const MAX_FILES: usize = 100;

pub(super) fn form() -> Markup {
    html! {
        section.card {
            h2 { "Deploy" }
            form.inline method="post" action="/console/processes" enctype="multipart/form-data" {
                label.file { "BPMN and DMN files, and forms" input type="file" name="file" accept=".bpmn,.dmn,.xml,.form" multiple required; }
                button.primary { "Upload" }
                details.options {
                    summary { "For files of another engine" }
                    label { "Tenant" input name="tenant" autocapitalize="none"; }
                    label.option { input type="checkbox" name="allow-dropped"; "Allow what would be dropped" }
                    label.option { input type="checkbox" name="skip-listeners"; "Leave listeners out" }
                    label.option { input type="checkbox" name="scripts-as-jobs"; "Leave JavaScript to workers" }
                }
            }
        }
    }
}

pub(super) async fn deploy(console: Console, parts: Multipart) -> Result<Response> {
    let bundle = bundle(parts).await.map_err(|it| it.back_to("/console/processes"))?;
    match console.engine.deploy(bundle).await {
        Ok(deployed) => Ok(announce(&deployed)),
        Err(error) if error.kind() == ErrorKind::Model => Ok(refused(&error).into_response()),
        Err(error) => Err(error.into()),
    }
}

async fn bundle(mut parts: Multipart) -> Result<Bundle> {
    let unreadable = |cause: MultipartError| Refusal::new(cause.status(), cause.body_text());
    let (mut bundle, mut count) = (Bundle::new().origin("console"), 0);
    let mut options = Options::default();
    while let Some(part) = parts.next_field().await.map_err(unreadable)? {
        let Some(name) = part.file_name().filter(|it| !it.is_empty()).map(str::to_owned) else {
            if part.name() == Some("tenant") {
                let tenant = part.text().await.map_err(unreadable)?;
                bundle = Some(tenant.trim())
                    .filter(|it| !it.is_empty())
                    .into_iter()
                    .fold(bundle, Bundle::tenant);
                continue;
            }
            options = match part.name() {
                Some("allow-dropped") => options.allow_dropped(true),
                Some("skip-listeners") => options.skip_listeners(true),
                Some("scripts-as-jobs") => options.scripts_as_jobs(true),
                _ => options,
            };
            continue;
        };
        count += 1;
        if count > MAX_FILES {
            return Err(Refusal::invalid(format!("one upload can have up to {MAX_FILES} files")));
        }
        bundle = bundle.file(name, part.bytes().await.map_err(unreadable)?);
    }
    if count == 0 {
        Err(Refusal::invalid("choose a BPMN file to upload"))
    } else {
        Ok(bundle.options(options))
    }
}

fn announce(deployed: &Deployed) -> Response {
    let notice = match &deployed.deployment {
        Some(deployment) => {
            let versioned = |name: &str, version| format!("{name} (version {version})");
            let processes = deployment
                .definitions()
                .iter()
                .map(|it| versioned(&process_name(it.process()), it.version()));
            let decisions = deployment
                .decisions()
                .iter()
                .map(|it| versioned(&abridged(it.decision().name(), 200), it.version()));
            let forms = deployment.attachments().map(|(name, _)| abridged(name, 200));
            let names = Vec::from_iter(processes.chain(decisions).chain(forms));
            format!("Deployed {}.", listed(&names, names.len() as u64, 3))
        }
        None => "That is deployed already, so there is no new version.".to_owned(),
    };
    match &deployed.definitions[..] {
        [only] => done(&notice, &format!("/console/processes/{}", only.id().number())),
        _ => done(&notice, "/console/processes"),
    }
}

fn refused(error: &thresher::Error) -> Page {
    let errors = error.files().flat_map(|(_, file)| file.diagnostics()).filter(|it| it.is_error());
    let cause = match errors.count() as u64 {
        0 => sentence(&abridged(error, 1000)),
        count => format!("Found {}. Mend the model and upload it again.", counted(count, "error")),
    };
    let content = html! {
        header.title { h1 { "Nothing was deployed" } }
        (alert(Some(&cause)))
        @for (name, file) in error.files().filter(|(_, file)| !file.diagnostics().is_empty()) {
            section.card { h2 { (abridged(name, 200)) } (diagnostics(file.diagnostics(), file.source())) }
        }
        (form())
    };
    Page::new(Section::Processes, "Nothing was deployed", content).status(StatusCode::BAD_REQUEST)
}

/// Errors first, each with what it points at in `source`, if that is there.
pub(super) fn diagnostics(all: &[Diagnostic], source: &str) -> Markup {
    let (errors, warnings): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.is_error());
    html! {
        ul.entries {
            @for it in errors.iter().chain(&warnings).take(SHOWN) {
                li {
                    p {
                        @if it.is_error() { (badge(Tone::Bad, "Error")) }
                        @else { (badge(Tone::Doubtful, "Warning")) }
                        " " strong { (prose(&sentence(&it.message))) }
                    }
                    @if let Some(text) = source.get(it.span.clone()).and_then(|it| it.lines().next()) {
                        pre { (abridged(text, 200)) }
                    }
                    p { (prose(&it.help)) }
                    small {
                        "Line " (it.line) ", column " (it.column)
                        @if let Some(element) = &it.element { " · " (abridged(element, 100)) }
                        " · " (it.code)
                    }
                }
            }
        }
        @if all.len() > SHOWN { p.muted { "And " (all.len() - SHOWN) " more." } }
    }
}
