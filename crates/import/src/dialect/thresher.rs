//! Thresher's own extensions.

use std::ops::Range;
use std::str::FromStr;

use thresher_data_plane::{Duration, Name};
use thresher_model::{DecisionCall, Formula, Job, MultiInstance, Results, Work};
use thresher_xml::quote;

use super::Dialect;
use crate::Severity;
use crate::cursor::{Namespaces, Place, Tag, Text};
use crate::standard::data;
use crate::standard::work;

pub(crate) const NAMESPACE: &str = "urn:thresher:bpmn:1";
const THRESHER: Namespaces = &[NAMESPACE];

const NAMES: &[&str] = &[
    "backoff",
    "backoffFactor",
    "correlationKey",
    "failuresRef",
    "haltAfter",
    "jitter",
    "key",
    "maxBackoff",
    "maxConcurrency",
    "resultArray",
    "resultMap",
    "resultReduce",
    "resultVariable",
    "retries",
    "timeout",
    "toleratedFailures",
    "topic",
    "topicConcurrency",
    "topicRate",
];

pub(crate) fn is_unknown(namespace: &str, name: &str) -> bool {
    namespace == NAMESPACE && !NAMES.contains(&name)
}

pub(crate) fn refuse_unknown(tag: Tag<'_>, name: &str, span: Range<usize>) {
    let fault = format!("uses {}, which the thresher namespace does not have", quote(name));
    let help = match tag.kind() {
        _ if span == tag.span() || tag.element.namespace != NAMESPACE => {
            format!("Check its spelling against: {}.", NAMES.join(", "))
        }
        "resultMap" => "Its attributes are name, item, key and errorOnKeyRewrite.".to_owned(),
        "resultArray" => "Its attributes are name and item.".to_owned(),
        _ => "Its only attribute is name.".to_owned(),
    };
    tag.about().report(Severity::Error, "unknown-extension", span, fault, &help);
}

pub(super) struct Thresher;

impl Dialect for Thresher {
    fn implementation(&self, tag: Tag<'_>) -> Option<Work> {
        if let Some(id) = tag.attr_in(THRESHER, "decision") {
            let call = DecisionCall::default();
            return Some(Work::Job(work::decision(id.template(), self.result_variable(tag), call)));
        }
        let mut job = Job::default();
        job.topic = Some(tag.attr_in(THRESHER, "topic")?.template());
        Some(Work::Job(job))
    }

    fn job(&self, tag: Tag<'_>, job: &mut Job) {
        let attribute = |name| tag.attr_in(THRESHER, name);
        job.attempts =
            attribute("retries").and_then(|it| it.parsed("a whole number from 1")).or(job.attempts);
        job.timeout = attribute("timeout")
            .and_then(|it| it.parsed("an ISO 8601 duration such as PT30S"))
            .or(job.timeout);
        let pause = |name| attribute(name)?.parsed::<Pause>("an ISO 8601 duration such as PT30S");
        let (retry, limits) = (&mut job.retry, &mut job.topic_limits);
        retry.first_pause = pause("backoff").map(|Pause(it)| it);
        retry.longest_pause = pause("maxBackoff").map(|Pause(it)| it);
        retry.factor = attribute("backoffFactor").and_then(|it| it.parsed("a number from 1"));
        retry.jitter = attribute("jitter").and_then(|it| it.parsed("a number from 0 to 1"));
        limits.concurrency =
            attribute("topicConcurrency").and_then(|it| it.parsed("a whole number from 1"));
        limits.rate =
            attribute("topicRate").and_then(|it| it.parsed("a rate such as 200/s or 1000/h"));
    }

    fn result_variable<'x>(&self, tag: Tag<'x>) -> Option<Text<'x>> {
        tag.attr_in(THRESHER, "resultVariable")
    }

    fn multi_instance(&self, tag: Tag<'_>, marker: &mut MultiInstance) {
        marker.max_concurrency = tag.attr_in(THRESHER, "maxConcurrency").map(control);
        marker.tolerated_failures = tag.attr_in(THRESHER, "toleratedFailures").map(control);
        marker.halt_after = tag.attr_in(THRESHER, "haltAfter").map(control);
        marker.failures = tag.attr_in(THRESHER, "failuresRef").map(failures);
    }

    fn results(&self, tag: Tag<'_>) -> Vec<Results> {
        let arrays = tag.extensions(THRESHER, "resultArray").map(|it| {
            let (name, item) = (it.required("name"), it.required("item"));
            Some(Results::array(name?.value, item?.value))
        });
        let maps = tag.extensions(THRESHER, "resultMap").map(|it| {
            let (name, item) = (it.required("name"), it.required("item"));
            let key = it.required("key").map(Text::own_expression);
            let unique = it.flag("errorOnKeyRewrite").unwrap_or(false);
            let map = if unique { Results::unique_map } else { Results::map };
            Some(map(name?.to_name(), item?.to_name(), key?))
        });
        let folds = (tag.extensions(THRESHER, "resultReduce"))
            .map(|it| Some(Results::reduce(it.required("name")?.to_name())));
        arrays.chain(maps).chain(folds).flatten().collect()
    }

    fn correlation_key(&self, tag: Tag<'_>) -> Option<Formula> {
        tag.attr_in(THRESHER, "correlationKey").map(Text::own_expression)
    }

    fn payload_key(&self, message: Tag<'_>) -> Option<Formula> {
        message.attr_in(THRESHER, "key").map(Text::own_expression)
    }
}

/// A duration of a fixed length, which is not negative.
struct Pause(std::time::Duration);

impl FromStr for Pause {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let duration = text.parse::<Duration>().ok().filter(|it| it.months() == 0).ok_or(())?;
        duration.exact().try_into().map(Self).map_err(drop)
    }
}

fn control(text: Text<'_>) -> Formula {
    text.value.parse::<i64>().map_or_else(|_| text.template(), Formula::from)
}

/// A variable's name, or like the marker's other references the id of a data object.
fn failures(text: Text<'_>) -> Name {
    text.target().filter(|it| data::is_object(*it)).map_or_else(|| text.to_name(), data::variable)
}
