//! The REST API, over HTTP on loopback.
#![cfg(test)]

mod access;
mod applications;
mod calls;
mod coercion;
mod decisions;
mod external_tasks;
mod fan_outs;
mod forms;
mod limits;
mod lists;
mod long_lists;
mod memory;
mod messages;
mod modeler;
mod operation;
mod people;
mod proxies;
mod repair;
mod roles;
mod searches;
mod support;
mod tasks;
mod tenants;
mod variables;
