//! `cargo xtask tidy`: the rules of the architecture that a program can check.

mod cycles;
mod layers;
mod modules;
mod vocabulary;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::modules::Modules;

const MAX_LINES: usize = 500;

pub(crate) fn run() -> Result<()> {
    let mut faults = layers::check()?;
    let files = rust_files(crate::root())?;
    for file in &files {
        let path = file.strip_prefix(crate::root())?;
        let source = fs::read_to_string(file).with_context(|| path.display().to_string())?;
        faults.extend(check_length(path, &source));
        faults.extend(vocabulary::check(path, &source));
    }
    faults.extend(vocabulary::check_references(&read_modules(vocabulary::RUNTIME)?));
    for rule in cycles::CHECKED {
        faults.extend(cycles::check(&read_modules(rule.folder)?, rule));
    }
    ensure!(faults.is_empty(), "tidy found:\n{}", faults.join("\n"));
    println!("tidy: the crates and {} files are in order", files.len());
    Ok(())
}

fn read_modules(folder: &str) -> Result<Modules> {
    let folder = crate::root().join(folder);
    let mut sources = Vec::new();
    for file in rust_files(&folder)? {
        sources.push((file.strip_prefix(&folder)?.to_owned(), fs::read_to_string(&file)?));
    }
    Modules::read(sources.iter().map(|(file, source)| (file.as_path(), source.as_str())))
}

fn check_length(path: &Path, source: &str) -> Option<String> {
    let lines = source.lines().count();
    (lines > MAX_LINES).then(|| format!("{}: {lines} lines, over {MAX_LINES}", path.display()))
}

fn rust_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if name == "target" || name == "node_modules" || name.to_string_lossy().starts_with('.') {
            continue;
        }
        if entry.file_type()?.is_dir() {
            files.extend(rust_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_have_five_hundred_lines() {
        let check = |lines| check_length(Path::new("a.rs"), &"\n".repeat(lines));
        assert_eq!(check(500), None);
        assert_eq!(check(501).unwrap(), "a.rs: 501 lines, over 500");
    }
}
