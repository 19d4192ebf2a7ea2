//! The real binary, run from a shell as a user runs it.
#![cfg(test)]
#![cfg(unix)]

mod check;
mod cluster;
mod connections;
mod decisions;
mod doors;
mod exec;
mod input;
mod kill;
mod long_lists;
mod manual;
mod map;
mod operate;
mod payments;
mod repair;
mod run;
mod serve;
mod stopping;
mod stores;
mod support;
mod tools;
