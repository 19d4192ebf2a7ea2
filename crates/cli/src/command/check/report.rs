//! `thresher check --report`: what it takes to move an application here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use thresher::data::Value;
use thresher::import::{Effect, Options};
use thresher::model::{Formula, Job, Node, Process, Work};

use crate::Exit;
use crate::input::{self, Model};
use crate::output::{self, counted};

const PLACES_SHOWN: usize = 3;
const LARGEST_FORM: u64 = 4 << 20;

/// How the names of beans usually end.
const BEAN_ENDINGS: [&str; 16] = [
    "Service",
    "Bean",
    "Helper",
    "Config",
    "Configuration",
    "Util",
    "Utils",
    "Delegate",
    "Properties",
    "Manager",
    "Provider",
    "Resolver",
    "Repository",
    "Client",
    "Adapter",
    "Factory",
];

/// Things to do, each with the places that need it.
#[derive(Default)]
struct Section(BTreeMap<String, BTreeSet<String>>);

impl Section {
    fn add(&mut self, item: impl Into<String>, place: &str) {
        self.0.entry(item.into()).or_default().insert(place.to_owned());
    }

    fn print(&self, title: &str) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        output::line(format_args!("\n{title} ({})", self.0.len()))?;
        for (item, places) in &self.0 {
            let mut shown: Vec<_> = places.iter().take(PLACES_SHOWN).cloned().collect();
            shown.extend(
                (places.len() > PLACES_SHOWN)
                    .then(|| format!("and {} more", places.len() - PLACES_SHOWN)),
            );
            output::line(format_args!("  [ ] {}", on_one_line(item)))?;
            output::line(format_args!("      {}", on_one_line(&shown.join(", "))))?;
        }
        Ok(())
    }
}

fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[derive(Default)]
struct Report {
    errors: Section,
    dropped: Section,
    topics: Section,
    decisions: Section,
    processes: Section,
    forms: Section,
    /// Every name that is read, until those that are set or look like data are taken out.
    names: Section,
    differences: Section,
    harmless: usize,
    written: BTreeSet<String>,
    beans: BTreeSet<String>,
    /// The class or the bean of each element of the present file that has one.
    delegates: BTreeMap<String, String>,
}

/// The ids of what the files define.
#[derive(Default)]
struct Defined {
    decisions: BTreeSet<String>,
    processes: BTreeSet<String>,
    /// The ids of forms, and the names of their files.
    forms: BTreeSet<String>,
}

pub(super) fn print(paths: &[PathBuf], options: Options) -> Result<Exit> {
    let (mut files, mut defined, mut report) = (Vec::new(), Defined::default(), Report::default());
    paths.iter().try_for_each(|path| collect(path, true, &mut files))?;
    let mut models = Vec::new();
    for path in &files {
        if is_form(path) {
            defined.add_form(path)?;
        } else {
            models.push(Model::read_with(path, options.allow_dropped(true))?);
        }
    }
    ensure!(!models.is_empty(), "there is no BPMN or DMN file in these paths");
    Model::read_decisions(&mut models);
    for model in &models {
        let decisions = model.decisions.iter().flat_map(|file| file.decisions());
        defined.decisions.extend(decisions.map(|it| it.id().to_string()));
        defined.processes.extend(model.import.processes().iter().map(|it| it.id().to_owned()));
    }
    for model in &models {
        let short = paths
            .iter()
            .find_map(|top| Path::new(&model.name).strip_prefix(top).ok().filter(|_| top.is_dir()));
        report.add_model(
            model,
            &short.map_or_else(|| model.name.clone(), |it| it.display().to_string()),
            &defined,
        );
    }
    let (files, processes) = (counted(models.len(), "file"), defined.processes.len());
    output::line(format_args!(
        "{files}; processes: {processes}; decisions: {}",
        defined.decisions.len()
    ))?;
    report.print()?;
    let is_refused = !report.dropped.0.is_empty() && !options.allow_dropped;
    Ok(Exit::failed_if(is_refused || !report.errors.0.is_empty()))
}

fn is_form(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "form" || it == "html")
}

/// A file that is named counts whatever it is called. Links to folders are not followed.
fn collect(path: &Path, is_named: bool, files: &mut Vec<PathBuf>) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if !path.is_dir() {
        let is_model = [".bpmn", ".bpmn2", ".bpmn20.xml", ".dmn", ".dmn11.xml"]
            .iter()
            .any(|it| name.ends_with(it));
        files.extend((is_named || is_model || is_form(path)).then(|| path.to_owned()));
        return Ok(());
    }
    if !is_named && (path.is_symlink() || name.starts_with('.') || name == "node_modules") {
        return Ok(());
    }
    let entries = std::fs::read_dir(path).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let entries: BTreeSet<PathBuf> =
        entries.with_context(|| format!("cannot read {}", path.display()))?;
    entries.iter().try_for_each(|entry| collect(entry, false, files))
}

impl Defined {
    fn add_form(&mut self, path: &Path) -> Result<()> {
        self.forms.extend(path.file_name().map(|it| it.to_string_lossy().into_owned()));
        if path.extension().is_some_and(|it| it == "form") {
            let mut bytes = Vec::new();
            let read =
                File::open(path).and_then(|file| file.take(LARGEST_FORM).read_to_end(&mut bytes));
            read.with_context(|| format!("cannot read {}", path.display()))?;
            let form = input::json_value(&bytes).unwrap_or_default();
            self.forms
                .extend(form.as_map().and_then(|it| it.get("id")?.as_str()).map(String::from));
        }
        Ok(())
    }
}

fn fixed(formula: &Formula) -> Option<&str> {
    formula.as_constant()?.as_str()
}

impl Report {
    fn add_model(&mut self, model: &Model, file: &str, defined: &Defined) {
        self.delegates.clear();
        for found in model.import.diagnostics() {
            let section = match found.effect {
                _ if found.is_error() => &mut self.errors,
                Some(Effect::Dropped) => &mut self.dropped,
                Some(Effect::Differs) => &mut self.differences,
                // The topics are taken from the model, which does not say where they came from.
                Some(Effect::NeedsWorker) => {
                    let code = found
                        .message
                        .split_once("` has the ")
                        .and_then(|(_, rest)| rest.split_once(", which"));
                    let code = code.map(|(code, _)| {
                        format!(
                            "the {}",
                            code.replace("delegateExpression", "bean").replace('`', "")
                        )
                    });
                    self.delegates.extend(
                        found
                            .element
                            .clone()
                            .zip(code.filter(|it| !it.starts_with("the bean call"))),
                    );
                    continue;
                }
                _ => {
                    self.harmless += 1;
                    continue;
                }
            };
            // Without its element, a finding that many share is one item.
            let subject = found.element.as_ref().map(|id| format!("`{id}` "));
            let (item, place) = match subject
                .and_then(|it| found.message.strip_prefix(&it))
                .zip(found.element.as_ref())
            {
                Some((fault, id)) => {
                    (format!("An element {fault}"), format!("{file}:{} {id}", found.line))
                }
                None => (found.message.clone(), format!("{file}:{}", found.line)),
            };
            section.add(format!("{item}. {}", found.help), &place);
        }
        for process in model
            .import
            .processes()
            .iter()
            .filter(|it| it.is_executable())
            .filter_map(|it| it.process())
        {
            self.add_process(process, file, defined);
        }
    }

    fn add_process(&mut self, process: &Process, file: &str, defined: &Defined) {
        for (_, node) in process.nodes() {
            let place = &format!("{file} {}", node.id);
            let flows = node.outgoing.iter().map(|edge| &process[*edge].flow);
            let of_flows = flows
                .flat_map(|it| it.condition.iter().chain(it.listeners.iter().map(|it| &it.code)));
            node.formulas().chain(of_flows).for_each(|formula| self.add_formula(formula, place));
            self.written.extend(written_names(node).map(String::from));
            if let Some(job) = node.job() {
                self.add_job(node, job, place, defined);
            }
            let form = match node.work() {
                Some(Work::User(task)) => task.form_key.as_ref(),
                Some(Work::Call(call)) => {
                    match fixed(&call.process) {
                        Some(id) if defined.processes.contains(id) => {}
                        Some(id) => self.processes.add(id, place),
                        None => {
                            self.processes.add(format!("whatever {} names", *call.process), place)
                        }
                    }
                    None
                }
                _ => node.event().and_then(|event| event.form_key.as_ref()),
            };
            let is_there = |key: &str| {
                key.starts_with("camunda-forms:bpmn:")
                    || key.rsplit([':', '/']).next().is_some_and(|it| defined.forms.contains(it))
            };
            form.filter(|key| !is_there(key)).inspect(|key| self.forms.add(key.as_str(), place));
        }
    }

    fn add_job(&mut self, node: &Node, job: &Job, place: &str, defined: &Defined) {
        let computed = || {
            format!(
                "whatever {} names",
                job.topic.as_ref().map(|it| it.to_string()).unwrap_or_default()
            )
        };
        let topic = node.fixed_topic().map_or_else(computed, String::from);
        if job.decision.is_some() {
            if !defined.decisions.contains(&topic) {
                self.decisions.add(topic, place);
            }
        } else if let Some(code) = self.delegates.get(node.id.as_str()) {
            self.topics.add(format!("{topic}: {code}"), place);
        } else if job.call.is_none() {
            self.add_topic(&topic, |name| job.headers.get(name), place);
        }
    }

    fn add_formula(&mut self, formula: &Formula, place: &str) {
        formula.reads().into_iter().flatten().for_each(|name| self.names.add(name.as_str(), place));
        for callee in formula.callees() {
            self.add_topic(
                callee.alias.as_ref().unwrap_or(&callee.topic),
                |name| callee.headers.get(name),
                place,
            );
        }
    }

    fn add_topic<'h>(
        &mut self,
        topic: &str,
        header: impl Fn(&str) -> Option<&'h Value>,
        place: &str,
    ) {
        let text = |name| header(name).and_then(Value::as_str);
        let code = if let Some(method) = text("method") {
            self.beans.extend(method.split('.').next().map(String::from));
            "a method of a bean".to_owned()
        } else if let Some(format) = text("scriptFormat") {
            format!(
                "a script in {format}{}",
                text("resource").map(|it| format!(", {it}")).unwrap_or_default()
            )
        } else if let Some(class) = text("class") {
            format!("the class {class}")
        } else if let Some(bean) = text("delegateExpression") {
            format!("the bean {bean}")
        } else if let Some(expression) = text("expression") {
            format!("the expression {expression}")
        } else {
            "external work".to_owned()
        };
        self.topics.add(format!("{topic}: {code}"), place);
    }

    fn print(&mut self) -> Result<()> {
        let is_like_bean = |name: &String| {
            self.beans.contains(name) || BEAN_ENDINGS.iter().any(|it| name.ends_with(it))
        };
        self.names.0.retain(|name, _| !self.written.contains(name) && is_like_bean(name));
        self.errors.print("Errors to correct")?;
        self.dropped.print("What would be dropped: replace it, or allow that")?;
        self.topics.print("Topics to write workers for")?;
        self.decisions.print("Decisions that are not among these files")?;
        self.processes.print("Called processes that are not among these files")?;
        self.forms.print("Forms that are not among these files")?;
        self.names
            .print("Names that nothing sets and that read like a bean: pass them as variables")?;
        self.differences.print("Differences to check")?;
        match self.harmless {
            0 => Ok(()),
            count => output::line(format_args!(
                "\nNothing to do about {}.",
                counted(count, "harmless warning")
            )),
        }
    }
}

fn written_names(node: &Node) -> impl Iterator<Item = &str> {
    let io = node.io();
    let mut names: Vec<_> = io
        .inputs
        .iter()
        .chain(&io.outputs)
        .map(|it| &it.target)
        .chain(io.data.iter().map(|it| &it.name))
        .collect();
    match node.work() {
        Some(Work::Script(script)) => names.extend(&script.result),
        Some(Work::Job(job)) => {
            names.extend(job.result.iter().chain(job.decision.iter().flat_map(|it| &it.result)))
        }
        Some(Work::User(task)) => names.extend(task.form.iter().map(|field| &field.name)),
        Some(Work::Call(call)) => {
            names.extend(call.passed.iter().chain(&call.taken).map(|it| &it.target))
        }
        _ => {}
    }
    names.extend(node.event().into_iter().flat_map(|event| &event.form).map(|field| &field.name));
    names.extend(node.activity().and_then(|it| it.marker()?.multi_instance()?.item.as_ref()));
    names.into_iter().map(|name| name.as_str())
}
