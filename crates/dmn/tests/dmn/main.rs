//! Decisions, through the crate's public API. The TCK is run by the conformance suite.
#![cfg(test)]

mod camunda;
mod diagnostics;
mod requirements;
mod tables;
mod test_files;

use thresher_dmn::Definitions;
use thresher_dmn::data::{Value, json};

const STANDARD: &str = r#"namespace="urn:test""#;
const CAMUNDA_7: &str = r#"xmlns:camunda="http://camunda.org/schema/1.0/dmn""#;
const CAMUNDA_8: &str =
    r#"xmlns:m="http://camunda.org/schema/modeler/1.0" m:executionPlatform="Camunda Cloud""#;

fn file(root: &str, body: &str) -> String {
    format!(
        "<definitions xmlns=\"https://www.omg.org/spec/DMN/20191111/MODEL/\" {root}>\n{body}</definitions>"
    )
}

fn read(root: &str, body: &str) -> Definitions {
    thresher_dmn::read(file(root, body).as_bytes())
}

fn text(source: &str) -> String {
    format!("<text><![CDATA[{source}]]></text>")
}

fn literal(source: &str) -> String {
    format!("<literalExpression>{}</literalExpression>", text(source))
}

/// A decision that requires the decisions with these ids.
fn decision(id: &str, required: &[&str], logic: &str) -> String {
    let requirement = |id| {
        format!(
            r##"<informationRequirement><requiredDecision href="#{id}"/></informationRequirement>"##
        )
    };
    let requirements: String = required.iter().map(requirement).collect();
    format!("<decision id=\"{id}\" name=\"{id}\">{requirements}{logic}</decision>\n")
}

fn input(expression: &str, attributes: &str) -> String {
    format!("<input><inputExpression {attributes}>{}</inputExpression></input>", text(expression))
}

/// Each rule is its input cells and its output cells, with ` | ` between cells and ` => ` between the two.
fn table(attributes: &str, columns: &str, rules: &[&str]) -> String {
    let cells = |tag, cells: &str| -> String {
        cells.split(" | ").map(|cell| format!("<{tag}>{}</{tag}>", text(cell))).collect()
    };
    let rule = |(index, rule): (usize, &&str)| {
        let (inputs, outputs) = rule.split_once(" => ").unwrap();
        format!(
            r#"<rule id="r{index}">{}{}</rule>"#,
            cells("inputEntry", inputs),
            cells("outputEntry", outputs)
        )
    };
    let rules: String = (1..).zip(rules).map(rule).collect();
    format!("<decisionTable {attributes}>{columns}{rules}</decisionTable>")
}

/// The result as JSON, or the error.
fn decide(definitions: &Definitions, id: &str, variables: &str) -> String {
    let Value::Map(variables) = json::parse(variables).unwrap() else { panic!("no map") };
    let outcome = definitions.decision(id).unwrap().evaluate(&variables);
    outcome.map_or_else(|error| error.to_string(), |outcome| json::to_string(outcome.value()))
}
