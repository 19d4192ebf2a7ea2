//! Reads a Camunda Form. Its expressions are evaluated on the variables that its task sees.

use std::collections::BTreeSet;

use regex_automata::meta::Regex;
use serde_json::Value as Json;
use thresher::expression::{Expression, Language};
use thresher::model::{FieldKind, FormField};
use thresher::{Map, Name, Value};

use super::computed::Computed;
use super::fields::{Details, Fields, Widget};
use super::rows::rows;
use super::rules::{self, Form, is_editable};

const EMAIL: &str = r"^[^@\s]+@[^@\s]+$";

struct Reader<'a> {
    seen: &'a Map,
    fields: &'a mut Fields,
    /// The variables that an answer can change, or that differ from row to row.
    asked: &'a BTreeSet<Name>,
    /// Where its fields' values are: among the variables, or in each row of a list.
    holders: Vec<&'a Map>,
}

/// What a component has from the groups around it.
#[derive(Clone, Default)]
struct Surroundings {
    path: Vec<Name>,
    is_hidden: bool,
    skipped_if: Vec<Expression>,
}

pub(super) fn read(form: &Json, seen: &Map) -> Fields {
    let mut asked = BTreeSet::new();
    collect_variables(form, &mut asked);
    // A field that turns out to be read-only or hidden is no answer, so the conditions on it are
    // decided already. That may hide further fields.
    let mut settled = seen.clone();
    loop {
        let mut fields = Fields::default();
        Reader { seen: &settled, fields: &mut fields, asked: &asked, holders: vec![seen] }
            .add_all(form, &Surroundings::default());
        let editable = fields.iter().filter(|it| is_editable(it)).map(|it| fields.variable_of(it));
        let computed = fields.computed.iter().map(|it| &it.variable);
        let (open, before) = (BTreeSet::from_iter(editable.chain(computed)), asked.len());
        asked.retain(|variable| open.contains(variable));
        if asked.len() == before {
            return fields;
        }
        Form { fields: &fields, seen, is_repeated: false }
            .add_defaults(&mut settled, |field| !is_editable(field));
    }
}

fn components(container: &Json) -> impl Iterator<Item = &Json> {
    container["components"].as_array().into_iter().flatten()
}

fn text(value: &Json) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn own_path(component: &Json) -> impl Iterator<Item = Name> {
    let written = text(&component["key"]).or(text(&component["path"]));
    written.into_iter().flat_map(|path| path.split('.')).map(Name::from)
}

fn collect_variables(container: &Json, into: &mut BTreeSet<Name>) {
    for component in components(container) {
        match own_path(component).next() {
            Some(variable) => drop(into.insert(variable)),
            None => collect_variables(component, into),
        }
    }
}

fn expression(property: &Json) -> Option<Expression> {
    Expression::parse_as(text(property)?.strip_prefix('=')?, Language::Feel).ok()
}

fn source_of_choices(component: &Json) -> Option<Expression> {
    match text(&component["valuesKey"]) {
        Some(variable) => Some(Expression::variable(variable)),
        None => expression(&component["valuesExpression"]),
    }
}

/// Each option's value and label.
pub(super) fn choices_among(options: Option<Value>) -> Vec<(Name, Name)> {
    let choice = |option: &Value| {
        let part = |key| option.as_map().and_then(|it| it.get(key));
        let value = part("value").unwrap_or(option);
        (value.to_string().into(), part("label").unwrap_or(value).to_string().into())
    };
    options.iter().filter_map(Value::as_list).flat_map(|list| list.iter()).map(choice).collect()
}

/// A limit as a number, or else as it is written, which no answer then meets. An expression that
/// yields null sets none, unless that is because a variable is missing.
pub(super) fn computed_bound(expression: &Expression, variables: &Map) -> Option<Name> {
    let value = expression.evaluate(variables).ok();
    let has_all = expression.reads().into_iter().flatten().all(|it| variables.get(it).is_some());
    match value.as_ref().and_then(rules::number) {
        Some(number) => Some(number.to_string().into()),
        None if value.is_some_and(|it| it.is_null()) && has_all => None,
        None => Some(format!("={expression}").into()),
    }
}

impl Reader<'_> {
    /// A property that restricts the answers: its own value, or that of its expression.
    fn rule(&mut self, property: &Json) -> Option<Value> {
        let Some(expression) = expression(property) else {
            return serde_json::from_value(property.clone()).ok();
        };
        self.fields.note_read(&expression);
        expression.evaluate(self.seen).ok()
    }

    /// An expression that cannot be evaluated before the answers are known.
    fn dependent(&mut self, expression: Option<Expression>) -> Option<Expression> {
        let reads_answers = |it: &Expression| {
            it.reads().is_none_or(|names| names.iter().any(|name| self.asked.contains(name)))
        };
        expression.filter(reads_answers).inspect(|it| self.fields.note_read(it))
    }

    fn bound(&mut self, property: &Json) -> Option<Name> {
        let Some(expression) = expression(property) else {
            let number = self.rule(property).as_ref().and_then(rules::number);
            return number.map(|it| it.to_string().into()).or(text(property).map(Name::from));
        };
        self.fields.note_read(&expression);
        computed_bound(&expression, self.seen)
    }

    /// Text with its expression, or each `{{…}}` in it, replaced by the value.
    fn shown(&self, property: &Json) -> String {
        let value_of = |source: &str| {
            let value =
                Expression::parse_as(source, Language::Feel).ok()?.evaluate(self.seen).ok()?;
            Some(if value.is_null() { String::new() } else { value.to_string() })
        };
        let mut rest = text(property).unwrap_or_default();
        if let Some(source) = rest.strip_prefix('=') {
            return value_of(source).unwrap_or_default();
        }
        let mut filled = String::new();
        while let Some((before, (source, after))) =
            rest.split_once("{{").and_then(|(before, open)| Some((before, open.split_once("}}")?)))
        {
            filled.extend([before, &value_of(source).unwrap_or_default()]);
            rest = after;
        }
        filled + rest
    }

    fn inside(&mut self, component: &Json, around: &Surroundings) -> Surroundings {
        let mut inside = around.clone();
        inside.path.extend(own_path(component));
        let condition = &component["conditional"]["hide"];
        match self.dependent(expression(condition)) {
            Some(condition) => inside.skipped_if.push(condition),
            None => inside.is_hidden |= self.rule(condition) == Some(true.into()),
        }
        inside
    }

    fn add_all(&mut self, container: &Json, around: &Surroundings) {
        for component in components(container) {
            let (kind, inside) =
                (text(&component["type"]).unwrap_or_default(), self.inside(component, around));
            match kind {
                "group" => self.add_all(component, &inside),
                "button" | "spacer" | "separator" => {}
                _ if inside.path.len() > around.path.len() && kind != "expression" => {
                    self.add_field(component, kind, inside)
                }
                _ if inside.is_hidden => {}
                "expression"
                    if let Some(formula) = expression(&component["expression"])
                        && let Some((variable, keys)) = inside.path.split_first() =>
                {
                    self.fields.note_read(&formula);
                    self.fields.computed.push(Computed {
                        field: FormField::new(inside.path.join("."), FieldKind::Any),
                        variable: variable.clone(),
                        keys: keys.to_vec(),
                        formula,
                        skipped_if: inside.skipped_if,
                    });
                }
                "text" => {
                    self.fields.closing_text += &format!("{}\n", self.shown(&component["text"]))
                }
                _ => self
                    .fields
                    .lacking
                    .push(format!("the {kind} `{}`", text(&component["id"]).unwrap_or_default())),
            }
        }
    }

    fn choices(&mut self, component: &Json) -> Vec<(Name, Name)> {
        choices_among(match source_of_choices(component) {
            Some(source) => {
                self.fields.note_read(&source);
                source.evaluate(self.seen).ok()
            }
            None => self.rule(&component["values"]),
        })
    }

    /// A component that the console has no input for takes JSON, so that its rules still hold.
    fn kind(&mut self, component: &Json, kind: &str) -> (FieldKind, Widget) {
        match (kind, text(&component["subtype"])) {
            ("textfield", _) => (FieldKind::Text, Widget::Plain),
            ("textarea", _) => (FieldKind::Text, Widget::Multiline),
            ("number", _) => (FieldKind::Number, Widget::Plain),
            ("checkbox", _) => (FieldKind::Boolean, Widget::Checkbox),
            ("datetime", Some("time")) => (FieldKind::Text, Widget::TimeLike("14:30")),
            ("datetime", Some("datetime")) => {
                (FieldKind::Text, Widget::TimeLike("2030-03-01T14:30+01:00"))
            }
            ("datetime", _) => (FieldKind::Date, Widget::Plain),
            ("radio" | "select", _) => (FieldKind::Choice(self.choices(component)), Widget::Plain),
            ("checklist" | "taglist", _) => {
                (FieldKind::Any, Widget::Several(self.choices(component)))
            }
            _ => {
                let name = own_path(component).last().unwrap_or_default();
                self.fields.lacking.push(format!("the {kind} `{name}` but as JSON"));
                (FieldKind::Any, Widget::Plain)
            }
        }
    }

    fn row(&mut self, list: &Json, path: &[Name]) -> Fields {
        let lists = self.holders.iter().filter_map(|it| it.get(path.first()?)?.at(&path[1..]));
        let holders: Vec<_> = lists.flat_map(rows).collect();
        let (mut row, mut asked) =
            (Fields { is_row: true, ..Fields::default() }, self.asked.clone());
        collect_variables(list, &mut asked);
        asked.extend(["this", "parent", "i"].map(Name::from));
        asked.extend(holders.iter().flat_map(|it| it.iter()).map(|(key, _)| key.clone()));
        Reader { seen: self.seen, fields: &mut row, asked: &asked, holders }
            .add_all(list, &Surroundings::default());
        self.fields.read_by_rules.extend(row.read_by_rules.iter().cloned());
        row
    }

    fn add_field(
        &mut self,
        component: &Json,
        kind: &str,
        Surroundings { path, is_hidden, skipped_if }: Surroundings,
    ) {
        let row = (kind == "dynamiclist").then(|| self.row(component, &path));
        // Nothing would tell which of the rows that come back a hidden value belongs to.
        let is_hidden = is_hidden || row.iter().flat_map(|it| it.iter()).any(|it| it.rules.hidden);
        let dependent_choices = self.dependent(source_of_choices(component));
        let (kind, widget) = match (&dependent_choices, kind) {
            (Some(_), "radio" | "select") => (FieldKind::Text, Widget::Plain),
            (Some(_), _) => (FieldKind::Any, Widget::Plain),
            (None, _) => self.kind(component, kind),
        };
        let (mut field, rules) = (FormField::new(path.join("."), kind), &component["validate"]);
        let mut labels =
            ["label", "dateLabel", "timeLabel"].into_iter().map(|it| self.shown(&component[it]));
        field.label = labels.find(|label| !label.is_empty()).map(Name::from);
        field.required = rules["required"] == true;
        field.default = match &component["defaultValue"] {
            _ if is_hidden => None,
            Json::Null => (widget == Widget::Checkbox && !field.required).then(|| "false".into()),
            value => Some(text(value).map_or_else(|| value.to_string(), str::to_owned).into()),
        };
        // A condition that cannot be evaluated must not open the field.
        let mut is_on = |property| {
            let condition = &component[property];
            (self.fields.is_row && self.dependent(expression(condition)).is_some())
                || self.rule(condition).is_none_or(|it| it == true.into())
        };
        (field.rules.read_only, field.rules.hidden) =
            (is_on("disabled") | is_on("readonly"), is_hidden);
        field.rules.whole = component["decimalDigits"] == 0;
        let bounds = ["min", "max", "minLength", "maxLength"].map(|rule| &rules[rule]);
        let dependent_bounds = bounds.map(|bound| self.dependent(expression(bound)));
        [field.rules.min, field.rules.max, field.rules.min_length, field.rules.max_length] =
            std::array::from_fn(|it| match dependent_bounds[it] {
                Some(_) => None,
                None => self.bound(bounds[it]),
            });
        let written =
            text(&rules["pattern"]).or((rules["validationType"] == "email").then_some(EMAIL));
        let pattern = written.and_then(|it| Some((it.to_owned(), Regex::new(it).ok()?)));
        let obstacle = match (written, &field.kind) {
            (Some(written), _) if pattern.is_none() => {
                Some(format!("has the pattern `{written}`, which cannot be checked here"))
            }
            (_, FieldKind::Choice(choices)) if choices.is_empty() => {
                Some("has nothing to choose from".to_owned())
            }
            _ => None,
        };
        let details = Details {
            text_before: if is_hidden {
                String::new()
            } else {
                std::mem::take(&mut self.fields.closing_text)
            },
            description: self.shown(&component["description"]),
            widget,
            pattern,
            obstacle,
            has_fixed_rows: component["allowAddRemove"] == false,
            path: path
                .split_first()
                .filter(|(_, keys)| !keys.is_empty())
                .map(|(it, keys)| (it.clone(), keys.to_vec())),
            skipped_if,
            dependent_bounds,
            dependent_choices,
            row,
        };
        self.fields.details.insert(field.name.clone(), details);
        self.fields.list.push(field);
    }
}
