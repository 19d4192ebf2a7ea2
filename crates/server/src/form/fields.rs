//! A form's fields, from its model or from the Camunda Form that the model names.

use std::collections::BTreeMap;
use std::ops::Deref;

use regex_automata::meta::Regex;
use serde_json::Value;
use thresher::model::{Event, FieldKind, FormField, Node, Process, Work};
use thresher::{Definition, Engine, Name};

/// A form's fields, and what only a Camunda Form says.
#[derive(Default)]
pub(crate) struct Fields {
    pub(crate) list: Vec<FormField>,
    details: BTreeMap<Name, Details>,
    /// What the form has that is not shown or not applied.
    pub(crate) lacking: Vec<String>,
    /// The text after the last field.
    pub(crate) closing_text: String,
}

#[derive(Default)]
pub(crate) struct Details {
    pub(crate) text_before: String,
    pub(crate) description: String,
    pub(crate) is_multiline: bool,
    pub(crate) pattern: Option<(String, Regex)>,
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

/// The file that a form key names, by its name or by the id in it. The definition's own deployment
/// comes first, and then the latest of its tenant.
pub(crate) async fn deployed(
    engine: &Engine,
    definition: &Definition,
    key: &str,
) -> thresher::Result<Option<(String, Vec<u8>)>> {
    let base_name = |path: &str| path.rsplit([':', '/']).next().map(str::to_owned);
    let is_named = |(name, content): &(&str, &[u8])| {
        let has_id =
            || serde_json::from_slice::<Value>(content).is_ok_and(|form| form["id"] == key);
        base_name(name) == base_name(key)
            || (name.ends_with(".form") && !key.contains(':') && has_id())
    };
    let mut deployments = engine.deployments().await?;
    deployments.retain(|it| it.tenant() == definition.tenant());
    deployments.sort_by_key(|it| it.number() == definition.deployment());
    Ok(deployments
        .iter()
        .rev()
        .flat_map(|it| it.attachments())
        .find(is_named)
        .map(|(name, content)| (name.to_owned(), content.to_vec())))
}

impl Fields {
    pub(crate) async fn of_start(
        engine: &Engine,
        definition: &Definition,
    ) -> thresher::Result<Self> {
        let Some(event) = start_event(definition.process()) else { return Ok(Self::default()) };
        Self::of(engine, definition, &event.form, event.form_key.as_ref()).await
    }

    pub(crate) async fn of_task(
        engine: &Engine,
        definition: &Definition,
        element: &str,
    ) -> thresher::Result<Self> {
        let process = definition.process();
        match process.find(element).and_then(|node| process[node].work()) {
            Some(Work::User(task)) => {
                Self::of(engine, definition, &task.form, task.form_key.as_ref()).await
            }
            _ => Ok(Self::default()),
        }
    }

    async fn of(
        engine: &Engine,
        definition: &Definition,
        declared: &[FormField],
        key: Option<&Name>,
    ) -> thresher::Result<Self> {
        let mut fields = Self { list: declared.to_vec(), ..Self::default() };
        let Some(key) = key.filter(|_| declared.is_empty()) else { return Ok(fields) };
        let file =
            deployed(engine, definition, key).await?.filter(|(name, _)| name.ends_with(".form"));
        match file.and_then(|(_, content)| serde_json::from_slice::<Value>(&content).ok()) {
            Some(form) => fields.add_all(&form),
            None => fields.lacking.push(format!("the form `{key}`")),
        }
        Ok(fields)
    }

    pub(crate) fn details(&self, field: &FormField) -> Option<&Details> {
        self.details.get(&field.name)
    }

    fn add_all(&mut self, container: &Value) {
        for component in container["components"].as_array().into_iter().flatten() {
            let (kind, key) =
                (component["type"].as_str().unwrap_or_default(), component["key"].as_str());
            match (kind, field_kind(component).zip(key.filter(|key| !key.contains('.')))) {
                (_, Some((kind, key))) => self.add(component, FormField::new(key, kind)),
                ("text", _) => {
                    self.closing_text +=
                        &format!("{}\n", component["text"].as_str().unwrap_or_default())
                }
                ("group", _) if component["path"].as_str().is_none_or(str::is_empty) => {
                    self.add_all(component)
                }
                ("button" | "spacer" | "separator", _) => {}
                _ => self.lacking.push(format!(
                    "the {kind} `{}`",
                    key.or(component["id"].as_str()).unwrap_or_default()
                )),
            }
        }
    }

    fn add(&mut self, component: &Value, mut field: FormField) {
        let rules = &component["validate"];
        let text = |value: &Value| value.as_str().map(str::to_owned).filter(|it| !it.is_empty());
        let number = |value: &Value| value.as_number().map(|it| it.to_string().into());
        // A field that the form would hide at times cannot be demanded.
        let is_conditional = text(&component["conditional"]["hide"]).is_some();
        field.label = text(&component["label"]).or(text(&component["dateLabel"])).map(Name::from);
        field.required = rules["required"] == true && !is_conditional;
        field.default = match &component["defaultValue"] {
            Value::Null => (field.kind == FieldKind::Boolean).then(|| "false".into()),
            value => Some(text(value).unwrap_or_else(|| value.to_string()).into()),
        };
        field.rules.read_only = [&component["disabled"], &component["readonly"]]
            .iter()
            .any(|it| **it == true || text(it).is_some());
        field.rules.whole = component["decimalDigits"] == 0;
        [field.rules.min, field.rules.max, field.rules.min_length, field.rules.max_length] =
            ["min", "max", "minLength", "maxLength"].map(|rule| number(&rules[rule]));
        let email = (rules["validationType"] == "email").then(|| r"^[^@\s]+@[^@\s]+$".to_owned());
        let written = text(&rules["pattern"]).or(email);
        let pattern = written.clone().and_then(|it| Regex::new(&it).ok().map(|regex| (it, regex)));
        let unapplied = [
            ("condition", is_conditional),
            ("pattern", written.is_some() && pattern.is_none()),
            (
                "computed bounds",
                ["min", "max", "minLength", "maxLength"]
                    .iter()
                    .any(|rule| text(&rules[rule]).is_some()),
            ),
        ];
        self.lacking.extend(
            unapplied
                .iter()
                .filter(|it| it.1)
                .map(|(what, _)| format!("the {what} of `{}`", field.name)),
        );
        let details = Details {
            text_before: std::mem::take(&mut self.closing_text),
            description: text(&component["description"]).unwrap_or_default(),
            is_multiline: component["type"] == "textarea",
            pattern,
        };
        self.details.insert(field.name.clone(), details);
        self.list.push(field);
    }
}

fn field_kind(component: &Value) -> Option<FieldKind> {
    let choice = |it: &Value| Some((it["value"].as_str()?.into(), it["label"].as_str()?.into()));
    Some(match component["type"].as_str()? {
        "textfield" | "textarea" => FieldKind::Text,
        "number" => FieldKind::Number,
        "checkbox" => FieldKind::Boolean,
        "datetime" if component["subtype"] == "date" => FieldKind::Date,
        "radio" | "select" => {
            FieldKind::Choice(component["values"].as_array()?.iter().filter_map(choice).collect())
        }
        _ => return None,
    })
}
