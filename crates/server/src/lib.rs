//! Thresher over HTTP: the Camunda 7 REST API under `/engine-rest`, and a web console.
//!
//! ```no_run
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use thresher_server::{Server, Users};
//!
//! let engine = thresher::Engine::builder().build().await?;
//! let server = Server::new(engine.clone()).users(Users::load("users.json")?);
//! let server = server.bind("0.0.0.0:8080").await?;
//! println!("listening on {}", server.local_addr());
//! server.serve(std::future::pending()).await?;
//! engine.shutdown().await;
//! # Ok(())
//! # }
//! ```

mod access;
mod connection;
mod console;
mod date_pattern;
mod error;
mod form;
mod handler;
mod memory;
mod metrics;
mod pages;
mod rest;
mod router;
mod server;
mod state;
mod untyped;

pub use access::{Account, Role, Users};
pub use error::Error;
pub use server::{Listening, Server};
