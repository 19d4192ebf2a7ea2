//! Finding the file that a form key names.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;
use thresher::{Definition, Deployment, Engine};

/// The prefix of the key of a form that is inside its model.
const EMBEDDED: &str = "camunda-forms:bpmn:";

/// The name and the bytes of a key's file. The definition's own deployment comes first, and then
/// the latest of its tenant that has one.
pub(crate) async fn deployed(
    engine: &Engine,
    definition: &Definition,
    key: &str,
) -> thresher::Result<Option<(String, Vec<u8>)>> {
    if let Some(id) = key.strip_prefix(EMBEDDED) {
        let form = definition.process().declared().forms.iter().find(|(own, _)| own == id);
        return Ok(form.map(|(_, json)| (format!("{id}.form"), json.as_bytes().to_vec())));
    }
    let mut deployments = engine.deployments().await?;
    deployments.retain(|it| it.tenant() == definition.tenant());
    deployments.sort_by_key(|it| it.number() == definition.deployment());
    let found = deployments.iter().rev().find_map(|deployment| find_in(deployment, key));
    Ok(found.map(|(name, content)| (name.to_owned(), content.to_vec())))
}

/// A key without a scheme is the id in a form, and any other ends in a path. Uploads add or drop
/// folders, so the file is the one whose name has the longest end in common with that path.
fn find_in<'a>(deployment: &'a Deployment, key: &str) -> Option<(&'a str, &'a [u8])> {
    let has_id = |(name, content): &(&str, &[u8])| {
        name.ends_with(".form") && parse(content).is_some_and(|form| form["id"] == key)
    };
    let by_id = deployment.attachments().filter(|_| !key.contains(':')).find(has_id);
    let path = key.rsplit(':').next().unwrap_or(key);
    let common = |name: &str| {
        let parts = || name.rsplit(['/', '\\']).zip(path.rsplit('/'));
        parts().all(|(own, wanted)| own == wanted).then(|| parts().count())
    };
    let by_path = deployment.attachments().filter_map(|file| Some((common(file.0)?, file)));
    by_id.or_else(|| by_path.max_by_key(|(parts, _)| *parts).map(|(_, file)| file))
}

/// A number that a double may not hold becomes its text, which a form reads as it would the number.
pub(super) fn parse(content: &[u8]) -> Option<Value> {
    let text = str::from_utf8(content).ok()?.trim_start_matches('\u{feff}');
    let mut form = serde_json::from_str(text).ok()?;
    keep_digits(&mut form, text).ok()?;
    Some(form)
}

fn keep_digits(parsed: &mut Value, text: &str) -> serde_json::Result<()> {
    match parsed {
        _ if !has_double(parsed) => {}
        Value::Array(items) => {
            for (item, text) in items.iter_mut().zip(serde_json::from_str::<Vec<&RawValue>>(text)?)
            {
                keep_digits(item, text.get())?;
            }
        }
        Value::Object(entries) => {
            for (key, text) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text)? {
                entries.get_mut(&key).map_or(Ok(()), |entry| keep_digits(entry, text.get()))?;
            }
        }
        _ => *parsed = text.into(),
    }
    Ok(())
}

fn has_double(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_double),
        Value::Object(entries) => entries.values().any(has_double),
        _ => value.is_f64(),
    }
}
