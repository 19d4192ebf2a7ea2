//! Decision tables.

use std::collections::HashSet;

use thresher_data_plane::{Name, Value};
use thresher_expression::term::Term;
use thresher_xml::{Element as Tag, quote};

use super::file::{File, camunda_attribute, child, children, text};
use crate::table::Conversion;
use crate::{DecisionTable, Dialect, HitPolicy, Input, Output, Rule};

/// The name by which Camunda 7's cells read their input, unless the column gives another.
const CELL_INPUT: &str = "cellInput";

impl File<'_> {
    pub(super) fn table(&self, tag: &Tag) -> DecisionTable {
        let mut table = DecisionTable {
            hit_policy: self.hit_policy(tag),
            inputs: children(tag, "input").map(|input| self.input(input)).collect(),
            outputs: children(tag, "output").map(|output| self.output(output)).collect(),
            rules: Vec::new(),
            dialect: self.dialect,
        };
        table.rules = children(tag, "rule").map(|rule| self.rule(rule, &table)).collect();
        let tests = table.rules.iter().flat_map(|rule| &rule.tests);
        let read: HashSet<_> = tests.flat_map(|it| it.terms()).flat_map(Term::free_names).collect();
        for input in &mut table.inputs {
            input.variable.take_if(|name| !read.contains(name));
        }
        for rule in &mut table.rules {
            for (tests, input) in rule.tests.iter_mut().zip(&table.inputs) {
                input.variable.iter().for_each(|name| tests.name_input(name));
            }
        }
        self.check_outputs(tag, &table);
        table
    }

    fn hit_policy(&self, tag: &Tag) -> HitPolicy {
        let policy = tag.attribute("hitPolicy").unwrap_or("UNIQUE");
        // A modeler leaves the aggregation behind when the policy is changed.
        let name = match tag.attribute("aggregation").filter(|_| policy == "COLLECT") {
            Some(aggregation) => format!("{policy} {aggregation}"),
            None => policy.to_owned(),
        };
        HitPolicy::named(&name).unwrap_or_else(|| {
            let help = "Write UNIQUE, FIRST, PRIORITY, ANY, RULE ORDER, OUTPUT ORDER, or COLLECT with perhaps SUM, COUNT, MIN or MAX.";
            self.error(tag, "bad-hit-policy", format!("there is no hit policy {}", quote(&name)), help);
            HitPolicy::Unique
        })
    }

    fn conversion(&self, tag: &Tag) -> Option<Conversion> {
        Conversion::named(tag.attribute("typeRef")?).filter(|_| self.dialect == Dialect::Camunda7)
    }

    fn input(&self, tag: &Tag) -> Input {
        let expression = child(tag, "inputExpression").unwrap_or(tag);
        let allowed = child(tag, "inputValues").filter(|_| self.dialect == Dialect::Standard);
        let variable = camunda_attribute(tag, "inputVariable").unwrap_or(CELL_INPUT);
        Input {
            label: tag.attribute("label").unwrap_or(text(expression)).to_owned(),
            expression: text(expression).to_owned(),
            term: self.literal(expression).unwrap_or(Term::constant(Value::Null)),
            allowed: allowed.and_then(|values| self.tests(values)),
            declared: self.column_type(expression),
            conversion: self.conversion(expression),
            variable: (self.dialect == Dialect::Camunda7).then(|| variable.into()),
        }
    }

    fn output(&self, tag: &Tag) -> Output {
        let name = tag.attribute("name").unwrap_or_default();
        let allowed = child(tag, "outputValues").filter(|values| !text(values).is_empty());
        Output {
            label: tag.attribute("label").unwrap_or(name).to_owned(),
            name: name.into(),
            allowed: allowed.and_then(|values| self.tests(values)),
            default: child(tag, "defaultOutputEntry").and_then(|entry| self.literal(entry)),
            declared: self.column_type(tag),
            conversion: self.conversion(tag),
        }
    }

    fn rule(&self, tag: &Tag, table: &DecisionTable) -> Rule {
        let texts =
            |name| children(tag, name).map(|cell| text(cell).to_owned()).collect::<Vec<_>>();
        let description = children(tag, "description").filter_map(Tag::text).map(String::from);
        // Modelers put a dash in an output that a rule does not have.
        let output = |cell: &Tag| (text(cell) != "-").then(|| self.literal(cell)).flatten();
        let rule = Rule {
            id: tag.attribute("id").map(Name::from),
            conditions: texts("inputEntry"),
            conclusions: texts("outputEntry"),
            annotations: description
                .chain(texts("annotationEntry"))
                .filter(|it| !it.is_empty())
                .collect(),
            tests: children(tag, "inputEntry").filter_map(|cell| self.tests(cell)).collect(),
            terms: children(tag, "outputEntry").map(output).collect(),
        };
        self.check_width(tag, "rule's condition", rule.conditions.len(), table.inputs.len());
        self.check_width(tag, "rule's conclusion", rule.conclusions.len(), table.outputs.len());
        rule
    }

    fn check_outputs(&self, tag: &Tag, table: &DecisionTable) {
        let outputs = &table.outputs;
        let names: HashSet<_> =
            outputs.iter().map(|it| &it.name).filter(|it| !it.is_empty()).collect();
        let is_ranked = matches!(table.hit_policy, HitPolicy::Priority | HitPolicy::OutputOrder);
        if outputs.is_empty() {
            self.error(tag, "bad-output", "the table has no output", "Add an output column.");
        } else if outputs.len() > 1 && names.len() < outputs.len() {
            let fault = "the table's outputs do not have different names";
            self.error(tag, "bad-output", fault, "Give each output a name of its own.");
        } else if outputs.len() > 1 && matches!(table.hit_policy, HitPolicy::Collect(Some(_))) {
            let fault = format!("{} needs a table with one output", table.hit_policy);
            self.error(
                tag,
                "bad-hit-policy",
                fault,
                "Remove the aggregation, or the other outputs.",
            );
        } else if is_ranked && outputs.iter().all(|output| output.allowed.is_none()) {
            let fault = format!(
                "{} has no output values to order by, so the rules keep their order",
                table.hit_policy
            );
            self.warn(
                tag,
                "no-priorities",
                fault,
                "List an output's values, the highest priority first.",
            );
        }
    }
}
