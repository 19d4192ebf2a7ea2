//! Other people's files, from the folder `shared` beside the repository.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn shared(part: &str) -> Option<PathBuf> {
    thresher_testkit::shared().map(|folder| folder.join(part))
}

fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all =
        entries.flat_map(|path| if path.is_dir() { files(&path, ending) } else { vec![path] });
    all.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
}

/// The one-line list under a top-level key of a scenario.
fn list<'s>(scenario: &'s str, key: &str) -> Option<Vec<&'s str>> {
    let line = scenario.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    let (items, _) = line.trim().strip_prefix('[').unwrap().split_once(']').unwrap();
    Some(items.split(',').map(|item| item.trim().trim_matches(['"', '\''])).collect())
}

#[test]
fn n1_n6_n7_the_models_of_the_shared_cases_are_accepted_or_refused_as_listed() {
    let Some(folder) = shared("cases") else { return };
    let scenarios = files(&folder, ".scenario.yaml");
    assert!(!scenarios.is_empty());
    for path in scenarios {
        let scenario = fs::read_to_string(&path).unwrap();
        let models =
            list(&scenario, "models").unwrap().into_iter().map(|it| path.with_file_name(it));
        let imports: Vec<_> =
            models.map(|it| thresher_import::read(&fs::read(it).unwrap())).collect();
        let said = imports.iter().map(report).collect::<String>().to_lowercase();
        let expected = list(&scenario, "rejected");
        assert_eq!(
            imports.iter().any(|it| it.has_errors()),
            expected.is_some(),
            "{path:?}: {said}"
        );
        for word in expected.unwrap_or_default() {
            assert!(said.contains(&word.to_lowercase()), "{path:?}: no `{word}` in {said}");
        }
    }
}

#[test]
fn n3_n5_the_worked_example_has_no_warning() {
    let Some(path) = shared("background/importing-loop-markers.txt") else { return };
    let (text, end) = (fs::read_to_string(path).unwrap(), "</bpmn:definitions>");
    let example =
        &text[text.find("<bpmn:definitions").unwrap()..text.find(end).unwrap() + end.len()];
    let process = warned(&thresher_import::read(example.replace('…', BPMN).as_bytes()), &[]);
    let marker = fan_out(&process, "t1");
    assert_eq!(marker.collection.as_ref().unwrap().as_variable().unwrap(), "orders");
    assert!(
        marker.sequential && marker.item.as_deref() == Some("order") && marker.completion.is_some()
    );
}

#[test]
fn n8_every_well_formed_interchange_file_is_read() {
    let Some(folder) = shared("files/miwg") else { return };
    let mut unread = Vec::new();
    for path in files(&folder, ".bpmn") {
        let import = thresher_import::read(&fs::read(&path).unwrap());
        if import.processes().is_empty() && import.has_errors() {
            unread.push((path.to_string_lossy().contains("GenMyModel"), codes(&import)));
        }
    }
    assert_eq!(unread, vec![(true, vec!["bad-encoding"]); 4]);
}

#[test]
fn n6_n7_real_applications_deploy_with_nothing_dropped_and_keep_their_indexes() {
    let Some(folder) = shared("files/apps") else { return };
    let paths = files(&folder, ".bpmn");
    assert!(paths.len() > 100);
    for path in paths {
        let bytes = fs::read(&path).unwrap();
        let new = thresher_import::read(&bytes);
        assert!(!new.has_errors(), "{path:?}: {}", report(&new));
        assert!(new.diagnostics().iter().all(|it| it.effect.is_some()), "{path:?}");
        let old = thresher_import::read_with(&bytes, thresher_import::Options::FORMAT_1);
        for (old, new) in old
            .processes()
            .iter()
            .zip(new.processes())
            .filter_map(|(old, new)| old.process().zip(new.process()))
        {
            let numbering = |it: &thresher_model::Process| {
                it.nodes()
                    .map(|(_, node)| (node.id.clone(), node.incoming.clone()))
                    .collect::<Vec<_>>()
            };
            assert_eq!(numbering(old), numbering(new), "{path:?}");
        }
    }
}
