//! Expressions that need an engine around them: calls of workers, changes and scripts.

use std::sync::Arc;

use thresher_data_plane::{Context, Map, Name, Value};

use super::Expression;
use crate::origin::Origin;
use crate::syntax::Scope;
use crate::tree::{Hosted, Node};
use crate::{
    Callee, EvalError, Host, Language, ParseError, ParseErrorKind, Site, eval, javascript, syntax,
};

type Inputs = [(Name, Node)];

#[doc(hidden)]
impl Expression {
    /// Parses JUEL that may call beans, and use all of `execution` and `task`.
    ///
    /// # Errors
    /// As [`Self::parse`], and with [`ParseErrorKind::BeanCall`] where only Java can run it.
    pub fn parse_code(text: &str, site: Site) -> Result<Self, ParseError> {
        let tree = syntax::parse(text, Language::Juel, &Scope::at(site.clone(), text))?;
        Ok(Self::new(Origin::Code { text: text.into(), site }, tree, 0))
    }

    /// Whether JUEL calls a bean, to a reader that knows no methods of JSON nodes and of Joda.
    pub fn calls_more_than_basic_methods(text: &str) -> bool {
        let parsed = syntax::parse(text, Language::Juel, &Scope::with_basic_methods());
        parsed.is_err_and(|error| error.kind() == ParseErrorKind::BeanCall)
    }

    /// A script in JavaScript, whose value is that of its last statement.
    ///
    /// # Errors
    /// With the reason why it cannot run here.
    pub fn javascript(text: &str) -> Result<Self, ParseError> {
        javascript::check(text).map_err(|why| ParseError::syntax(0, why))?;
        Ok(Self::new(Origin::JavaScript(text.into()), Hosted::JavaScript(text.into()).into(), 0))
    }

    /// The value that a worker gives for a job with these variables of its own.
    pub fn job(callee: Callee, inputs: Vec<(Name, Self)>) -> Self {
        let height = inputs.iter().map(|(_, it)| it.0.height).max().unwrap_or(0) + 1;
        let nodes = inputs.iter().map(|(name, it)| (name.clone(), it.0.tree.clone())).collect();
        let tree = Hosted::Job { callee: Arc::new(callee.clone()), inputs: nodes, getter: None };
        Self::new(Origin::Job { callee, inputs }, tree.into(), height)
    }

    /// One of two values, by a condition as JUEL takes it.
    pub fn branch(test: Self, then: Self, otherwise: Self) -> Self {
        let height = test.0.height.max(then.0.height).max(otherwise.0.height) + 1;
        let tree = Node::Branch {
            language: Language::Juel,
            arms: vec![(test.0.tree.clone(), then.0.tree.clone())],
            otherwise: Box::new(otherwise.0.tree.clone()),
        };
        Self::new(Origin::Branch { test, then, otherwise }, tree, height)
    }

    /// The same, but where it yields text, the variable of that name.
    #[must_use]
    pub fn dereferenced(self) -> Self {
        let (tree, height) = (Hosted::Dereference(self.0.tree.clone()), self.0.height + 1);
        Self::new(Origin::Dereferenced(self), tree.into(), height)
    }

    /// A map of the nearest scope's variables.
    pub fn local_variables() -> Self {
        Self::new(
            Origin::LocalVariables,
            Hosted::Variables { only_local: true, only_light: false }.into(),
            0,
        )
    }

    /// The calls of workers that it may make.
    pub fn callees(&self) -> Vec<Arc<Callee>> {
        let mut found = Vec::new();
        self.0.tree.find_callees(&mut found);
        found
    }

    /// The call, if it is one call of a worker and nothing more.
    pub fn as_callee(&self) -> Option<&Arc<Callee>> {
        self.as_job().map(|(callee, _)| callee)
    }

    /// The variables that the job of [that call](Self::as_callee) has of its own.
    ///
    /// # Errors
    /// As [`Self::evaluate`].
    pub fn inputs_in(&self, context: &dyn Context, host: &dyn Host) -> Result<Map, EvalError> {
        eval::job_inputs(self.as_job().map_or(&[], |(_, inputs)| inputs), context, host)
    }

    fn as_job(&self) -> Option<(&Arc<Callee>, &Inputs)> {
        let Node::Hosted(hosted) = &self.0.tree else { return None };
        let Hosted::Job { callee, inputs, .. } = &**hosted else { return None };
        Some((callee, inputs))
    }

    /// [`Self::evaluate`], in an engine.
    pub fn evaluate_in(&self, context: &dyn Context, host: &dyn Host) -> Result<Value, EvalError> {
        eval::evaluate(&self.0.tree, context, host)
    }

    /// [`Self::evaluate_paged`], in an engine.
    pub fn evaluate_paged_in(
        &self,
        context: &dyn Context,
        host: &dyn Host,
    ) -> Result<Value, EvalError> {
        eval::evaluate_paged(&self.0.tree, context, host)
    }

    /// [`Self::test`], in an engine.
    pub fn test_in(&self, context: &dyn Context, host: &dyn Host) -> Result<bool, EvalError> {
        match self.evaluate_in(context, host)?.into_plain() {
            Value::Bool(truth) => Ok(truth),
            other => eval::verdict(self.language(), &other),
        }
    }
}
