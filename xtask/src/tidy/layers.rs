//! Which crate may use which. Only normal dependencies count, with every feature on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Each folder under `crates/`, and the folders that it may use directly.
const LAYERS: &[(&str, &str)] = &[
    ("data-plane", ""),
    ("expression", "data-plane"),
    ("model", "data-plane expression"),
    ("xml", ""),
    ("import", "data-plane expression model xml"),
    ("dmn", "data-plane expression xml"),
    ("runtime", "data-plane expression model"),
    ("store", "runtime"),
    ("thresher", "data-plane expression model import dmn runtime store"),
    ("scenario", "thresher model import"),
    ("diagram", "thresher model import"),
    ("server", "thresher model import diagram"),
    ("cli", "thresher model import diagram scenario server"),
];

/// The crates that are usable alone, and what must be nowhere in their trees.
const STANDALONE: &[&str] = &["data-plane", "expression", "model", "import", "dmn", "runtime"];
const HEAVY: &[&str] = &["tokio", "sqlite", "postgres", "sqlx"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    resolve: Resolve,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    /// None for a package of this repository.
    source: Option<String>,
    manifest_path: PathBuf,
}

#[derive(Deserialize)]
struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    deps: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    pkg: String,
    dep_kinds: Vec<Kind>,
}

#[derive(Deserialize)]
struct Kind {
    /// None for a normal dependency.
    kind: Option<String>,
}

/// Packages and what they use. Ours go by their folders, such as `./crates/model`.
type Graph = BTreeMap<String, BTreeSet<String>>;

pub(super) fn check() -> Result<Vec<String>> {
    let mut cargo = crate::cargo();
    cargo.args([
        "metadata",
        "--format-version=1",
        "--all-features",
        "--filter-platform=host-tuple",
    ]);
    let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "`cargo metadata` failed");
    Ok(faults(&graph(&serde_json::from_slice(&output.stdout)?)))
}

fn graph(metadata: &Metadata) -> Graph {
    let label = |package: &Package| {
        let folder = package.manifest_path.parent().filter(|_| package.source.is_none());
        let own = folder.and_then(|folder| folder.strip_prefix(crate::root()).ok());
        own.map_or_else(|| package.name.clone(), |folder| format!("./{}", folder.display()))
    };
    let labels: BTreeMap<_, _> = metadata.packages.iter().map(|it| (&it.id, label(it))).collect();
    let mut graph = Graph::new();
    for node in &metadata.resolve.nodes {
        let normal = node.deps.iter().filter(|it| it.dep_kinds.iter().any(|it| it.kind.is_none()));
        let used = normal.map(|dependency| labels[&dependency.pkg].clone());
        graph.entry(labels[&node.id].clone()).or_default().extend(used);
    }
    graph
}

fn faults(graph: &Graph) -> Vec<String> {
    let mut faults = Vec::new();
    for (package, used) in graph {
        let Some(folder) = package.strip_prefix("./crates/") else { continue };
        let Some((_, allowed)) = LAYERS.iter().find(|(layer, _)| *layer == folder) else {
            faults.push(format!("{package} is missing from the table of layers"));
            continue;
        };
        let allowed: Vec<_> = allowed.split(' ').map(|it| format!("./crates/{it}")).collect();
        let forbidden = used.iter().filter(|it| it.starts_with("./") && !allowed.contains(it));
        faults.extend(forbidden.map(|other| format!("{package} may not use {other}")));
        if STANDALONE.contains(&folder) {
            let path = path_to_heavy(graph, package);
            faults.extend(path.map(|path| format!("{package} must be usable alone, but {path}")));
        }
    }
    faults
}

/// The shortest way from a package to tokio or a database.
fn path_to_heavy(graph: &Graph, start: &str) -> Option<String> {
    let (mut seen, mut queue) = (BTreeSet::new(), VecDeque::from([(start, "it".to_owned())]));
    while let Some((package, path)) = queue.pop_front() {
        if HEAVY.iter().any(|heavy| package.contains(heavy)) {
            return Some(path);
        }
        let unseen = graph.get(package).into_iter().flatten().filter(|next| seen.insert(*next));
        queue.extend(unseen.map(|next| (next.as_str(), format!("{path} -> {next}"))));
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The faults of a workspace with these dependencies: user, used, kind.
    fn faults_of(edges: &[(&str, &str, Option<&str>)]) -> Vec<String> {
        let package = |name: &str| {
            let source = (!name.contains('/')).then_some("registry");
            let manifest = crate::root().join(name).join("Cargo.toml");
            json!({ "id": name, "name": name, "source": source, "manifest_path": manifest })
        };
        let packages = Vec::from_iter(edges.iter().flat_map(|it| [it.0, it.1]).map(package));
        let nodes = Vec::from_iter(edges.iter().map(|(user, used, kind)| {
            json!({ "id": user, "deps": [{ "pkg": used, "dep_kinds": [{ "kind": kind }] }] })
        }));
        let metadata = json!({ "packages": packages, "resolve": { "nodes": nodes } });
        faults(&graph(&serde_json::from_value(metadata).unwrap()))
    }

    #[test]
    fn a_crate_uses_only_what_its_row_allows() {
        let faults = faults_of(&[
            ("crates/model", "crates/expression", None),
            ("crates/model", "crates/import", Some("dev")),
            ("crates/runtime", "crates/import", None),
            ("crates/extra", "serde", None),
        ]);
        let missing = "./crates/extra is missing from the table of layers";
        assert_eq!(faults, [missing, "./crates/runtime may not use ./crates/import"]);
    }

    #[test]
    fn tokio_is_found_at_any_depth() {
        let faults = faults_of(&[
            ("crates/model", "timers", None),
            ("crates/store", "timers", None),
            ("crates/import", "tokio", Some("dev")),
            ("timers", "tokio", None),
        ]);
        assert_eq!(faults, ["./crates/model must be usable alone, but it -> timers -> tokio"]);
    }
}
