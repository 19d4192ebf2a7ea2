//! Sibling modules do not import each other in a circle.

use std::collections::BTreeMap;

use super::modules::Modules;

/// The children of one module, which must have no cycle.
pub(super) struct Siblings {
    pub(super) folder: &'static str,
    pub(super) parent: &'static [&'static str],
    /// Imports, from one child to another, that may close a cycle.
    pub(super) allowed: &'static [(&'static str, &'static str)],
}

pub(super) const CHECKED: &[Siblings] = &[
    Siblings { folder: "crates/runtime/src", parent: &[], allowed: &[("machine", "executor")] },
    Siblings { folder: "crates/runtime/src", parent: &["executor"], allowed: &[] },
    Siblings { folder: "crates/thresher/src", parent: &[], allowed: &[] },
];

/// For each module, the ones that it imports, each with a place where it does.
type Graph = BTreeMap<String, BTreeMap<String, String>>;

pub(super) fn check(modules: &Modules, rule: &Siblings) -> Vec<String> {
    let depth = rule.parent.len();
    let child =
        |path: &[String]| path.get(depth).filter(|_| path[..depth] == *rule.parent).cloned();
    let mut graph = Graph::new();
    for reference in modules.references() {
        if let (Some(from), Some(to)) = (child(reference.from), child(&reference.to))
            && from != to
            && !rule.allowed.contains(&(&from, &to))
        {
            let place = format!("{}:{}", reference.file.display(), reference.line);
            graph.entry(from).or_default().entry(to).or_insert(place);
        }
    }
    let cycles = graph.keys().filter_map(|start| shortest_cycle(&graph, start));
    let describe = |cycle: Vec<&String>| {
        let steps = cycle.windows(2).map(|it| format!("{} ({})", it[1], graph[it[0]][it[1]]));
        format!(
            "{}: import cycle: {} -> {}",
            rule.folder,
            cycle[0],
            Vec::from_iter(steps).join(" -> ")
        )
    };
    cycles.map(describe).collect()
}

/// Among the modules from `start` on, so that each cycle is found from its first module only.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a String) -> Option<Vec<&'a String>> {
    let mut routes = vec![vec![start]];
    let mut next = 0;
    while let Some(route) = routes.get(next).cloned() {
        for to in graph.get(*route.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&route[..], &[to]].concat();
            if to == start {
                return Some(longer);
            } else if to > start && routes.iter().all(|it| it.last() != Some(&to)) {
                routes.push(longer);
            }
        }
        next += 1;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::super::modules::of;
    use super::*;

    const RULE: Siblings = Siblings { folder: "src", parent: &[], allowed: &[] };

    #[test]
    fn a_cycle_is_found_through_the_root_an_alias_and_a_glob() {
        for back in [
            "use crate::Alias;",
            "fn f(_: super::super::a::A) {}",
            "use crate::*; fn f(_: Alias) {}",
        ] {
            let modules = of(&[
                ("lib.rs", "pub use a::A as Alias;"),
                ("a.rs", "use crate::{b::{self}}; struct A;"),
                ("b/mod.rs", ""),
                ("b/inner.rs", back),
            ]);
            assert_eq!(
                check(&modules, &RULE),
                ["src: import cycle: a -> b (a.rs:1) -> a (b/inner.rs:1)"]
            );
            assert_eq!(check(&modules, &Siblings { allowed: &[("a", "b")], ..RULE }), [""; 0]);
        }
    }

    #[test]
    fn tests_and_comments_close_no_cycle() {
        let b = "/// [`crate::a::A`]\nstruct B; mod tests { use crate::a::A; }";
        let modules = of(&[("lib.rs", ""), ("a.rs", "use crate::b::B; struct A;"), ("b.rs", b)]);
        assert_eq!(check(&modules, &RULE), [""; 0]);
    }
}
