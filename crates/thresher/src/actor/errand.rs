//! Requests of any type, on their way to an actor and back.

use std::collections::VecDeque;

use thresher_runtime::InstanceId;
use thresher_store::NodeId;
use tokio::sync::oneshot;

use super::Desk;
use crate::Error;
use crate::request::{Request, When};

/// Why a request has no answer.
#[derive(Clone, Debug)]
pub(crate) enum Miss {
    /// The actor left before it got to the request.
    Again,
    /// The commit was refused because someone else came first.
    Conflict,
    /// Another node has the instance.
    Elsewhere(NodeId),
    Failed(Error),
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<thresher_store::Error> for Miss {
    fn from(error: thresher_store::Error) -> Self {
        match error.kind() {
            thresher_store::ErrorKind::Conflict => Self::Conflict,
            _ => Self::Failed(error.into()),
        }
    }
}

/// Sends an answer once it is committed, or else the reason why it was not.
pub(super) type Reply = Box<dyn FnOnce(Option<&Miss>) + Send>;

pub(super) trait Errand: Send {
    fn when(&self) -> When;

    fn is_awaited(&self) -> bool;

    fn run(self: Box<Self>, desk: &mut Desk) -> Reply;

    fn refuse(self: Box<Self>, miss: &Miss);
}

pub(super) struct Asked<R: Request> {
    pub(super) root: InstanceId,
    pub(super) request: R,
    pub(super) caller: oneshot::Sender<Result<R::Answer, Miss>>,
}

impl<R: Request> Errand for Asked<R> {
    fn when(&self) -> When {
        self.request.when()
    }

    fn is_awaited(&self) -> bool {
        !self.caller.is_closed()
    }

    fn run(self: Box<Self>, desk: &mut Desk) -> Reply {
        let Self { root, request, caller } = *self;
        let answer = desk.check_id(root).and_then(|()| request.run(desk));
        reply(caller, answer.map_err(Miss::Failed))
    }

    fn refuse(self: Box<Self>, miss: &Miss) {
        drop(self.caller.send(Err(miss.clone())));
    }
}

pub(super) fn reply<T: Send + 'static>(
    caller: oneshot::Sender<Result<T, Miss>>,
    answer: Result<T, Miss>,
) -> Reply {
    Box::new(move |miss| drop(caller.send(miss.cloned().map_or(answer, Err))))
}

/// An actor's requests, by when they are due.
#[derive(Default)]
pub(super) struct Inbox {
    pub(super) now: Vec<Box<dyn Errand>>,
    pub(super) at_rest: VecDeque<Box<dyn Errand>>,
    pub(super) at_the_end: Vec<Box<dyn Errand>>,
    /// Whether the actor is to leave, and its ended instance to be forgotten.
    pub(super) is_dismissed: bool,
}

impl Inbox {
    pub(super) fn file(&mut self, errand: Box<dyn Errand>) {
        match errand.when() {
            When::Now => self.now.push(errand),
            When::AtRest => self.at_rest.push_back(errand),
            When::AtTheEnd => {
                // Callers that poll with a time-out would otherwise pile up here.
                if self.at_the_end.len() == self.at_the_end.capacity() {
                    self.at_the_end.retain(|errand| errand.is_awaited());
                }
                self.at_the_end.push(errand);
            }
        }
    }

    pub(super) fn has_work(&self) -> bool {
        !self.now.is_empty() || !self.at_rest.is_empty()
    }

    pub(super) fn is_watched(&self) -> bool {
        self.at_the_end.iter().any(|errand| errand.is_awaited())
    }

    pub(super) fn refuse(&mut self, callers: &Miss, watchers: &Miss) {
        self.now.drain(..).chain(self.at_rest.drain(..)).for_each(|errand| errand.refuse(callers));
        self.at_the_end.drain(..).for_each(|errand| errand.refuse(watchers));
    }
}
