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
mod operating;
mod people;
mod site;
mod tour;
