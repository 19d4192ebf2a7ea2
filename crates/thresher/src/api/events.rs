//! Messages and signals from outside.

use serde::Serialize;
use thresher_data_plane::Map;
use thresher_data_plane::Value;
use thresher_runtime::{Command, InstanceId, WaitId, check_variables};

use super::search::{is_in, root_number};
use super::{Engine, Page, Paging, check_name};
use crate::error::{ErrorKind, Result};
use crate::outbox::{self, Delivery, Message, Receiver};
use crate::tables::{Chain, Operation, Row, StoredMessage, Subscriptions};
use crate::variables::variables;

/// A payload is copied to its receivers, so it cannot be a list that only one may hold.
pub(super) fn check_payload(payload: &Map) -> Result<()> {
    if let Some((name, _)) = payload.iter().find(|(_, it)| matches!(it, Value::Paged(_))) {
        return Err(ErrorKind::Invalid
            .because(format!("`{name}` is a paged list, which no event can carry")));
    }
    Ok(check_variables(payload)?)
}

impl Engine {
    /// Checks a message, and makes it this caller's.
    fn accept(&self, Message(message): Message) -> Result<StoredMessage> {
        check_name("message's name", &message.name)?;
        check_name("message's key", message.key.as_deref().unwrap_or_default())?;
        check_name("business key", message.business_key.as_deref().unwrap_or_default())?;
        check_payload(&message.payload)?;
        Ok(StoredMessage { tenants: self.tenants.clone(), by: self.by.clone(), ..message })
    }

    /// Gives a message to one receiver: the oldest wait with its key, else the oldest without a
    /// key, else a start event. Otherwise it is buffered until its time to live ends.
    ///
    /// # Errors
    /// [`ErrorKind::NoReceiver`] where nothing takes it, and its time to live is zero.
    pub async fn send(&self, message: Message) -> Result<Delivery> {
        outbox::send(self.actors(), self.accept(message)?, None).await
    }

    /// Gives a message to the start event that awaits it, whatever instances may wait for it too.
    ///
    /// # Errors
    /// [`ErrorKind::NoReceiver`] where no process starts on it.
    pub async fn start_by_message(&self, message: Message) -> Result<InstanceId> {
        let message = self.accept(message)?;
        outbox::start_by_message(self.actors(), &message, None).await?.ok_or_else(|| {
            ErrorKind::NoReceiver
                .because(format!("no process starts on message `{}`", message.name))
        })
    }

    /// Lists the waits for a message, oldest first: all of them, or those of one call tree.
    pub async fn receivers(
        &self,
        message: &str,
        tree: Option<InstanceId>,
        paging: Paging,
    ) -> Result<Page<Receiver>> {
        let select = Subscriptions::with_any_key(message).of_root(root_number(tree));
        let read = |row: Row<Subscriptions>| async move {
            let receiver = Receiver::new(row.body()?);
            let is_wanted =
                is_in(tree, receiver.instance) && self.knows_tree(receiver.instance).await?;
            Ok(is_wanted.then_some(receiver))
        };
        paging.collect(self.storage(), select, read).await
    }

    /// Gives a message to the one wait that the caller has chosen among its
    /// [receivers](Self::receivers), whatever its key.
    pub async fn deliver(
        &self,
        wait: WaitId,
        message: &str,
        payload: impl Serialize,
    ) -> Result<()> {
        self.deliver_with(wait, message, variables(&payload)?, &Map::new()).await
    }

    /// [Delivers](Self::deliver) a message with [transient variables](crate::Launch::transient).
    pub async fn deliver_with(
        &self,
        wait: WaitId,
        message: &str,
        payload: Map,
        transient: &Map,
    ) -> Result<()> {
        check_payload(&payload)?;
        let command = Command::Deliver { wait, name: message.into(), payload };
        self.apply_with(wait.root(), command, transient).await
    }

    /// Gives a message to all of these [receivers](Self::receivers), and `start`, if there is one,
    /// to the process that starts on it. Either nobody gets it, or all do that still wait, even
    /// across a crash. Returns what it reached.
    pub async fn deliver_to_all(
        &self,
        receivers: Vec<Receiver>,
        message: Message,
        transient: Map,
        start: Option<Message>,
    ) -> Result<Vec<Delivery>> {
        let (message, start) =
            (self.accept(message)?, start.map(|it| self.accept(it)).transpose()?);
        for receiver in &receivers {
            self.check_tenant(receiver.instance).await?;
        }
        check_variables(&transient)?;
        let send = async move |actors| {
            outbox::send_to_all(&actors, receivers, &message, &transient, start).await
        };
        self.uncancellable(send).await
    }

    /// Completes a receive task without a message.
    pub async fn complete_receive(&self, wait: WaitId, results: impl Serialize) -> Result<()> {
        self.apply(wait.root(), Command::Receive(wait, variables(&results)?)).await.map(drop)
    }

    /// Gives a signal to all that wait for it now, and starts the processes that start on it.
    pub async fn signal(&self, name: &str, payload: impl Serialize) -> Result<()> {
        let payload = variables(&payload)?;
        check_name("signal's name", name)?;
        check_payload(&payload)?;
        let mut rows = Vec::new();
        if self.by.is_some() {
            let entry = self.audit_entry(Operation::Deliver, name);
            let entry = payload.iter().fold(entry, |entry, (name, it)| {
                entry.change(name.clone(), Value::Null, it.clone())
            });
            rows.push(self.storage().audit(&entry).await?);
        }
        let sender = (None, &self.tenants, Chain::default());
        outbox::broadcast(self.actors(), name.into(), payload, sender, rows).await?;
        self.parts.dispatcher.flush().await;
        Ok(())
    }
}
