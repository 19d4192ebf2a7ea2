//! Tests of decisions, in the XML format of the DMN Technology Compatibility Kit.
//!
//! ```
//! use thresher_dmn::testing::TestFile;
//!
//! let model = thresher_dmn::read(br#"
//! <definitions xmlns="https://www.omg.org/spec/DMN/20230324/MODEL/">
//!   <decision name="Gross"><literalExpression><text>net * 1.19</text></literalExpression></decision>
//! </definitions>"#);
//! let tests = TestFile::read(br#"
//! <testCases xmlns="http://www.omg.org/spec/DMN/20160719/testcase"
//!     xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
//!   <testCase id="001">
//!     <inputNode name="net"><value xsi:type="xsd:decimal">100</value></inputNode>
//!     <resultNode name="Gross"><expected><value xsi:type="xsd:decimal">119</value></expected></resultNode>
//!   </testCase>
//! </testCases>"#)?;
//!
//! assert_eq!(tests.cases()[0].run(&model, Default::default()), Ok(()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod value;

use thresher_data_plane::{Map, Name, Timestamp, Value};
use thresher_xml::{Diagnostic, Element as Tag, quote};

use crate::{Decision, Definitions, Inputs};

const NAMESPACE: &str = "http://www.omg.org/spec/DMN/20160719/testcase";

/// A file of test cases.
#[derive(Clone, Debug)]
pub struct TestFile {
    model: Option<String>,
    cases: Vec<TestCase>,
}

/// A file has no test cases that can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TestFileError {
    /// It is XML of another kind.
    #[error("its root is not `testCases` in the namespace {NAMESPACE}")]
    OtherKind,
    /// It is not well-formed, or is past a limit.
    #[error("{0}")]
    Unreadable(Box<Diagnostic>),
}

/// Inputs, and the results that decisions must have for them.
#[derive(Clone, Debug)]
pub struct TestCase {
    id: String,
    description: Option<String>,
    /// The decision service that is called, if the results are its outputs.
    service: Option<String>,
    /// Or why they cannot be read.
    nodes: Result<(Map, Vec<Expectation>), String>,
}

#[derive(Clone, Debug)]
struct Expectation {
    name: Name,
    value: Value,
    /// Whether an error will do for null.
    is_error: bool,
}

fn children<'x>(tag: &'x Tag, name: &'static str) -> impl Iterator<Item = &'x Tag> {
    tag.children_in(NAMESPACE, name)
}

impl TestFile {
    /// Reads a file.
    ///
    /// # Errors
    /// When it is not XML in this format. A faulty case fails when it is run.
    pub fn read(bytes: &[u8]) -> Result<Self, TestFileError> {
        let (source, document) = thresher_xml::read(bytes);
        let located = |fault: Box<Diagnostic>| {
            let mut faults = vec![*fault];
            thresher_xml::arrange(&mut faults, &source);
            TestFileError::Unreadable(Box::new(faults.remove(0)))
        };
        let root = document.map_err(located)?.root;
        if !root.is(NAMESPACE, "testCases") {
            return Err(TestFileError::OtherKind);
        }
        let model = children(&root, "modelName").find_map(Tag::text).map(String::from);
        Ok(Self {
            model,
            cases: (1..).zip(children(&root, "testCase")).map(TestCase::read).collect(),
        })
    }

    /// The name of the DMN file that it tests, which lies beside it.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// Its cases, in order.
    pub fn cases(&self) -> &[TestCase] {
        &self.cases
    }
}

impl TestCase {
    fn read((number, tag): (usize, &Tag)) -> Self {
        let name = |node: &Tag| Name::from(node.attribute("name").unwrap_or_default());
        let input = |node: &Tag| Ok((name(node), value::read(node)?));
        let expectation = |node: &Tag| {
            let value = children(node, "expected").next().map_or(Ok(Value::Null), value::read)?;
            let is_error = matches!(node.attribute("errorResult"), Some("true" | "1"));
            Ok(Expectation { name: name(node), value, is_error })
        };
        let inputs: Result<Map, String> = children(tag, "inputNode").map(input).collect();
        let results: Result<Vec<_>, String> =
            children(tag, "resultNode").map(expectation).collect();
        Self {
            id: tag.attribute("id").map_or_else(|| number.to_string(), String::from),
            description: children(tag, "description").find_map(Tag::text).map(String::from),
            service: tag.attribute("invocableName").map(String::from),
            nodes: inputs.and_then(|inputs| Ok((inputs, results?))),
        }
    }

    /// Its `id`, or else its number from 1.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it says it tests.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// Runs it, with a clock that stands at `now`.
    ///
    /// # Errors
    /// With the first result that is not as expected.
    pub fn run(&self, model: &Definitions, now: Timestamp) -> Result<(), String> {
        let (inputs, results) = self.nodes.as_ref().map_err(String::clone)?;
        if results.is_empty() {
            return Err("it has no `resultNode`, so it tests nothing".to_owned());
        }
        let context = Inputs { variables: inputs.clone(), now, ..Inputs::default() };
        results.iter().try_for_each(|expected| {
            let invoked = self.service.as_deref().unwrap_or(&expected.name);
            let by_name = model.decisions().iter().find(|it| it.name() == invoked);
            let decision = by_name.or_else(|| model.decision(invoked));
            let decision =
                decision.ok_or_else(|| format!("there is no decision {}", quote(invoked)))?;
            expected.check(decision, &context)
        })
    }
}

impl Expectation {
    fn check(&self, decision: &Decision, context: &Inputs) -> Result<(), String> {
        let found = match decision.evaluate(context) {
            Ok(outcome) => outcome.into_value(),
            Err(error) if self.is_error || (error.is_mismatch && self.value.is_null()) => {
                return Ok(());
            }
            Err(error) => return Err(error.to_string()),
        };
        let has_parts = decision.is_service()
            && decision.required().count() > 1
            && *decision.name() != self.name;
        let found =
            if has_parts { found.as_map().and_then(|it| it.get(&self.name)) } else { Some(&found) };
        match found {
            Some(found) if value::is_same(&self.value, found) => Ok(()),
            Some(found) => Err(format!(
                "{} is {}, and should be {}",
                quote(&self.name),
                value::show(found),
                value::show(&self.value)
            )),
            None => Err(format!("the service has no output {}", quote(&self.name))),
        }
    }
}
