//! A scenario file, as it is written.

mod expectation;
mod literal;
mod scalar;
mod step;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;
use thresher::Name;

pub(crate) use self::expectation::{
    Expectation, ExpectedAssignment, ExpectedCounts, ExpectedIncident, ExpectedView,
};
pub(crate) use self::scalar::{Formula, Ordinals};
pub(crate) use self::step::{Action, Migrate, Move, SetLocal, Step, Target};
use crate::error::{StepError, StepResult, failed};

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scenario {
    pub(crate) name: Option<String>,
    #[serde(rename = "note")]
    _note: Option<String>,
    #[serde(default)]
    pub(crate) rules: Vec<String>,
    pub(crate) models: Vec<String>,
    #[serde(default)]
    pub(crate) tasks: BTreeMap<Name, StandIn>,
    pub(crate) rejected: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) steps: Vec<Spanned<Step>>,
}

impl Scenario {
    pub(crate) fn read(file: &Path) -> StepResult<Self> {
        let unreadable = |cause| StepError::Failed(format!("cannot read the scenario: {cause}"));
        if file.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES {
            return failed(format!("the scenario is over the limit of {MAX_FILE_BYTES} bytes"));
        }
        let bytes = std::fs::read(file).map_err(unreadable)?;
        // As in YAML 1.2, `no` and `y` are text.
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return failed("not a valid scenario: it is not UTF-8");
        }
        literal::with_source(&text, |text| serde_saphyr::from_str_with_options(text, options))
            .map_err(|cause| StepError::Failed(format!("not a valid scenario: {cause}")))
    }

    /// Refuses a scenario that could not fail.
    pub(crate) fn check(&self) -> StepResult {
        let expects = self.steps.iter().any(|step| matches!(step.value, Step::Expect(_)));
        match &self.rejected {
            _ if self.models.is_empty() => failed("`models` names no file"),
            Some(_) if !self.steps.is_empty() => failed("`rejected` stands in place of `steps`"),
            None if !expects => failed("the scenario has no `expect` and no `rejected`"),
            _ => Ok(()),
        }
    }
}

#[derive(Debug)]
pub(crate) enum StandIn {
    Wait,
    Work(Work),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Work {
    #[serde(default)]
    pub(crate) set: BTreeMap<Name, Formula>,
    pub(crate) error: Option<String>,
    pub(crate) fail: Option<String>,
    pub(crate) when: Option<Formula>,
}

impl<'de> Deserialize<'de> for StandIn {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(StandInVisitor)
    }
}

struct StandInVisitor;

impl<'de> Visitor<'de> for StandInVisitor {
    type Value = StandIn;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`wait`, `{}`, or a map of `set`, `error`, `fail` and `when`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<StandIn, E> {
        match text {
            "wait" => Ok(StandIn::Wait),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<StandIn, A::Error> {
        let work = Work::deserialize(MapAccessDeserializer::new(map))?;
        match (&work.error, &work.fail, &work.when) {
            (Some(_), Some(_), _) => Err(de::Error::custom("give `error` or `fail`, not both")),
            (None, None, Some(_)) => Err(de::Error::custom("`when` needs `error` or `fail`")),
            _ => Ok(StandIn::Work(work)),
        }
    }
}
