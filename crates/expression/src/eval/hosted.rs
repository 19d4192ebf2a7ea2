//! The nodes that ask the engine.

use thresher_data_plane::{Map, Name, Value};

use super::{Evaluator, bounded};
use crate::error::{EvalError, Outcome};
use crate::host::Change;
use crate::tree::{Hosted, Node};
use crate::{Language, javascript};

/// The most that a light variable weighs.
const LIGHT: u64 = 4096;

impl Evaluator<'_> {
    pub(super) fn hosted(&mut self, hosted: &Hosted) -> Outcome {
        match hosted {
            Hosted::Job { getter: Some((receiver, key)), .. }
                if self.context.get_paged(&receiver.root).is_some() =>
            {
                self.member(Language::Juel, &self.path(receiver)?, key)
            }
            Hosted::Job { callee, inputs, .. } => match self.host.answer(callee) {
                Some(answer) => Ok(answer),
                None => {
                    let inputs = self.inputs(inputs)?;
                    self.host.request(callee, inputs);
                    let topic = callee.alias.as_ref().unwrap_or(&callee.topic);
                    Err(EvalError::fatal(format_args!(
                        "it needs a worker for `{topic}`, and cannot wait for one here"
                    )))
                }
            },
            Hosted::Properties(subject) => {
                let missing =
                    || EvalError::fatal(format_args!("there is no `{}` here", subject.name()));
                self.host.properties(*subject).map(Value::from).ok_or_else(missing)
            }
            Hosted::Variables { only_local, only_light } => {
                let all = self.host.variables(*only_local);
                let kept = all.iter().filter(|(_, value)| !only_light || value.weight() <= LIGHT);
                let loaded = kept.map(|(name, it)| Ok((name.clone(), self.resident(it.clone())?)));
                bounded(Value::Map(loaded.collect::<Outcome<_>>()?))
            }
            Hosted::Change(method, arguments) => {
                let values =
                    arguments.iter().map(|it| self.value(it)).collect::<Outcome<Vec<_>>>()?;
                let change = Change::of_method(method, &values).map_err(EvalError::fatal)?;
                self.host.change(change).map(|()| Value::Null).map_err(EvalError::fatal)
            }
            Hosted::JavaScript(text) => {
                bounded(javascript::run(text, self.context, self.host).map_err(EvalError::fatal)?)
            }
            Hosted::Dereference(inner) => {
                let value = self.paged_value(inner)?;
                match value.as_str() {
                    Some(name) => {
                        self.context.get_paged(name).ok_or_else(|| EvalError::unset(name, &[]))
                    }
                    None => Ok(value),
                }
            }
        }
    }

    pub(super) fn inputs(&mut self, inputs: &[(Name, Node)]) -> Outcome<Map> {
        inputs.iter().map(|(name, node)| Ok((name.clone(), self.value(node)?))).collect()
    }
}
