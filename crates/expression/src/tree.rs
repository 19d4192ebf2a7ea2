//! The tree that every language is parsed into.
//!
//! Where languages differ in what an operator does, their parsers pick different functions. Where
//! they differ in what is missing or true, the node names its language.

use std::sync::Arc;

use thresher_data_plane::{Name, Value};

use crate::Language;
use crate::host::{Callee, Subject};
use crate::library::Function;
use crate::library::feel::types::FeelType;
use crate::term::Form;

#[derive(Clone)]
pub(crate) enum Node {
    Constant(Value),
    Path(Path),
    List(Vec<Node>),
    Map {
        entries: Vec<(Name, Node)>,
        /// Whether an entry can read those before it by name.
        scoped: bool,
    },
    Call(Invocation),
    /// A value and what is done to it in turn. Everything that leans left is a step here, so the
    /// tree is only as deep as the source nests.
    Chain(Box<Node>, Vec<Step>),
    Branch {
        language: Language,
        /// Conditions, each with its result.
        arms: Vec<(Node, Node)>,
        otherwise: Box<Node>,
    },
    Loop {
        purpose: Purpose,
        /// Names, each with what it runs over; the last changes fastest.
        domains: Vec<(Name, Node)>,
        body: Box<Node>,
    },
    Lambda(Arc<Lambda>),
    /// The function that the expression bound to a name, or else the library's.
    FunctionNamed(Language, Name),
    /// Names with their values, each seeing those before it, and the result that sees them all.
    Let(Vec<(Name, Node)>, Box<Node>),
    Form(Arc<dyn Form>),
    /// Null where the inner node reads what is not set.
    OrNull(Box<Node>),
    Through(Lens, Box<Node>),
    Hosted(Arc<Hosted>),
    /// Stands for parts that were put together past the limit of nesting.
    TooDeep,
}

/// What only an engine can give a value.
pub(crate) enum Hosted {
    /// A worker's answer, to a job with these variables of its own.
    Job {
        callee: Arc<Callee>,
        inputs: Vec<(Name, Node)>,
        /// What a getter is called on, and the key that it reads where that is a variable.
        getter: Option<(Path, Name)>,
    },
    /// The properties of `execution` or of `task`.
    Properties(Subject),
    Variables {
        only_local: bool,
        /// Whether heavy ones are left out, as they are from the copy that each job of a bean gets.
        only_light: bool,
    },
    /// A method that changes the instance, by its name in Java.
    Change(Name, Vec<Node>),
    JavaScript(Box<str>),
    /// The variable that a text names; any other value stands for itself.
    Dereference(Node),
}

impl From<Hosted> for Node {
    fn from(hosted: Hosted) -> Self {
        Self::Hosted(Arc::new(hosted))
    }
}

/// A name and the constant keys after it, which a source can answer in one read.
#[derive(Clone)]
pub(crate) struct Path {
    pub(crate) language: Language,
    pub(crate) root: Name,
    pub(crate) keys: Vec<Name>,
}

#[derive(Clone)]
pub(crate) struct Invocation {
    pub(crate) language: Language,
    pub(crate) function: &'static Function,
    pub(crate) arguments: Vec<Node>,
}

#[derive(Clone)]
pub(crate) enum Step {
    /// A call with the value so far as its first argument.
    Apply(Invocation),
    /// `or` where `decisive` is true, `and` where it is false.
    Logic {
        language: Language,
        decisive: bool,
        operand: Node,
    },
    Key(Language, Name),
    Index(Language, Node),
    /// Keeps the items for which a condition holds.
    Filter(Node),
    /// Calls the value so far.
    Invoke(Arguments),
    InstanceOf(FeelType),
    /// Converts to a type, or gives null.
    Coerce(FeelType),
}

#[derive(Clone)]
pub(crate) struct Arguments {
    /// One for each value, or none in a call by position.
    pub(crate) labels: Vec<Name>,
    pub(crate) values: Vec<Node>,
}

/// The definition of a function.
#[derive(Clone)]
pub(crate) struct Lambda {
    /// The name by which it can call itself.
    pub(crate) name: Option<Name>,
    pub(crate) parameters: Vec<(Name, FeelType)>,
    pub(crate) body: Node,
    /// The names that its body reads, other than its parameters.
    pub(crate) free: Vec<Name>,
}

impl Lambda {
    pub(crate) fn new(parameters: Vec<(Name, FeelType)>, body: Node) -> Self {
        let mut free = body.free_names().unwrap_or_default();
        for (parameter, _) in &parameters {
            free.remove(parameter);
        }
        Self { name: None, parameters, body, free: free.into_iter().collect() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Collect,
    Any,
    All,
}

/// Changes how one variable looks to the nodes behind it.
#[derive(Clone)]
pub(crate) enum Lens {
    Offset { name: Name, by: i64 },
    Rename { from: Name, to: Name },
}

/// The name by which a filter's condition reads the item.
pub(crate) const ITEM: &str = "item";

/// The name by which the body of a `for` reads its results so far.
pub(crate) const PARTIAL: &str = "partial";

/// The name by which a unary test reads the value that it tests.
pub(crate) const INPUT: &str = "?";

impl Lens {
    pub(crate) fn target(&self) -> &Name {
        let (Self::Offset { name, .. } | Self::Rename { from: name, .. }) = self;
        name
    }

    /// The variable that is read when the nodes behind the lens ask for `name`.
    pub(crate) fn outer<'a>(&'a self, name: &'a Name) -> &'a Name {
        match self {
            Self::Rename { from, to } if from == name => to,
            _ => name,
        }
    }
}

impl Node {
    pub(crate) const NULL: Self = Self::Constant(Value::Null);

    pub(crate) fn constant(value: impl Into<Value>) -> Self {
        Self::Constant(value.into())
    }

    pub(crate) fn variable(language: Language, name: impl Into<Name>) -> Self {
        Self::Path(Path { language, root: name.into(), keys: Vec::new() })
    }

    pub(crate) fn list(items: Vec<Self>) -> Self {
        let constants: Option<Vec<_>> = items.iter().map(|it| it.as_constant().cloned()).collect();
        constants.map_or(Self::List(items), Self::constant)
    }

    pub(crate) fn map(entries: Vec<(Name, Self)>, scoped: bool) -> Self {
        let constant =
            |(key, node): &(Name, Self)| Some((key.clone(), node.as_constant()?.clone()));
        match entries.iter().map(constant).collect() {
            Some(map) => Self::Constant(Value::Map(map)),
            None => Self::Map { entries, scoped },
        }
    }

    pub(crate) fn call(language: Language, function: &'static Function, with: Vec<Self>) -> Self {
        Self::Call(Invocation { language, function, arguments: with })
    }

    /// The node as the entry `name` of a context. A function can call itself by that.
    pub(crate) fn called(mut self, name: Name) -> Self {
        if let Self::Lambda(lambda) = &mut self {
            Arc::make_mut(lambda).name = Some(name);
        }
        self
    }

    pub(crate) fn then(self, step: Step) -> Self {
        match self {
            Self::Chain(first, mut steps) => {
                steps.push(step);
                Self::Chain(first, steps)
            }
            first => Self::Chain(Box::new(first), vec![step]),
        }
    }

    pub(crate) fn apply(
        self,
        language: Language,
        function: &'static Function,
        arguments: Vec<Self>,
    ) -> Self {
        self.then(Step::Apply(Invocation { language, function, arguments }))
    }

    /// The node with a minus before it; a negative number stays a constant.
    pub(crate) fn negated(self, language: Language, negate: &'static Function) -> Self {
        let number = self.as_constant().and_then(Value::as_number);
        match number {
            Some(number) => Self::constant(-number),
            None => self.apply(language, negate, Vec::new()),
        }
    }

    pub(crate) fn key(self, language: Language, key: Name) -> Self {
        match self {
            Self::Path(mut path) => {
                path.keys.push(key);
                Self::Path(path)
            }
            // The context need not be built, so a paged list in it need not be loaded.
            Self::Map { entries, scoped: true }
                if entries.iter().filter(|(name, _)| *name == key).count() == 1 =>
            {
                Self::Let(entries, Box::new(Self::variable(language, key)))
            }
            other => other.then(Step::Key(language, key)),
        }
    }

    pub(crate) fn index(self, language: Language, index: Self) -> Self {
        match index {
            // JUEL reads `list['0']` as `list[0]`, and so does its key.
            Self::Constant(Value::Text(key)) => self.key(language, key),
            index => self.then(Step::Index(language, index)),
        }
    }

    pub(crate) fn as_constant(&self) -> Option<&Value> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }
}
