//! From the paths that a user names to scenario files.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

const SUFFIX: &str = ".scenario.yaml";

/// Why [`find`] has no list to give.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A path is missing, or may not be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    /// A path is no scenario file, and holds none.
    #[error("there is no *{SUFFIX} file at {}", .0.display())]
    Empty(PathBuf),
}

/// Every `*.scenario.yaml` or `*.scenario.yml` at or under the paths, sorted, each once.
///
/// # Errors
/// Where a path cannot be read or holds no scenario, since a test run must not pass by a typo.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    search(paths, is_scenario)
}

/// As [`find`], and also the `*.xml` files that test decisions in the format of the DMN TCK.
///
/// # Errors
/// Where a path cannot be read or holds neither.
pub fn find_with_decision_tests(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    search(paths, |path| is_scenario(path) || crate::decision_tests::is_test_file(path))
}

fn search(paths: &[PathBuf], is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    let mut all = BTreeSet::new();
    for path in paths {
        let found = under(path, is_wanted)?;
        if found.is_empty() {
            return Err(Error::Empty(path.clone()));
        }
        all.extend(found);
    }
    Ok(all.into_iter().collect())
}

/// Other spellings count too, since a scenario that is passed over looks like one that passed.
fn is_scenario(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    name.ends_with(SUFFIX) || name.ends_with(".scenario.yml")
}

fn under(top: &Path, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    let (mut found, mut visited, mut pending) = (Vec::new(), BTreeSet::new(), vec![top.to_owned()]);
    top.metadata().map_err(|cause| Error::Unreadable(top.to_owned(), cause))?;
    while let Some(path) = pending.pop() {
        let unreadable = |cause| Error::Unreadable(path.clone(), cause);
        if !path.is_dir() {
            found.extend(is_wanted(&path).then_some(path));
        // Links may lead in a circle.
        } else if visited.insert(path.canonicalize().map_err(unreadable)?) {
            let entries = path.read_dir().map_err(unreadable)?.map(|entry| Ok(entry?.path()));
            let sorted = entries.collect::<io::Result<BTreeSet<_>>>().map_err(unreadable)?;
            pending.extend(sorted.into_iter().rev());
        }
    }
    Ok(found)
}
