//! Requests of any type, on their way to an actor and back.

use std::collections::VecDeque;

use thresher_runtime::InstanceId;
use tokio::sync::oneshot;

use crate::error::RequestError;
use crate::loaded::LoadedInstance;
use crate::request::{Request, When};

/// Sends an answer once it is committed, or else the reason why it was not.
pub(super) type Reply = Box<dyn FnOnce(Option<&RequestError>) + Send>;

pub(super) trait QueuedRequest: Send {
    fn when(&self) -> When;

    fn fits_a_pause(&self) -> bool;
    fn is_awaited(&self) -> bool;
    /// Whether it is worth interrupting an expression for.
    fn is_urgent(&self) -> bool;
    /// Gives itself back, unless it has an answer for a busy instance.
    fn answer_if_busy(self: Box<Self>) -> Option<Box<dyn QueuedRequest>>;

    fn run(self: Box<Self>, loaded: &mut LoadedInstance) -> Reply;

    fn refuse(self: Box<Self>, failure: &RequestError);
}

pub(super) struct Envelope<R: Request> {
    pub(super) root: InstanceId,
    pub(super) request: R,
    pub(super) caller: oneshot::Sender<Result<R::Answer, RequestError>>,
}

impl<R: Request> QueuedRequest for Envelope<R> {
    fn when(&self) -> When {
        self.request.when()
    }

    fn fits_a_pause(&self) -> bool {
        self.request.fits_a_pause()
    }

    fn is_awaited(&self) -> bool {
        !self.caller.is_closed()
    }

    fn is_urgent(&self) -> bool {
        R::WRITES && self.when() == When::Now
    }

    fn answer_if_busy(self: Box<Self>) -> Option<Box<dyn QueuedRequest>> {
        let Some(answer) = self.request.answer_if_busy() else { return Some(self) };
        drop(self.caller.send(Ok(answer)));
        None
    }

    fn run(self: Box<Self>, loaded: &mut LoadedInstance) -> Reply {
        let Self { root, request, caller } = *self;
        let answer = loaded.check_id(root).and_then(|()| request.run(loaded));
        reply(caller, answer.map_err(RequestError::Failed))
    }

    fn refuse(self: Box<Self>, failure: &RequestError) {
        drop(self.caller.send(Err(failure.clone())));
    }
}

pub(super) fn reply<T: Send + 'static>(
    caller: oneshot::Sender<Result<T, RequestError>>,
    answer: Result<T, RequestError>,
) -> Reply {
    Box::new(move |failure| drop(caller.send(failure.cloned().map_or(answer, Err))))
}

/// An actor's requests, by when they are due.
#[derive(Default)]
pub(super) struct Inbox {
    pub(super) now: Vec<Box<dyn QueuedRequest>>,
    pub(super) when_idle: VecDeque<Box<dyn QueuedRequest>>,
    pub(super) at_the_end: Vec<Box<dyn QueuedRequest>>,
    /// Whether the actor is to leave, and its ended instance to be forgotten.
    pub(super) is_evicted: bool,
}

impl Inbox {
    pub(super) fn push(&mut self, request: Box<dyn QueuedRequest>) {
        match request.when() {
            When::Now => self.now.push(request),
            When::Idle => self.when_idle.push_back(request),
            When::AtTheEnd => {
                // Callers that poll with a time-out would otherwise pile up here.
                if self.at_the_end.len() == self.at_the_end.capacity() {
                    self.at_the_end.retain(|request| request.is_awaited());
                }
                self.at_the_end.push(request);
            }
        }
    }

    /// Answers those who must not wait for a busy instance.
    pub(super) fn answer_as_busy(&mut self) {
        self.when_idle = self.when_idle.drain(..).filter_map(|it| it.answer_if_busy()).collect();
    }

    pub(super) fn has_work(&self) -> bool {
        !self.now.is_empty() || !self.when_idle.is_empty()
    }

    pub(super) fn is_end_awaited(&self) -> bool {
        self.at_the_end.iter().any(|request| request.is_awaited())
    }

    pub(super) fn refuse(&mut self, pending: &RequestError, awaiting_the_end: &RequestError) {
        self.now.drain(..).chain(self.when_idle.drain(..)).for_each(|it| it.refuse(pending));
        self.at_the_end.drain(..).for_each(|it| it.refuse(awaiting_the_end));
    }
}
