//! Moving an instance to another version: the plan, its dry run, and then the migration.

use axum::Form;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::{Markup, html};
use thresher::{
    BatchOperation, Definition, DefinitionId, ErrorKind, InstanceFilter, InstanceId, InstanceState,
    Migration, Paging, Repair,
};

use crate::console::Console;
use crate::console::form::Answers;
use crate::console::models::{element_name, process_name};
use crate::console::page::{Page, Refusal, Result, Section, conclude, done};
use crate::console::parts::{empty, instance_address, once};
use crate::console::words::{abridged, counted, prose, sentence};

const TARGET: &str = "to";
const RENAMED: &str = "rename.";
const WITH_OTHERS: &str = "all";
/// One more than a batch takes, so that the engine refuses too many and none is left out silently.
const MOST_INSTANCES: usize = 100_001;

fn plan(from: DefinitionId, answers: &Answers) -> Option<Migration> {
    let to = DefinitionId::new(answers.get(TARGET)?.parse().ok()?);
    let renamed = answers.iter().filter(|(_, new)| !new.is_empty());
    let renamed =
        renamed.filter_map(|(input, new)| Some((input.strip_prefix(RENAMED)?.into(), new.into())));
    Some(Migration { from: Some(from), renamed: renamed.collect(), ..Migration::to(to) })
}

fn version(definition: &Definition) -> String {
    format!("{}, version {}", process_name(definition.process()), definition.version())
}

/// The form is sent here to be checked. Only a plan that has just passed can be carried out.
pub(in crate::console) async fn show(
    Console { engine, .. }: Console,
    Path(id): Path<InstanceId>,
    Query(answers): Query<Answers>,
) -> Result {
    let instance = engine.instance(id);
    let source = engine.definition(instance.summary().await?.definition).await?;
    let mut targets = engine.definitions().await?;
    targets.retain(|it| it.id() != source.id());
    targets.sort_by_key(|it| (it.process_id() != source.process_id(), std::cmp::Reverse(it.id())));
    let plan = plan(source.id(), &answers);
    let target = plan.as_ref().and_then(|plan| targets.iter().find(|it| it.id() == plan.to));
    let verdict = match &plan {
        Some(plan) => match instance
            .repair(Repair::Migrate(Migration { is_dry_run: true, ..plan.clone() }))
            .await
        {
            Ok(_) => Some(consent(id, plan, target)),
            Err(error) if error.kind() == ErrorKind::Invalid => Some(reasons(&error)),
            Err(error) => return Err(error.into()),
        },
        None => None,
    };
    let title = format!("Migrate instance #{}", id.short());
    let content = html! {
        header.title {
            div { h1 { (title) } p.facts { span { "Now on " a href=(instance_address(id)) { (version(&source)) } } } }
        }
        section.card {
            @if targets.is_empty() {
                (empty("There is no other version", html! { "Deploy the mended model first." }))
            } @else {
                form.fields action={ (instance_address(id)) "/migration" } {
                    label { "Move it to"
                        select name=(TARGET) {
                            @for it in &targets {
                                option value=(it.id().number()) selected[target.is_some_and(|target| target.id() == it.id())] { (version(it)) }
                            }
                        }
                    }
                    @if let Some(target) = target { (renames(&source, target, &answers)) }
                    button { "Dry run" }
                }
            }
        }
        @if let Some(verdict) = verdict { section.card #verdict { h2 { "The dry run" } (verdict) } }
    };
    Ok(Page::new(Section::Instances, &title, content))
}

/// For each element that the target lacks, a choice among the new ones of its kind.
fn renames(source: &Definition, target: &Definition, answers: &Answers) -> Markup {
    let (old, new) = (source.process(), target.process());
    let added = Vec::from_iter(
        new.nodes().map(|(_, node)| node).filter(|it| old.find(&it.id).is_none()).take(200),
    );
    html! {
        @for (_, node) in old.nodes().filter(|(_, node)| node.parent.is_some() && new.find(&node.id).is_none()).take(200) {
            @let input = format!("{RENAMED}{}", node.id);
            label { "“" (element_name(old, &node.id)) "” is now"
                select name=(input) {
                    option value="" { "Removed" }
                    @for it in added.iter().filter(|it| it.tag() == node.tag()) {
                        option value=(it.id) selected[answers.get(&input).is_some_and(|chosen| *chosen == it.id)] {
                            (element_name(new, &it.id)) " (" (abridged(&it.id, 60)) ")"
                        }
                    }
                }
            }
        }
    }
}

fn reasons(error: &thresher::Error) -> Markup {
    html! {
        p.notice.bad role="alert" { "The plan does not fit. Nothing has changed." }
        ul.entries { @for reason in error.to_string().lines().filter(|line| !line.ends_with(':')) { li { p { (prose(&sentence(reason.trim()))) } } } }
    }
}

fn consent(id: InstanceId, plan: &Migration, target: Option<&Definition>) -> Markup {
    html! {
        p.notice.good role="status" { "All that is open has a match in " (target.map(version).unwrap_or_default()) ". Nothing has changed yet." }
        form.fields method="post" action={ (instance_address(id)) "/migration" } {
            (once())
            input type="hidden" name=(TARGET) value=(plan.to.number());
            @for (old, new) in &plan.renamed { input type="hidden" name={ (RENAMED) (old) } value=(new); }
            label.option { input type="checkbox" name=(WITH_OTHERS); "Also every other running instance of this version that the plan fits" }
            button.primary { "Migrate" }
        }
    }
}

pub(in crate::console) async fn run(
    Console { engine, .. }: Console,
    Path(id): Path<InstanceId>,
    Form(answers): Form<Answers>,
) -> Result<Response> {
    let source = engine.instance(id).summary().await?.definition;
    let plan =
        plan(source, &answers).ok_or_else(|| Refusal::invalid("choose a version to migrate to"))?;
    let target = version(&engine.definition(plan.to).await?);
    if !answers.contains_key(WITH_OTHERS) {
        let migrated = engine.instance(id).repair(Repair::Migrate(plan)).await;
        return conclude(
            migrated.map(|_| format!("Migrated it to {target}.")),
            &instance_address(id),
        );
    }
    let filter =
        InstanceFilter::default().state(InstanceState::Active).with_called().definition(source);
    let found = engine.instances(&filter, Paging::first(MOST_INSTANCES)).await?.items;
    let ids =
        Vec::from_iter(found.iter().map(|it| it.id).filter(|it| !id.refers_to(*it)).chain([id]));
    let notice = format!("Migrating {} to {target}.", counted(ids.len() as u64, "instance"));
    let number =
        engine.start_batch(BatchOperation::Repair(Repair::Migrate(plan).into()), ids).await?;
    Ok(done(&notice, &format!("/console/batches/{number}")))
}
