//! What `execution` and `task` are to the code in a model.

use std::sync::Arc;

use thresher_data_plane::{Context, Hold, Map, Name, Value};
use thresher_model::ListenerEvent;
use thresher_model::expression::{Callee, Change, Host, Subject};

use super::code;
use super::prelude::*;
use super::read;
use crate::executor::task::{UserTaskState, user};
use crate::step_notes::Request;

impl Evaluator<'_> {
    /// The listener's user task, with what the listener has done to it so far.
    fn task(&self) -> Option<UserTaskState> {
        let execution = self
            .cx
            .tree
            .find(self.reader)
            .filter(|_| self.event.is_some_and(ListenerEvent::is_of_task))?;
        let mut task = user::current(execution)?.clone();
        for (_, change) in &self.cx.host.code.edit().changes {
            if let Change::Task(change, value) = change {
                task.change(*change, value, self.cx.now, self.zone()).ok()?;
            }
        }
        Some(task)
    }
}

impl Host for Evaluator<'_> {
    fn answer(&self, callee: &Callee) -> Option<Value> {
        let stepping = self.cx.tree.find(self.cx.host.code.stepping()?)?;
        let answer = stepping.code.as_ref()?.answers.iter().find(|it| it.site == callee.site)?;
        self.cx.host.code.edit().used.push(callee.site);
        Some(answer.value.clone())
    }

    fn request(&self, callee: &Arc<Callee>, mut inputs: Map) {
        if let Some(task) = self.properties(Subject::Task) {
            inputs.insert(Subject::Task.name(), task);
        }
        let request =
            Request { callee: callee.clone(), inputs, reader: self.reader, event: self.event };
        self.cx.host.code.edit().request = Some(request);
    }

    fn change(&self, change: Change) -> Result<(), String> {
        match &change {
            Change::Set(name, value) | Change::SetLocal(name, value) => {
                let written = Map::from_iter([(name.clone(), value.clone())]);
                write::check_variables(&written).map_err(|refusal| refusal.to_string())?;
            }
            Change::Remove(_) => {}
            Change::BusinessKey(key) => {
                drop(process_state::as_business_key(key).map_err(|it| it.to_string())?)
            }
            Change::Task(change, value) => {
                let mut task = self.task().ok_or("there is no task here")?;
                task.change(*change, value, self.cx.now, self.zone())
                    .map_err(|it| it.to_string())?;
            }
        }
        self.cx.host.code.edit().changes.push((self.reader, change));
        Ok(())
    }

    fn properties(&self, of: Subject) -> Option<Map> {
        let (tree, at) = (self.cx.tree, self.cx.locate(self.reader).ok()?);
        let (id, definition) =
            (Value::from(tree.global_id(at.id).to_string()), at.enclosing.definition);
        let mut all = match of {
            Subject::Task => self.task()?.properties(at),
            Subject::Execution => {
                let key =
                    Value::from(process_state::business_key(tree, at.enclosing.instance).cloned());
                Map::from_iter([
                    ("businessKey", key.clone()),
                    ("processBusinessKey", key.clone()),
                    ("processInstanceBusinessKey", key),
                    ("activityInstanceId", id.clone()),
                    ("currentActivityId", at.node.id.clone().into()),
                    ("currentActivityName", at.node.name().cloned().into()),
                    ("rootProcessInstanceId", tree.instance_id(Id::ROOT).to_string().into()),
                    (
                        "canceled",
                        (self.is_hurried && !tree.find(at.id)?.phase.has_completed()).into(),
                    ),
                ])
            }
        };
        if of == Subject::Task {
            all.insert("executionId", id.clone());
        }
        let (key, version) =
            (at.process.id(), self.cx.env.version_of(definition).unwrap_or_default());
        all.insert("id", id);
        all.insert("eventName", self.event.map(ListenerEvent::name));
        all.insert("processInstanceId", tree.instance_id(at.enclosing.instance).to_string());
        all.insert("processDefinitionKey", key.clone());
        all.insert("processDefinitionId", format!("{key}:{version}:{}", definition.number()));
        Some(all)
    }

    fn variables(&self, only_local: bool) -> Map {
        let tree = self.cx.tree;
        let mut names: Vec<Name> = match tree.find(code::local_frame(tree, self.reader)) {
            Some(holder) if only_local => {
                let own = holder.frame.slots().iter().filter(|slot| slot.hold != Hold::Pinned);
                own.map(|slot| slot.name.clone()).collect()
            }
            _ if only_local => Vec::new(),
            _ => read::all_variables(self.cx, self.reader)
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
        };
        let results =
            tree.find(self.reader).and_then(code::pending_results).filter(|_| !only_local);
        names.extend(results.into_iter().flat_map(Map::iter).map(|(name, _)| name.clone()));
        names.into_iter().filter_map(|name| Some((name.clone(), self.get_paged(&name)?))).collect()
    }

    fn print(&self, line: &str) {
        // A completion is tried before it is taken, and must not print twice.
        if !(self.is_hurried && self.event == Some(ListenerEvent::Complete)) {
            let line = &line[..line.floor_char_boundary(4000)];
            tracing::info!(execution = %self.cx.tree.global_id(self.reader), line, "a script prints");
        }
    }
}
