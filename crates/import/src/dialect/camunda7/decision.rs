//! A business rule task's `decisionRef`, with its binding and its result mapping.

use thresher_model::{DecisionBinding, DecisionCall, Job, ResultMapping};
use thresher_xml::Element;

use super::CAMUNDA_7;
use crate::Effect;
use crate::cursor::Tag;
use crate::dialect::activiti::juel;
use crate::standard::work;

/// The variable in which a task's mappings and listeners find the whole result.
const ROWS: &str = "decisionResult";

pub(super) fn job(tag: Tag<'_>) -> Option<Job> {
    let attribute = |name| tag.attr_in(CAMUNDA_7, name);
    let (id, mapping) = (attribute("decisionRef")?, attribute("mapDecisionResult"));
    let mut call = DecisionCall::default();
    call.binding = binding(tag).unwrap_or_default();
    call.mapping = mapping.map_or(ResultMapping::ResultList, |mapping| match mapping.value {
        "singleEntry" => ResultMapping::SingleEntry,
        "singleResult" => ResultMapping::SingleResult,
        "collectEntries" => ResultMapping::CollectEntries,
        "resultList" => ResultMapping::ResultList,
        _ => {
            mapping.ignore(
                Effect::Differs,
                "Write singleEntry, singleResult, collectEntries or resultList.",
            );
            ResultMapping::ResultList
        }
    });
    call.local_rows = mentions(tag.element, ROWS).then(|| ROWS.into());
    let mut job = work::decision(juel(id), attribute("resultVariable"), call);
    work::headers(&mut job, mapping);
    Some(job)
}

/// Whether anything inside the element has the word.
fn mentions(element: &Element, word: &str) -> bool {
    element.children.iter().any(|child| {
        let values = child.attributes.iter().map(|it| it.value.as_str());
        values.chain(child.text()).any(|text| text.contains(word)) || mentions(child, word)
    })
}

fn binding(tag: Tag<'_>) -> Option<DecisionBinding> {
    let attribute = |name| tag.attr_in(CAMUNDA_7, name);
    let binding = attribute("decisionRefBinding")?;
    let known = match binding.value {
        "latest" => Some(DecisionBinding::Latest),
        "deployment" => Some(DecisionBinding::Deployment),
        "version" => attribute("decisionRefVersion").map(juel).map(DecisionBinding::Version),
        "versionTag" => {
            attribute("decisionRefVersionTag").map(juel).map(DecisionBinding::VersionTag)
        }
        _ => None,
    };
    if known.is_none() {
        binding.ignore(
            Effect::Differs,
            "The latest version is evaluated. To pin one, give its version or its tag.",
        );
    }
    known
}
