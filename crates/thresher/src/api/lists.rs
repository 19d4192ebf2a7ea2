//! Long lists on their way in and out, with no whole list in memory.

use futures_util::{StreamExt, stream};
use serde::Serialize;
use thresher_data_plane::{
    List, ListBuffer, ListId, MAX_DEPTH, Map, PagedList, Timestamp, Value, to_value,
};
use tokio_util::task::AbortOnDropHandle;

use super::Engine;
use crate::actor::Actors;
use crate::deletion;
use crate::error::{Error, ErrorKind, Result};
use crate::storage::UPLOAD_LIFETIME;

const PARTS_AT_ONCE: usize = 4;

/// A list that is written to the store as it is made.
///
/// ```
/// # use thresher::model::{Activity, MultiInstance, Process};
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let store = std::sync::Arc::new(thresher::store::MemoryStore::new());
/// # let engine = thresher::Engine::builder().store(store).build().await?;
/// # let each = MultiInstance::over("numbers", "n").collect("squares", "square");
/// # let square = Activity::script("square", "square", "n * n").multi_instance(each);
/// # engine.deploy(Process::builder("squares").then(square).build()?).await?;
/// let mut numbers = engine.new_list();
/// for number in 0..20_000 {
///     numbers.push(number).await?;
/// }
/// let variables = thresher::Map::from_iter([("numbers", numbers.finish().await?)]);
/// let outcome = engine.start("squares", variables).await?.paged().outcome().await?;
///
/// let (squares, mut read) = (outcome.variables.get("squares").ok_or("unset")?, 0);
/// while let items @ [_, ..] = &engine.read_list(squares, read).await?[..] {
///     read += items.len() as u64;
/// }
/// assert_eq!(read, 20_000);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct ListUpload {
    engine: Engine,
    buffer: ListBuffer,
}

impl ListUpload {
    /// Adds an item.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] where it is too large or nests too deeply.
    pub async fn push(&mut self, item: impl Serialize) -> Result<()> {
        if self.add(to_value(&item)?)? { self.write().await } else { Ok(()) }
    }

    /// Returns whether it is time to write.
    #[inline]
    fn add(&mut self, item: Value) -> Result<bool> {
        let is_nested = matches!(item, Value::Paged(_)) || item.has_nested_pages();
        if item.depth() >= MAX_DEPTH || item.check_size().is_err() || is_nested {
            let position = self.buffer.count();
            return Err(ErrorKind::Invalid
                .because(format!("item {position} is too large or too deep for a list")));
        }
        Ok(self.buffer.push(item) && !self.engine.actors().settings.is_volatile)
    }

    async fn write(&mut self) -> Result<()> {
        let id = self.engine.upload(self.buffer.unwritten()).await?;
        self.buffer.mark_written(id);
        Ok(())
    }

    /// The list, which is a [`Value::Paged`] if it is long and the engine has a store. That can be
    /// a variable of one start, answer or change. What nothing takes is deleted after an hour.
    pub async fn finish(mut self) -> Result<Value> {
        if self.buffer.needs_last_write() {
            self.write().await?;
        }
        Ok(self.buffer.finish())
    }

    /// Deletes what has been written.
    pub async fn discard(self) -> Result<()> {
        self.engine.discard_list(&self.buffer.finish()).await
    }
}

impl Engine {
    /// Begins a list of any length.
    pub fn new_list(&self) -> ListUpload {
        let buffer = ListBuffer::new(self.actors().settings.page_sizes);
        ListUpload { engine: self.clone(), buffer }
    }

    /// Deletes a [new list](Self::new_list) now, unless an instance has taken it.
    pub async fn discard_list(&self, list: &Value) -> Result<()> {
        if let Value::Paged(list) = list
            && let Some(id) = list.id()
            && deletion::release_upload(self.storage(), id, Timestamp::UNIX_EPOCH).await?
        {
            deletion::delete_list(self.storage(), id).await?;
        }
        Ok(())
    }

    /// The next items of a list, paged or not, from an index on: a few megabytes at most, and none
    /// only at its end.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] where it is no list, and [`ErrorKind::Unusable`] where its instance has
    /// been deleted, or has replaced it over a minute ago.
    pub async fn read_list(&self, list: &Value, from: u64) -> Result<Vec<Value>> {
        match list.plain() {
            Value::Paged(list) => self.storage().items_from(list, from).await,
            Value::List(items) => {
                let page = self.actors().settings.page_sizes.page as usize;
                Ok(items
                    .get(from as usize..)
                    .unwrap_or_default()
                    .iter()
                    .take(page)
                    .cloned()
                    .collect())
            }
            other => Err(ErrorKind::Invalid.because(format!("it is {}, not a list", other.kind()))),
        }
    }

    /// The variables with each paged list in memory.
    ///
    /// # Errors
    /// [`ErrorKind::Invalid`] where one would take more than the [budget](crate::Builder::memory).
    pub async fn load_lists(&self, mut variables: Map) -> Result<Map> {
        let paged = variables.iter().filter(|(_, value)| matches!(value, Value::Paged(_)));
        for (name, list) in paged.map(|(name, it)| (name.clone(), it.clone())).collect::<Vec<_>>() {
            let length = list.list_length().unwrap_or(0);
            let bytes = list.weight().saturating_add(length * size_of::<Value>() as u64);
            if bytes > self.actors().memory.budget {
                return Err(ErrorKind::Invalid.because(format!(
                    "variable `{name}` is {list}, which is too large to be read whole; read it in pages"
                )));
            }
            let _room = self.reserve_memory(bytes).await?;
            variables.insert(name, self.read_whole(&list, length).await?);
        }
        Ok(variables)
    }

    /// Decoding takes most of the time, so a few parts are read side by side.
    async fn read_whole(&self, list: &Value, length: u64) -> Result<Vec<Value>> {
        let part = self.actors().settings.page_sizes.resident.max(1);
        let read = |first: u64| {
            let (engine, list, wanted) =
                (self.clone(), list.clone(), part.min(length - first) as usize);
            AbortOnDropHandle::new(tokio::spawn(async move {
                let (mut runs, mut count) = (Vec::new(), 0);
                while count < wanted {
                    let mut run = engine.read_list(&list, first + count as u64).await?;
                    run.truncate(wanted - count);
                    count += run.len();
                    runs.push(run);
                }
                Ok::<_, Error>(runs)
            }))
        };
        let mut parts =
            stream::iter((0..length).step_by(part as usize)).map(read).buffered(PARTS_AT_ONCE);
        let mut items = Vec::with_capacity(length as usize);
        while let Some(runs) = parts.next().await {
            runs.map_err(|_| Error::stopped())??.iter_mut().for_each(|run| items.append(run));
        }
        Ok(items)
    }

    /// Writes the long lists among variables ahead, so that no commit grows with them.
    pub(super) async fn page_lists(&self, variables: &mut Map) -> Result<()> {
        let settings = &self.actors().settings;
        let is_long = |value: &Value| match value {
            Value::List(items) => {
                !settings.is_volatile
                    && settings.page_sizes.is_long(items.len() as u64, value.weight())
            }
            other => matches!(other, Value::Paged(_)),
        };
        let long = variables.iter().filter(|(_, value)| is_long(value));
        for (name, value) in long.map(|(name, it)| (name.clone(), it.clone())).collect::<Vec<_>>() {
            if let Value::Paged(list) = &value {
                self.storage().check_upload(list).await?;
                continue;
            }
            thresher_runtime::check_variables(&Map::from_iter([(name.clone(), value.clone())]))?;
            if let Value::List(items) = &value {
                variables.insert(name, self.upload_whole(items).await?);
            }
        }
        Ok(())
    }

    async fn upload(&self, items: (Option<ListId>, u64, &[Value])) -> Result<ListId> {
        let Actors { storage, notifier, settings, clock, .. } = &**self.actors();
        notifier.loose_lists.set(clock.after(UPLOAD_LIFETIME));
        storage.upload(items, settings.page_sizes.page, clock.now()).await
    }

    /// Writes a list that is in memory, straight from where it is.
    async fn upload_whole(&self, items: &List) -> Result<Value> {
        let (sizes, mut id, mut first) = (self.actors().settings.page_sizes, None, 0);
        while let rest @ [_, ..] = &items[first..] {
            let mut weight = 0;
            let full = (1..).zip(rest).position(|(length, item)| {
                weight += item.weight();
                sizes.fills_a_write(length, weight)
            });
            let chunk = full.map_or(rest, |last| &rest[..=last]);
            id = Some(self.upload((id, first as u64, chunk)).await?);
            first += chunk.len();
        }
        Ok(id.map_or_else(
            || items.clone().into(),
            |id| PagedList::written(items, id, sizes.page).into(),
        ))
    }
}
