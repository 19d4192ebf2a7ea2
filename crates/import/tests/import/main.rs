//! What BPMN files become, and what is said about those that are wrong.
#![cfg(test)]

mod camunda7;
mod camunda8;
mod code;
mod data;
mod diagnostics;
mod elements;
mod files;
mod flowable;
mod markers;
mod mutation;
mod shared;
mod support;
mod tasks;
