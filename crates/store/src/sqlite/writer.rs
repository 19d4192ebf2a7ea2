//! The one thread that writes. What arrives while it waits for the disk shares its next
//! transaction.

use std::thread::{self, JoinHandle};

use rusqlite::{Connection, TransactionBehavior, ffi};
use tokio::sync::{mpsc, oneshot, watch};

use super::file::{self, StoreFile};
use super::statements::{self, Committer};
use crate::{Batch, Error, ErrorKind, sql};

/// Something to write. Its answer is a number, or `None` where its condition does not hold.
pub(super) enum Request {
    Commit { batch: Batch, size: usize },
    RaiseFence(u64),
    Reserve(u64),
}

impl Request {
    fn size(&self) -> usize {
        if let Self::Commit { size, .. } = self { *size } else { 0 }
    }

    fn perform(
        &self,
        connection: &Connection,
        committer: &mut Committer<'_>,
    ) -> rusqlite::Result<Option<u64>> {
        match self {
            Self::Commit { batch, .. } => Ok(committer.commit(batch)?.then_some(0)),
            Self::RaiseFence(instance) => statements::raise_fence(connection, *instance),
            Self::Reserve(count) => statements::reserve(connection, *count),
        }
    }
}

/// The request goes back with its outcome, so that the one writer spends no time on freeing it.
type Answer = oneshot::Sender<(Result<Option<u64>, Error>, Request)>;

enum Message {
    Write(Request, Answer),
    Close,
}

pub(super) struct Writer {
    place: String,
    queue: mpsc::Sender<Message>,
    /// Its sender is dropped once the lock is free.
    running: watch::Receiver<()>,
    /// Last, so that the queue has ended when the thread is awaited.
    _thread: Joined,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Writer {
    pub(super) fn start(file: &StoreFile) -> Result<Self, Error> {
        let lock = file.lock()?;
        let mut connection = file.connect_writer(&lock)?;
        let (queue, mut messages) = mpsc::channel(sql::QUEUE_LENGTH);
        let (alive, running) = watch::channel(());
        let (place, file) = (file.place.clone(), file.clone());
        let thread = thread::Builder::new().name("thresher-sqlite".to_owned()).spawn(move || {
            while let Some((requests, answers)) = next_group(&mut messages) {
                let outcome = transact(&mut connection, &file, &requests);
                for (index, (request, answer)) in requests.into_iter().zip(answers).enumerate() {
                    let own = outcome.as_ref().map(|it| it[index]).map_err(Error::clone);
                    let _ = answer.send((own, request));
                }
            }
            file::disconnect_writer(connection);
            drop(lock);
            drop(alive);
        });
        let thread = thread.map_err(|error| Error::at(ErrorKind::Unavailable, &place, error))?;
        Ok(Self { place, queue, running, _thread: Joined(Some(thread)) })
    }

    pub(super) async fn submit(&self, request: Request) -> Result<Option<u64>, Error> {
        let (answer, answered) = oneshot::channel();
        let sent = self.queue.send(Message::Write(request, answer)).await;
        sent.map_err(|_| sql::closed(&self.place))?;
        answered.await.map_err(|_| sql::closed(&self.place))?.0
    }

    pub(super) async fn close(&self) {
        let _ = self.queue.send(Message::Close).await;
        let _ = self.running.clone().changed().await;
    }
}

fn next_group(messages: &mut mpsc::Receiver<Message>) -> Option<(Vec<Request>, Vec<Answer>)> {
    let (mut requests, mut answers, mut size) = (Vec::new(), Vec::new(), 0);
    while size < sql::GROUP_BYTES && requests.len() < sql::QUEUE_LENGTH {
        let next =
            if requests.is_empty() { messages.blocking_recv() } else { messages.try_recv().ok() };
        match next {
            Some(Message::Write(request, answer)) => {
                size += request.size();
                requests.push(request);
                answers.push(answer);
            }
            Some(Message::Close) => messages.close(),
            None => break,
        }
    }
    (!requests.is_empty()).then_some((requests, answers))
}

fn transact(
    connection: &mut Connection,
    file: &StoreFile,
    requests: &[Request],
) -> Result<Vec<Option<u64>>, Error> {
    let failed = |error| file.error(&error);
    let transaction =
        connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    let answers = Committer::new(&transaction).and_then(|mut committer| {
        requests.iter().map(|request| request.perform(&transaction, &mut committer)).collect()
    });
    let answers = answers.map_err(failed)?;
    transaction.commit().map_err(|error| match error.sqlite_error() {
        // A failed write leaves no commit mark in the log. After later failures, there may be one.
        Some(cause)
            if cause.code == ffi::ErrorCode::SystemIoFailure
                && cause.extended_code.get() != ffi::SQLITE_IOERR_WRITE =>
        {
            Error::at(ErrorKind::Uncertain, &file.place, &error)
        }
        _ => failed(error),
    })?;
    Ok(answers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::location::Access;
    use crate::{Row, RowChange, RowKey, Table};

    #[test]
    fn a_full_disk_is_named_and_is_over_when_there_is_room() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("full.db");
        let file = StoreFile::find(&path, "full.db".to_owned(), Access::Write).unwrap();
        let mut connection = file.connect_writer(&file.lock().unwrap()).unwrap();
        let key = RowKey::new(Table(1), 1, 1);
        let row = Row::new(key, "open", 0, vec![0; 1 << 20]);
        let insert =
            [Request::Commit { batch: Batch::of_rows(vec![RowChange::Insert(row)]), size: 0 }];

        connection.pragma_update(None, "max_page_count", 32).unwrap();
        let error = transact(&mut connection, &file, &insert).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_eq!(error.to_string(), "store full.db: the disk is full");

        connection.pragma_update(None, "max_page_count", 1024).unwrap();
        assert_eq!(transact(&mut connection, &file, &insert).unwrap(), [Some(0)]);
    }
}
