//! Gives all handlers one type before the router sees them.
//!
//! For each layer around each type of handler, the compiler proves again that its future is `Send`.
//! With hundreds of routes that took most of this crate's build.

use std::sync::Arc;

use axum::extract::Request;
use axum::handler::Handler;
use axum::response::Response;
use axum::routing::{self, MethodRouter};
use futures_util::future::BoxFuture;

type Answer = BoxFuture<'static, Response>;

#[derive(Clone)]
pub(crate) struct AnyHandler<S>(Arc<dyn Fn(Request, S) -> Answer + Send + Sync>);

impl<S> AnyHandler<S> {
    pub(crate) fn new<T>(handler: impl Handler<T, S, Future = Answer>) -> Self {
        Self(Arc::new(move |request, state| handler.clone().call(request, state)))
    }
}

impl<S: Clone + 'static> Handler<(), S> for AnyHandler<S> {
    type Future = Answer;

    fn call(self, request: Request, state: S) -> Answer {
        self.0(request, state)
    }
}

pub(crate) fn get<T, S: Clone + Send + Sync + 'static>(
    handler: impl Handler<T, S, Future = Answer>,
) -> MethodRouter<S> {
    routing::get(AnyHandler::new(handler))
}

pub(crate) fn post<T, S: Clone + Send + Sync + 'static>(
    handler: impl Handler<T, S, Future = Answer>,
) -> MethodRouter<S> {
    routing::post(AnyHandler::new(handler))
}
