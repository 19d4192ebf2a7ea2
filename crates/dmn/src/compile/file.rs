//! One file while it is compiled: its dialect, its imports, its names and its findings.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use thresher_data_plane::Name;
use thresher_expression::term::Scope;
use thresher_expression::{Language, ParseError, ParseErrorKind};
use thresher_xml::{Diagnostic, Document, Element as Tag, Severity, quote};

use crate::Dialect;

pub(super) const CAMUNDA_7: [&str; 2] =
    ["http://camunda.org/schema/1.0/dmn", "http://operaton.org/schema/1.0/dmn"];
pub(super) const ZEEBE: &str = "http://camunda.org/schema/zeebe/1.0";
const MODELER: &str = "http://camunda.org/schema/modeler/1.0";

/// The elements of a graph of requirements.
pub(super) const ELEMENTS: [&str; 4] =
    ["inputData", "decision", "businessKnowledgeModel", "decisionService"];

pub(super) struct File<'x> {
    pub(super) root: &'x Tag,
    pub(super) dialect: Dialect,
    pub(super) scope: Scope,
    /// The names of its decisions.
    pub(super) decisions: HashSet<&'x str>,
    /// Each import's name and file. One without a name adds its elements to the file's own.
    pub(super) imports: Vec<(Option<Name>, usize)>,
    pub(super) by_id: HashMap<&'x str, &'x Tag>,
    /// The element of the root that findings are about.
    pub(super) subject: Cell<Option<&'x Tag>>,
    findings: RefCell<Vec<Diagnostic>>,
}

/// The children of a name in their parent's namespace.
pub(super) fn children<'x>(tag: &'x Tag, name: &'static str) -> impl Iterator<Item = &'x Tag> {
    tag.children.iter().filter(move |child| child.is(&tag.namespace, name))
}

pub(super) fn child<'x>(tag: &'x Tag, name: &'static str) -> Option<&'x Tag> {
    children(tag, name).next()
}

/// What the `text` in an expression or a cell says.
pub(super) fn text(tag: &Tag) -> &str {
    child(tag, "text").and_then(Tag::text).unwrap_or_default()
}

pub(super) fn camunda_attribute<'x>(tag: &'x Tag, name: &str) -> Option<&'x str> {
    CAMUNDA_7.iter().find_map(|namespace| tag.attribute_in(namespace, name)?.text())
}

fn dialect(document: &Document) -> Dialect {
    let root = &document.root;
    let platform = root.attribute_in(MODELER, "executionPlatform").and_then(|it| it.text());
    let is_named =
        |it: &&str| document.namespaces.contains(*it) || root.attribute("namespace") == Some(it);
    if platform == Some("Camunda Cloud") || document.namespaces.contains(ZEEBE) {
        Dialect::Camunda8
    } else if platform.is_some() || CAMUNDA_7.iter().any(is_named) {
        Dialect::Camunda7
    } else {
        Dialect::Standard
    }
}

impl<'x> File<'x> {
    pub(super) fn new(document: &'x Document) -> Self {
        let (scope, imports, by_id, subject, findings) = Default::default();
        let (root, dialect) = (&document.root, dialect(document));
        let decisions = children(root, "decision").filter_map(|it| it.attribute("name")).collect();
        let mut file = Self { root, dialect, scope, decisions, imports, by_id, subject, findings };
        for tag in file.elements() {
            let Some(id) = tag.attribute("id") else { continue };
            if file.by_id.insert(id, tag).is_some() {
                let fault = format!("{} is the id of two elements", quote(id));
                file.error(tag, "duplicate-id", fault, "Give each element an id of its own.");
            }
        }
        file
    }

    pub(super) fn elements(&self) -> impl Iterator<Item = &'x Tag> + use<'x> {
        let root = self.root;
        root.children
            .iter()
            .filter(move |it| it.namespace == root.namespace && ELEMENTS.contains(&&*it.name))
    }

    pub(super) fn namespace(&self) -> &'x str {
        self.root.attribute("namespace").unwrap_or_default()
    }

    /// The language of an expression or a cell; `None` with an error for one that is not here.
    pub(super) fn language(&self, tag: &Tag) -> Option<Language> {
        let feel =
            if self.dialect == Dialect::Standard { Language::StandardFeel } else { Language::Feel };
        let declared =
            [tag, self.root].into_iter().find_map(|it| it.attribute("expressionLanguage"));
        let source = text(tag);
        let is_juel = source.starts_with("${") || source.starts_with("#{");
        match declared.map(Language::named) {
            _ if is_juel && self.dialect == Dialect::Camunda7 => Some(Language::Juel),
            None | Some(Some(Language::Feel)) => Some(feel),
            Some(Some(language)) => Some(language),
            Some(None) => {
                let fault =
                    format!("the language {} cannot run here", quote(declared.unwrap_or_default()));
                self.error(tag, "unknown-language", fault, "Write the expression in FEEL or JUEL.");
                None
            }
        }
    }

    pub(super) fn error(&self, at: &Tag, code: &'static str, fault: impl Display, help: &str) {
        self.report(Severity::Error, at, code, fault, help);
    }

    pub(super) fn warn(&self, at: &Tag, code: &'static str, fault: impl Display, help: &str) {
        self.report(Severity::Warning, at, code, fault, help);
    }

    pub(super) fn bad_expression(&self, tag: &Tag, error: &ParseError) {
        let (code, help) = match error.kind() {
            ParseErrorKind::UnknownFunction | ParseErrorKind::BeanCall => (
                "unknown-function",
                "Use a function of the language, or a required knowledge model.",
            ),
            _ => ("bad-expression", "Correct the expression."),
        };
        self.error(
            child(tag, "text").unwrap_or(tag),
            code,
            format!("{}: {error}", quote(text(tag))),
            help,
        );
    }

    fn report(
        &self,
        severity: Severity,
        at: &Tag,
        code: &'static str,
        fault: impl Display,
        help: &str,
    ) {
        let subject = self.subject.get();
        let attribute =
            |first, second| subject.and_then(|it| it.attribute(first).or(it.attribute(second)));
        let place = attribute("name", "id").map(|name| format!("in {}, ", quote(name)));
        let message = format!("{}{fault}", place.unwrap_or_default());
        let found = Diagnostic::error(code, at.span.clone(), message, help);
        self.findings.borrow_mut().push(found.about(attribute("id", "name"), severity));
    }

    /// Runs `work` with findings about `subject`, and gives the message of its first error.
    pub(super) fn about<T>(
        &self,
        subject: &'x Tag,
        work: impl FnOnce() -> T,
    ) -> (T, Option<String>) {
        let (outer, start) = (self.subject.replace(Some(subject)), self.findings.borrow().len());
        let result = work();
        self.subject.set(outer);
        let findings = self.findings.borrow();
        (result, findings[start..].iter().find(|it| it.is_error()).map(|it| it.message.clone()))
    }

    pub(super) fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.findings.into_inner()
    }
}

/// Finds the file of each import, and tells each file the keys that its expressions may read.
pub(super) fn link_imports(files: &mut [File<'_>]) {
    const KEYED: [&str; 4] = ["itemComponent", "variable", "column", "output"];
    for index in 0..files.len() {
        let file = &files[index];
        let imports = children(file.root, "import").filter_map(|import| {
            let namespace = import.attribute("namespace").unwrap_or_default();
            let found =
                (0..files.len()).find(|it| *it != index && files[*it].namespace() == namespace);
            if found.is_none() {
                let fault = format!("no file that is given has the namespace {}", quote(namespace));
                file.warn(
                    import,
                    "unknown-import",
                    fault,
                    "Give the imported file together with this one.",
                );
            }
            Some((import.attribute("name").map(Name::from), found?))
        });
        let imports: Vec<_> = imports.collect();
        let mut reached = vec![index];
        reached.extend(imports.iter().map(|(_, file)| *file).collect::<HashSet<_>>());
        let tags = reached.into_iter().flat_map(|it| files[it].root.descendants());
        let keyed = tags.filter(|it| KEYED.contains(&&*it.name) || ELEMENTS.contains(&&*it.name));
        let keys: HashSet<_> = keyed.filter_map(|it| it.attribute("name")).collect();
        keys.iter().for_each(|key| file.scope.declare_key(&Name::from(*key)));
        files[index].imports = imports;
    }
}
