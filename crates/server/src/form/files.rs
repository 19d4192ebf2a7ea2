//! Finding the file that a form key names.

use serde_json::Value;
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

pub(super) fn parse(content: &[u8]) -> Option<Value> {
    serde_json::from_slice(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)).ok()
}
