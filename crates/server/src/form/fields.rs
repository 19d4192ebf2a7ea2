//! A form's fields, from its model or from the Camunda Form that the model names.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use regex_automata::meta::Regex;
use thresher::expression::{Expression, Language};
use thresher::model::{Event, FieldKind, FormField, Node, Process, Work};
use thresher::{Definition, Engine, Map, Name};

use super::computed::Computed;
use super::{camunda, evaluated, files, has_expression};

/// A form's fields, and what only a Camunda Form says.
#[derive(Default)]
pub(crate) struct Fields {
    pub(crate) list: Vec<FormField>,
    pub(super) details: BTreeMap<Name, Details>,
    /// What the form has that is not shown or not applied.
    pub(crate) lacking: Vec<String>,
    /// The text after the last field.
    pub(crate) closing_text: String,
    /// The variables that its rules depend on. Whoever could write them could loosen the rules.
    pub(crate) read_by_rules: BTreeSet<Name>,
    pub(super) computed: Vec<Computed>,
    /// Whether these are the fields of each row of a list.
    pub(super) is_row: bool,
}

#[derive(Default)]
pub(crate) struct Details {
    pub(crate) text_before: String,
    pub(crate) description: String,
    pub(crate) widget: Widget,
    pub(crate) pattern: Option<(String, Regex)>,
    /// Why it can take no answer, in words that follow its name.
    pub(super) obstacle: Option<String>,
    /// Whether it is a list whose rows cannot be added or removed.
    pub(super) has_fixed_rows: bool,
    /// The variable and the keys within it, where the field is a part of one.
    pub(super) path: Option<(Name, Vec<Name>)>,
    /// Conditions on other answers, under each of which it is not asked for.
    pub(super) skipped_if: Vec<Expression>,
    /// The least and greatest value and length, where they depend on other answers.
    pub(super) dependent_bounds: [Option<Expression>; 4],
    /// What there is to choose from, where that depends on other answers.
    pub(super) dependent_choices: Option<Expression>,
    /// The fields of each row, where it is a list of rows.
    pub(super) row: Option<Fields>,
}

/// How a field is asked for, where its kind does not say.
#[derive(Default, PartialEq)]
pub(crate) enum Widget {
    #[default]
    Plain,
    Multiline,
    /// To require it is to require a yes.
    Checkbox,
    /// A list of some of these values, each with its label.
    Several(Vec<(Name, Name)>),
    /// Text that is a time like this one.
    TimeLike(&'static str),
}

impl Deref for Fields {
    type Target = [FormField];

    fn deref(&self) -> &[FormField] {
        &self.list
    }
}

/// The start event that needs no trigger.
pub(crate) fn start_event(process: &Process) -> Option<&Event> {
    let mut starts = process.starts().filter_map(|start| process.get(start)?.event());
    starts.find(|event| event.triggers.is_empty())
}

pub(crate) fn key_of_task(node: Option<&Node>) -> Option<&Name> {
    match node?.work()? {
        Work::User(task) => task.form_key.as_ref(),
        _ => None,
    }
}

impl Fields {
    pub(crate) async fn of_start(
        engine: &Engine,
        definition: &Definition,
    ) -> thresher::Result<Self> {
        let Some(event) = start_event(definition.process()) else { return Ok(Self::default()) };
        Self::of(engine, definition, &event.form, event.form_key.as_ref(), &Map::new()).await
    }

    /// `seen` are the variables that the task sees.
    pub(crate) async fn of_task(
        engine: &Engine,
        definition: &Definition,
        element: &str,
        seen: &Map,
    ) -> thresher::Result<Self> {
        let process = definition.process();
        let Some(node) = process.find(element).map(|node| &process[node]) else {
            return Ok(Self::default());
        };
        let Some(Work::User(task)) = node.work() else { return Ok(Self::default()) };
        let fields = Self::of(engine, definition, &task.form, task.form_key.as_ref(), seen).await?;
        Ok(fields.with_collected_item(node))
    }

    async fn of(
        engine: &Engine,
        definition: &Definition,
        declared: &[FormField],
        key: Option<&Name>,
        seen: &Map,
    ) -> thresher::Result<Self> {
        let mut fields = Self { list: declared.to_vec(), ..Self::default() };
        let rules = declared.iter().map(|field| &field.rules);
        let bounds =
            rules.flat_map(|it| [&it.min, &it.max, &it.min_length, &it.max_length]).flatten();
        for text in bounds.chain(key).filter(|text| has_expression(text)) {
            Expression::parse_as(text, Language::Juel).iter().for_each(|it| fields.note_read(it));
        }
        let Some(written) = key.filter(|_| declared.is_empty()) else { return Ok(fields) };
        let key = evaluated(written, seen).map_or(written.to_string(), |key| key.to_string());
        let file = files::deployed(engine, definition, &key)
            .await?
            .filter(|(name, _)| name.ends_with(".form"));
        match file.and_then(|(_, content)| files::parse(&content)) {
            Some(form) => {
                let read_by_key = std::mem::take(&mut fields.read_by_rules);
                fields = camunda::read(&form, seen);
                fields.read_by_rules.extend(read_by_key);
            }
            None => fields.lacking.push(format!("the form `{key}`")),
        }
        Ok(fields)
    }

    /// Without a form, it asks for the output item that a task's fan-out collects. That item is
    /// required either way, or an answer with nothing chosen would count as one.
    fn with_collected_item(mut self, node: &Node) -> Self {
        let results = node.activity().and_then(|activity| activity.marker()?.results());
        let items =
            results.filter(|_| node.io().outputs.is_empty()).map_or(&[][..], |it| it.items());
        if self.list.is_empty() {
            self.list.extend(items.iter().map(|item| FormField::new(item.clone(), FieldKind::Any)));
        }
        if let [only] = items {
            self.list.iter_mut().filter(|it| it.name == *only).for_each(|it| it.required = true);
        }
        self
    }

    pub(super) fn note_read(&mut self, rule: &Expression) {
        self.read_by_rules.extend(rule.reads().into_iter().flatten().cloned());
    }

    pub(crate) fn details(&self, field: &FormField) -> Option<&Details> {
        self.details.get(&field.name)
    }

    /// The variable that a field is, or is a part of.
    pub(crate) fn variable_of<'a>(&'a self, field: &'a FormField) -> &'a Name {
        self.details(field).and_then(|it| it.path.as_ref()).map_or(&field.name, |(own, _)| own)
    }

    pub(crate) fn asks_for(&self, variable: &str) -> bool {
        self.iter().any(|field| self.variable_of(field) == variable)
            || self.computed.iter().any(|it| it.variable == variable)
    }

    /// Whether its rules read a variable that none of its fields is for.
    pub(crate) fn is_governed_by(&self, variable: &str) -> bool {
        self.read_by_rules.contains(variable) && !self.asks_for(variable)
    }

    pub(crate) fn widget(&self, field: &FormField) -> &Widget {
        self.details(field).map_or(&Widget::Plain, |it| &it.widget)
    }

    /// Whether it needs an answer, whatever the other answers are.
    pub(crate) fn is_always_required(&self, field: &FormField) -> bool {
        field.required && self.details(field).is_none_or(|it| it.skipped_if.is_empty())
    }
}
