//! The modules of one crate, and which item each path in them names, through re-exports and
//! aliases. It reads tokens, and does not compile.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module's path from the crate's root.
pub(super) type ModulePath = Vec<String>;

/// Imports that go round in a circle are a compile error, and must not hang this first.
const MAX_IMPORTS_FOLLOWED: u32 = 8;

#[derive(Default)]
struct Module {
    file: PathBuf,
    items: BTreeSet<String>,
    declared_by_macro: BTreeSet<String>,
    /// By the name under which each is known here.
    imports: BTreeMap<String, Vec<String>>,
    globs: Vec<Vec<String>>,
    /// Every path in its code and imports, with its line.
    paths: Vec<(usize, Vec<String>)>,
}

/// A place where one module names another, or an item of another.
pub(super) struct Reference<'a> {
    pub(super) file: &'a Path,
    pub(super) line: usize,
    pub(super) from: &'a [String],
    /// The module that defines the item.
    pub(super) to: ModulePath,
    pub(super) item: Option<String>,
}

#[derive(Default)]
pub(super) struct Modules(BTreeMap<ModulePath, Module>);

impl Modules {
    /// Reads source files, each with its path under the crate's `src`.
    pub(super) fn read<'a>(files: impl IntoIterator<Item = (&'a Path, &'a str)>) -> Result<Self> {
        let mut modules = Self::default();
        for (file, source) in files {
            let tokens = source.parse().map_err(|error| anyhow!("{}: {error}", file.display()))?;
            let mut path: ModulePath =
                file.with_extension("").iter().map(|it| it.to_string_lossy().into()).collect();
            path.pop_if(|last| last == "mod" || last == "lib");
            modules.scan(file, &path, tokens, true);
        }
        Ok(modules)
    }

    fn scan(&mut self, file: &Path, path: &[String], tokens: TokenStream, is_top: bool) {
        let tokens = Vec::from_iter(tokens);
        let word = |index: usize| tokens.get(index).map(TokenTree::to_string).unwrap_or_default();
        let is_ident = |index: usize| matches!(tokens.get(index), Some(TokenTree::Ident(_)));
        let is_punct = |index: usize, wanted: char| matches!(tokens.get(index), Some(TokenTree::Punct(it)) if it.as_char() == wanted);
        self.0.entry(path.to_vec()).or_default().file = file.to_owned();
        let mut index = 0;
        while let Some(token) = tokens.get(index) {
            let module = self.0.entry(path.to_vec()).or_default();
            let start = index;
            index += 1;
            match token {
                TokenTree::Group(group) => self.scan(file, path, group.stream(), false),
                TokenTree::Ident(name) if name == "mod" => {
                    if let Some(TokenTree::Group(body)) = tokens.get(index + 1)
                        && word(index) != "tests"
                    {
                        self.scan(file, &[path, &[word(index)]].concat(), body.stream(), true);
                    }
                    index += 2;
                }
                TokenTree::Ident(name) if name == "use" && is_ident(index) => {
                    let end = (index..tokens.len()).find(|it| is_punct(*it, ';'));
                    let end = end.unwrap_or(tokens.len());
                    module.import(Vec::new(), &tokens[index..end]);
                    index = end;
                }
                TokenTree::Ident(name) => {
                    let keywords = ["struct", "enum", "trait", "type", "const", "static", "fn"];
                    if is_top && keywords.iter().any(|it| name == it) && is_ident(index) {
                        module.items.insert(word(index));
                    }
                    // The types that a macro declares are named in its call.
                    if let (true, Some(TokenTree::Group(call))) =
                        (is_top && is_punct(index, '!'), tokens.get(index + 1))
                    {
                        module
                            .declared_by_macro
                            .extend(call.stream().into_iter().map(|it| it.to_string()));
                    }
                    let mut segments = vec![name.to_string()];
                    while is_punct(index, ':') && is_punct(index + 1, ':') && is_ident(index + 2) {
                        segments.push(word(index + 2));
                        index += 3;
                    }
                    if segments.len() > 1 || start == 0 || !is_punct(start - 1, '.') {
                        module.paths.push((name.span().start().line, segments));
                    }
                }
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }

    /// Every reference from one of its modules to another.
    pub(super) fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        self.0.iter().flat_map(move |(from, module)| {
            module.paths.iter().filter_map(move |(line, path)| {
                let (to, item) = self.resolve(from, path, 0)?;
                // A lone name that is also a module's is a variable or a visibility.
                let is_reference = to != *from && (item.is_some() || path.len() > 1);
                is_reference.then(|| Reference { file: &module.file, line: *line, from, to, item })
            })
        })
    }

    /// `None` for what is not of this crate.
    fn resolve(
        &self,
        from: &[String],
        path: &[String],
        followed: u32,
    ) -> Option<(ModulePath, Option<String>)> {
        let Some((name, rest)) = path.split_first() else { return Some((from.to_vec(), None)) };
        let module = self.0.get(from).filter(|_| followed < MAX_IMPORTS_FOLLOWED)?;
        let child = [from, &path[..1]].concat();
        let through =
            |first: &[String], rest| self.resolve(from, &[first, rest].concat(), followed + 1);
        match name.as_str() {
            "crate" => self.resolve(&[], rest, followed),
            "self" => self.resolve(from, rest, followed),
            "super" => self.resolve(from.split_last()?.1, rest, followed),
            _ if self.0.contains_key(&child)
                && !(rest.is_empty() && module.imports.contains_key(name)) =>
            {
                self.resolve(&child, rest, followed)
            }
            _ if module.items.contains(name) => Some((from.to_vec(), Some(name.clone()))),
            _ => match module.imports.get(name) {
                Some(import) => through(import, rest),
                None if module.declared_by_macro.contains(name) => {
                    Some((from.to_vec(), Some(name.clone())))
                }
                None => {
                    module.globs.iter().filter(|_| followed < 3).find_map(|it| through(it, path))
                }
            },
        }
    }
}

impl Module {
    /// Adds the imports of one tree of a `use`, which begins with `path`.
    fn import(&mut self, mut path: Vec<String>, tree: &[TokenTree]) {
        let mut alias = None;
        for token in tree {
            match token {
                TokenTree::Ident(name) if name == "as" => alias = Some(String::new()),
                TokenTree::Ident(name) if alias.is_some() => alias = Some(name.to_string()),
                TokenTree::Ident(name) if name == "self" && !path.is_empty() => {}
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Punct(it) if it.as_char() == '*' => {
                    self.paths.push((it.span().start().line, path.clone()));
                    return self.globs.push(path);
                }
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    let inner = Vec::from_iter(group.stream());
                    let trees =
                        inner.split(|it| matches!(it, TokenTree::Punct(it) if it.as_char() == ','));
                    return trees.for_each(|tree| self.import(path.clone(), tree));
                }
                _ => {}
            }
        }
        if let (Some(first), Some(name)) = (tree.first(), alias.or(path.last().cloned())) {
            self.paths.push((first.span().start().line, path.clone()));
            self.imports.insert(name, path);
        }
    }
}

/// The modules of sources that a test spells out.
#[cfg(test)]
pub(super) fn of(files: &[(&str, &str)]) -> Modules {
    Modules::read(files.iter().map(|(file, source)| (Path::new(file), *source))).unwrap()
}
