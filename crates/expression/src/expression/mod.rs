mod hosted;

use std::sync::Arc;

use thresher_data_plane::{Context, Name, Value};

use crate::host::NoHost;
use crate::origin::Origin;
use crate::tree::{Lens, Node};
use crate::{EvalError, Language, MAX_NESTING, ParseError, Type, eval, syntax};

/// A parsed expression. A clone shares it.
///
/// It is serialized as what it was made from, a text and its language or the parts that it was
/// built of, and is parsed again when it is read. One that is built of parts nested deeper than
/// [`MAX_NESTING`] fails when it is evaluated.
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    origin: Origin,
    tree: Node,
    reads: Option<Box<[Name]>>,
    /// How many built expressions lie above its deepest part.
    height: usize,
}

impl Expression {
    /// Parses a native expression, unless the text [shows another language](Language::of_text).
    ///
    /// # Errors
    /// When the text is no expression, calls what does not exist here, or is past a limit.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        Self::parse_as(text, Language::Native)
    }

    /// Parses a text in a declared language, unless it [shows another](Language::of_text).
    ///
    /// # Errors
    /// When the text is no expression, calls what does not exist here, or is past a limit.
    pub fn parse_as(text: &str, language: Language) -> Result<Self, ParseError> {
        let language = Language::of_text(text).unwrap_or(language);
        let tree = syntax::parse(text, language, &syntax::Scope::default())?;
        Ok(Self::new(Origin::Source { text: text.into(), language }, tree, 0))
    }

    /// A fixed value.
    pub fn constant(value: impl Into<Value>) -> Self {
        let value = value.into();
        Self::new(Origin::Constant(value.clone()), Node::Constant(value), 0)
    }

    /// The value of a variable, whatever characters its name has. It fails where that is unset.
    pub fn variable(name: impl Into<Name>) -> Self {
        let name = name.into();
        Self::new(Origin::Variable(name.clone()), Node::variable(Language::Native, name), 0)
    }

    /// A list of the values of expressions, which may be in different languages.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        let height = items.iter().map(|item| item.0.height).max().unwrap_or(0) + 1;
        let tree = Node::list(items.iter().map(|item| item.0.tree.clone()).collect());
        Self::new(Origin::List(items), tree, height)
    }

    /// A map of the values of expressions. Of entries with one name, the last stays.
    pub fn map(entries: impl IntoIterator<Item = (Name, Self)>) -> Self {
        let entries: Vec<_> = entries.into_iter().collect();
        let height = entries.iter().map(|(_, item)| item.0.height).max().unwrap_or(0) + 1;
        let nodes = entries.iter().map(|(key, item)| (key.clone(), item.0.tree.clone()));
        let tree = Node::map(nodes.collect(), false);
        Self::new(Origin::Map(entries), tree, height)
    }

    /// The same, but null where it would fail on [what is unset](EvalError::is_unset).
    #[must_use]
    #[doc(hidden)]
    pub fn or_null(self) -> Self {
        if self.as_constant().is_some() {
            return self;
        }
        let (tree, height) = (Node::OrNull(Box::new(self.0.tree.clone())), self.0.height + 1);
        Self::new(Origin::OrNull(self), tree, height)
    }

    /// The same, but it reads the number in the variable `name` as greater `by` this much.
    #[must_use]
    #[doc(hidden)]
    pub fn offset(self, name: impl Into<Name>, by: i64) -> Self {
        let name = name.into();
        self.through(Lens::Offset { name: name.clone(), by }, |of| Origin::Offset { of, name, by })
    }

    /// The same, but it reads the variable `to` wherever it names `from`.
    #[must_use]
    #[doc(hidden)]
    pub fn renamed(self, from: impl Into<Name>, to: impl Into<Name>) -> Self {
        let (from, to) = (from.into(), to.into());
        let lens = Lens::Rename { from: from.clone(), to: to.clone() };
        self.through(lens, |of| Origin::Renamed { of, from, to })
    }

    /// Its value in a context.
    ///
    /// # Errors
    /// When it reads an unset name or has operands that do not fit, in a language where that is
    /// not null, and when it passes a limit of work or size.
    pub fn evaluate(&self, context: &dyn Context) -> Result<Value, EvalError> {
        self.evaluate_in(context, &NoHost)
    }

    /// Like [`Self::evaluate`], but a long list may stay in the context's pages.
    #[doc(hidden)]
    pub fn evaluate_paged(&self, context: &dyn Context) -> Result<Value, EvalError> {
        self.evaluate_paged_in(context, &NoHost)
    }

    /// Whether it holds as a condition.
    ///
    /// Besides a boolean, FEEL takes null as false, JUEL takes the texts `true` and `false`, and
    /// XPath takes anything.
    ///
    /// # Errors
    /// As [`evaluate`](Self::evaluate), and when its language does not take the value as a condition.
    pub fn test(&self, context: &dyn Context) -> Result<bool, EvalError> {
        self.test_in(context, &NoHost)
    }

    /// Whether it may yield a type. False only where no context could make it.
    pub fn can_be(&self, wanted: Type) -> bool {
        let kinds = self.0.tree.kinds();
        match (wanted, self.language(), self.as_constant()) {
            (Type::Boolean, Language::Juel, Some(text @ Value::Text(_))) => {
                eval::verdict(Language::Juel, text).is_ok()
            }
            (Type::Boolean, Language::Juel, None) => kinds.has(wanted) || kinds.has(Type::Text),
            (Type::Boolean, Language::XPath, None) => true,
            _ => kinds.has(wanted),
        }
    }

    /// Its value, if it is a literal or is built of literals.
    pub fn as_constant(&self) -> Option<&Value> {
        self.0.tree.as_constant()
    }

    /// The variable, if it is a name alone.
    pub fn as_variable(&self) -> Option<&Name> {
        self.0.tree.variable_read(false)
    }

    /// The variable, if it is a name alone or a path such as `order.lines[1]`.
    #[doc(hidden)]
    pub fn root_variable(&self) -> Option<&Name> {
        self.0.tree.variable_read(true)
    }

    /// The variables and sources that it may read, sorted and each once; `None` where it computes
    /// a name. A name in a FEEL filter is listed, since the items may lack it.
    pub fn reads(&self) -> Option<&[Name]> {
        self.0.reads.as_deref()
    }

    /// Whether it is JUEL's `execution.setVariable(name, value)`, which evaluates to a map of that
    /// one entry.
    #[doc(hidden)]
    pub fn is_assignment(&self) -> bool {
        match self.origin().wrapped() {
            Some(inner) => inner.is_assignment(),
            None => syntax::is_assignment(&self.0.tree),
        }
    }

    fn new(origin: Origin, tree: Node, height: usize) -> Self {
        if height > MAX_NESTING {
            return Self::too_deep();
        }
        let reads = tree.free_names().map(Box::from_iter);
        Self(Arc::new(Compiled { origin, tree, reads, height }))
    }

    pub(crate) fn too_deep() -> Self {
        Self::new(Origin::TooDeep, Node::TooDeep, MAX_NESTING)
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    fn language(&self) -> Language {
        match self.origin() {
            Origin::Source { language, .. } => *language,
            Origin::Code { .. } | Origin::Branch { .. } => Language::Juel,
            built => built.wrapped().map_or(Language::Native, Self::language),
        }
    }

    fn through(self, lens: Lens, origin: impl FnOnce(Self) -> Origin) -> Self {
        if self.reads().is_some_and(|names| !names.contains(lens.target())) {
            return self;
        }
        let (tree, height) = (Node::Through(lens, Box::new(self.0.tree.clone())), self.0.height);
        Self::new(origin(self), tree, height + 1)
    }
}
