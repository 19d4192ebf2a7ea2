//! `thresher message` and `thresher signal`.

use std::time::Duration;

use anyhow::Result;
use thresher::{Delivery, Engine, InstanceId, Message};

use crate::input::{self, Variables};
use crate::output::{self, counted};
use crate::store::Writable;

#[derive(Debug, clap::Args)]
pub(crate) struct SendMessage {
    /// The message's name
    name: String,
    /// Its correlation key
    #[arg(long)]
    key: Option<String>,
    /// How long it is kept for want of a receiver; with 0s it is refused instead [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = input::duration)]
    ttl: Option<Duration>,
    #[command(flatten)]
    store: Writable,
    #[command(flatten)]
    payload: Variables,
}

impl SendMessage {
    pub(super) async fn run(self) -> Result<()> {
        let message = Message::new(&self.name).payload(self.payload.read()?);
        let message = self.key.iter().fold(message, Message::key);
        let message = self.ttl.into_iter().fold(message, Message::time_to_live);
        let send = async |engine: &Engine| Ok(engine.send(message).await?);
        output::line(match self.store.change(send).await? {
            Delivery::Received(receiver) => {
                format!("delivered to instance {}", receiver.instance.short())
            }
            Delivery::Started(instance) => format!("started instance {}", instance.short()),
            _ => "buffered until something waits for it".to_owned(),
        })
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct SendSignal {
    /// The signal's name
    name: String,
    /// Gives it only to this instance, and to those that it called
    #[arg(long, value_name = "ID")]
    instance: Option<InstanceId>,
    #[command(flatten)]
    store: Writable,
    #[command(flatten)]
    payload: Variables,
}

impl SendSignal {
    pub(super) async fn run(self) -> Result<()> {
        let (name, payload) = (&self.name, self.payload.read()?);
        let send = async |engine: &Engine| match self.instance {
            Some(id) => {
                let reached = engine.instance(id).signal(name, payload).await?;
                Ok(format!("signalled {}", counted(reached, "wait")))
            }
            None => Ok(engine.signal(name, payload).await.map(|()| format!("broadcast {name}"))?),
        };
        output::line(self.store.change(send).await?)
    }
}
