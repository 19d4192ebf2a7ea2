//! Tests of decisions in the format of the DMN TCK, and the DMN files beside them.

use std::path::{Path, PathBuf};

use thresher::Timestamp;
use thresher::dmn::testing::{TestFile, TestFileError};
use thresher::dmn::{self, Definitions};
use thresher::import::MAX_FILE_BYTES;

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |cause| format!("cannot read {}: {cause}", path.display());
    match path.metadata().map_err(unreadable)?.len() {
        bytes if bytes > MAX_FILE_BYTES as u64 => Err(format!("{} is too large", path.display())),
        _ => std::fs::read(path).map_err(unreadable),
    }
}

pub(crate) fn is_xml(path: &Path) -> bool {
    has_extension(path, "xml")
}

/// A damaged one counts too, since a test that is passed over looks like one that passed.
pub(crate) fn is_test_file(path: &Path) -> bool {
    let Some(bytes) = is_xml(path).then(|| read(path).ok()).flatten() else { return false };
    match TestFile::read(&bytes) {
        Err(TestFileError::OtherKind) => false,
        Err(_) => String::from_utf8_lossy(&bytes).contains("testCase"),
        Ok(_) => true,
    }
}

/// Each case's id, and why it failed. A case fails with the rest where the model cannot be read.
pub(crate) fn run(path: &Path, now: Timestamp) -> Result<Vec<(String, Option<String>)>, String> {
    let tests = TestFile::read(&read(path)?).map_err(|error| error.to_string())?;
    if tests.cases().is_empty() {
        return Err("it has no `testCase`".to_owned());
    }
    let model = model(path, tests.model());
    let results = tests.cases().iter().map(|case| {
        let result = model.as_ref().map_err(String::clone).and_then(|model| case.run(model, now));
        (case.id().to_owned(), result.err())
    });
    Ok(results.collect())
}

/// The named file, or else the only one. Those beside it are read only if it imports.
fn model(tests: &Path, name: Option<&str>) -> Result<Definitions, String> {
    let folder = Path::new(".").join(tests.with_file_name(""));
    let entries =
        folder.read_dir().map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?;
    let mut beside: Vec<PathBuf> =
        entries.flatten().map(|it| it.path()).filter(|it| has_extension(it, "dmn")).collect();
    beside.sort();
    let path = match (name, &beside[..]) {
        (Some(name), _) => folder.join(name),
        (None, [only]) => only.clone(),
        (None, _) => {
            return Err("it needs a `modelName`, or just one DMN file beside it".to_owned());
        }
    };
    let mut contents = vec![read(&path)?];
    let mut model = dmn::read(&contents[0]);
    if model.has_imports() {
        contents.extend(
            beside
                .iter()
                .filter(|it| **it != path)
                .map(|it| read(it))
                .collect::<Result<Vec<_>, _>>()?,
        );
        model = dmn::read_together(&contents.iter().map(Vec::as_slice).collect::<Vec<_>>())
            .swap_remove(0);
    }
    match model.diagnostics().iter().find(|it| it.is_error() && model.decisions().is_empty()) {
        Some(error) => Err(format!("{}:{error}", path.display())),
        None => Ok(model),
    }
}
