//! The runtime treats an iterated activity like any other, so most of it has no words for one.

use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

use super::modules::Modules;

pub(super) const RUNTIME: &str = "crates/runtime/src";
const DECORATOR: [&str; 2] = ["executor", "iteration"];

/// In lower case and without underscores, as names are when they are compared.
const WORDS: &[&str] = &[
    "ordinal",
    "iteration",
    "iterated",
    "iterating",
    "loopcounter",
    "multiinstance",
    "marker",
    "numberof",
    "fanout",
];

/// The decorator's own state, as exact names. Code that could name it could test for it.
const STATE: &[&str] = &["Activation", "activation", "activation_mut", "activations"];

/// The places where the rest of the runtime reaches the decorator, each with the names that it
/// needs for that. Keep this short.
const SEAMS: &[(&str, &str)] = &[
    ("executor/mod.rs", "iteration"),
    // These declare room for its state.
    (
        "machine/execution.rs",
        "iteration Iteration IterationSlot DormantBlock in_iteration Activation activation activation_mut",
    ),
    ("machine/context.rs", "iteration Activations activations"),
    ("machine/process_state.rs", "iteration LatestActivation read_section"),
    ("executor/process.rs", "activations"),
    // These serve its attributes to expressions.
    ("machine/read.rs", "iteration attribute_value all_attributes"),
    ("machine/write.rs", "iteration attribute_value"),
    ("executor/call.rs", "iteration snapshot"),
    // This shows its dormant iterations to a view.
    ("instance.rs", "iteration activations dormant show hide"),
    // This routes commands to it.
    ("machine/commands.rs", "iteration materialize_by_id skip set_limit proceed"),
];

/// The modules whose subject it is: the decorator, the place that picks an executor, and what
/// shows, stores or addresses iterations.
const EXEMPT: &[&str] = &[
    "executor/iteration",
    "executor/repair",
    "repair.rs",
    "machine/dispatch.rs",
    "machine/output",
    "record",
    "types",
    "view.rs",
    "inventory.rs",
    "command.rs",
    "lib.rs",
];

fn may_name(file: &Path, name: &str) -> bool {
    let is_seam = |(seam, names): &(&str, &str)| {
        file == Path::new(seam) && names.split(' ').any(|it| it == name)
    };
    EXEMPT.iter().any(|exempt| file.starts_with(exempt)) || SEAMS.iter().any(is_seam)
}

/// Finds uses of the decorator's items, under whatever name a re-export has given them.
pub(super) fn check_references(modules: &Modules) -> Vec<String> {
    let faults = modules.references().filter_map(|it| {
        let item = it.item.filter(|item| {
            it.to.get(..2).is_some_and(|to| *to == DECORATOR) && !may_name(it.file, item)
        })?;
        Some(format!(
            "{RUNTIME}/{}:{}: `{item}` belongs to the iteration module",
            it.file.display(),
            it.line
        ))
    });
    faults.collect()
}

pub(super) fn check(path: &Path, source: &str) -> Vec<String> {
    let Ok(inner) = path.strip_prefix(RUNTIME) else { return Vec::new() };
    let path = path.display();
    match source.parse() {
        Ok(tokens) => uses(tokens, STATE)
            .iter()
            .filter(|(_, text)| !may_name(inner, text))
            .map(|(line, text)| format!("{path}:{line}: `{text}` belongs in the iteration module"))
            .collect(),
        Err(error) => vec![format!("{path}: {error}")],
    }
}

/// The names and literals that contain one of the words or are one of `names`, with their lines.
fn uses(tokens: TokenStream, names: &[&str]) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Group(group) if is_doc_comment(group.stream()) => {}
            TokenTree::Group(group) => found.extend(uses(group.stream(), names)),
            token => {
                let text = token.to_string();
                let plain = text.to_lowercase().replace('_', "");
                if names.contains(&text.as_str()) || WORDS.iter().any(|word| plain.contains(word)) {
                    found.push((token.span().start().line, text));
                }
            }
        }
    }
    found
}

/// The lexer drops comments, but turns doc comments into `#[doc = "…"]`.
fn is_doc_comment(tokens: TokenStream) -> bool {
    matches!(
        &Vec::from_iter(tokens)[..],
        [TokenTree::Ident(name), TokenTree::Punct(_), TokenTree::Literal(_)] if name == "doc"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = r#"//! An iteration.
        /// A marker.
        fn step(next_ordinal: u64) { // multi_instance
            /* ordinal */ call("http://x", MultiInstance::LOOP_COUNTER, "loopCounter");
        }"#;

    #[test]
    fn the_words_count_in_code_and_not_in_comments() {
        let found = uses(SOURCE.parse().unwrap(), STATE);
        let expected = [
            (3, "next_ordinal"),
            (4, "MultiInstance"),
            (4, "LOOP_COUNTER"),
            (4, "\"loopCounter\""),
        ];
        assert_eq!(found, expected.map(|(line, text)| (line, text.to_owned())));
    }

    #[test]
    fn waits_and_routing_cannot_test_for_the_decorator_by_another_name() {
        let tests = [
            "at.enclosing.in_iteration",
            "cx.indexes.activations.remove_owners(at.id)",
            "matches!(at.role, Role::Iteration(_))",
            "matches!(execution.state, ExecutorState::Activation(_))",
            "executor.awaits() == TokenState::Iterating",
            "!activity.markers.is_empty()",
            r#"reader.get("numberOfInstances").is_some()"#,
        ];
        for test in tests {
            let faults = check(Path::new("crates/runtime/src/executor/event/catch.rs"), test);
            assert_eq!(faults.len(), 1, "{test}");
        }
        let record = |source| check(&Path::new(RUNTIME).join("machine/execution.rs"), source).len();
        assert_eq!((record("Iteration(IterationSlot)"), record("slot.ordinal")), (0, 1));
    }

    #[test]
    fn a_re_export_does_not_hide_where_an_item_is_from() {
        for user in [
            "use crate::machine::dispatch::plain;",
            "use crate::machine::dispatch::*; fn f() { plain() }",
        ] {
            let modules = super::super::modules::of(&[
                ("lib.rs", ""),
                ("machine/mod.rs", ""),
                ("machine/dispatch.rs", "pub use crate::executor::iteration::skip as plain;"),
                ("executor/mod.rs", ""),
                ("executor/iteration/mod.rs", "pub fn skip() {}"),
                ("executor/event.rs", user),
            ]);
            let fault =
                format!("{RUNTIME}/executor/event.rs:1: `skip` belongs to the iteration module");
            assert_eq!(check_references(&modules), [fault]);
        }
    }

    #[test]
    fn only_some_of_the_runtime_may_use_them() {
        let faults = |path| check(Path::new(path), SOURCE).len();
        assert_eq!(faults("crates/runtime/src/executor/iteration/window.rs"), 0);
        assert_eq!(faults("crates/model/src/node.rs"), 0);
        assert_eq!(faults("crates/runtime/src/viewer.rs"), 4);
        assert_eq!(faults("crates/runtime/src/gateway/record/join.rs"), 4);
    }
}
