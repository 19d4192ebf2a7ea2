//! The console, over HTTP and in a browser.
#![cfg(test)]

mod access;
mod browser;
mod calls;
mod client;
mod decisions;
mod escaping;
mod forms;
mod journeys;
mod mishaps;
mod operating;
mod people;
mod repair;
mod searches;
mod site;
mod tour;
