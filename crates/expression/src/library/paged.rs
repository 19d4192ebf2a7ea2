//! What is done to lists that are in a store, a run of items at a time.
//!
//! A function that has nothing here is given its list whole, within the limits of a list.

use std::ops::Range;

use thresher_data_plane::{
    Context, ListWriter, MAX_DEPTH, Number, PageStore, PagedList, Run, Value, ValueTooLarge,
};

use super::{Call, list};
use crate::Language;
use crate::error::{EvalError, Outcome, too_large};
use crate::limits::{MAX_LOADED_WEIGHT, Meter, check_items};

/// An evaluation's way to its context's pages.
#[derive(Clone, Copy)]
pub(crate) struct Pages<'a> {
    pub(crate) context: &'a dyn Context,
    pub(crate) meter: &'a Meter<'a>,
}

impl<'a> Pages<'a> {
    fn store(self) -> Outcome<&'a dyn PageStore> {
        self.context.pages().ok_or_else(|| EvalError::fatal("a paged list cannot be read here"))
    }

    pub(crate) fn load(self, list: &PagedList) -> Outcome {
        self.meter.reserve_items(list.len().try_into().unwrap_or(usize::MAX))?;
        let weight = Value::from(list.clone()).weight();
        if weight > MAX_LOADED_WEIGHT {
            return Err(EvalError::fatal(format_args!(
                "{list} is needed whole, and is past the limit of {MAX_LOADED_WEIGHT} bytes for that"
            )));
        }
        self.meter.spend_bytes(if list.id().is_some() { weight } else { 0 })?;
        Ok(list.load(self.store()?)?.into())
    }

    pub(crate) fn get(self, list: &PagedList, index: u64) -> Outcome<Option<Value>> {
        Ok(list.get(index, self.store()?)?)
    }

    /// The item at a position, as each language counts and as each treats one that is not there.
    pub(crate) fn index(self, language: Language, list: &PagedList, position: Number) -> Outcome {
        let length = list.len() as usize;
        let index = match position.as_i64() {
            Some(position) if language.is_feel() => list::index_at(position, length),
            whole => whole.and_then(|it| usize::try_from(it).ok()).filter(|it| *it < length),
        };
        match index {
            Some(index) => Ok(self.get(list, index as u64)?.into()),
            None if language == Language::Native => Err(list::no_index(length, position)),
            None => Ok(Value::Null),
        }
    }

    pub(crate) fn runs<'l>(
        self,
        list: &'l PagedList,
        indexes: Range<u64>,
    ) -> Outcome<impl Iterator<Item = Outcome<Run>> + use<'a, 'l>>
    where
        'a: 'l,
    {
        self.meter.allow_walk(list.len());
        Ok(list.runs(indexes, self.store()?).map(move |run| {
            let run = run?;
            self.meter.spend(run.len()).map(|()| run)
        }))
    }

    pub(crate) fn writer(self) -> ListWriter<'a> {
        ListWriter::new(self.context.pages())
    }

    pub(crate) fn push(self, writer: &mut ListWriter, item: Value) -> Outcome<()> {
        check_items(writer.held().len() + 1)?;
        self.meter.spend(1)?;
        if item.depth() >= MAX_DEPTH {
            return Err(too_large(ValueTooLarge::Deep));
        }
        item.check_size().map_err(too_large)?;
        Ok(writer.push(crate::eval::storable(item)?)?)
    }

    /// The list of what `each` adds for the items at these indexes.
    fn build(
        self,
        list: &PagedList,
        indexes: Range<u64>,
        mut each: impl FnMut(&Value, &mut ListWriter<'a>) -> Outcome<()>,
    ) -> Outcome<ListWriter<'a>> {
        let mut writer = self.writer();
        for run in self.runs(list, indexes)? {
            run?.iter().try_for_each(|item| each(item, &mut writer))?;
        }
        Ok(writer)
    }

    pub(crate) fn filter_map(
        self,
        list: &PagedList,
        mut map: impl FnMut(&Value) -> Outcome<Option<Value>>,
    ) -> Outcome {
        let add = |item: &Value, writer: &mut ListWriter| {
            map(item)?.map_or(Ok(()), |mapped| self.push(writer, mapped))
        };
        Ok(self.build(list, 0..list.len(), add)?.finish()?)
    }
}

impl<'a> Call<'a> {
    fn pages(&self) -> Pages<'a> {
        Pages { context: self.context, meter: self.meter }
    }

    /// The same call on a list that is in memory.
    fn on_items(&self, items: Vec<Value>) -> Outcome {
        let mut arguments = self.arguments.to_vec();
        arguments[0] = items.into();
        (self.function.run)(&Call { arguments: &arguments, ..*self })
    }
}

pub(super) fn length(_: &Call, list: &PagedList) -> Outcome {
    Ok(list.len().into())
}

pub(super) fn is_empty(_: &Call, list: &PagedList) -> Outcome {
    Ok(list.is_empty().into())
}

/// For a function such as `sum`, whose result for the first items can stand in their place.
pub(super) fn reduce(call: &Call, list: &PagedList) -> Outcome {
    let mut result = None;
    for run in call.pages().runs(list, 0..list.len())? {
        result = Some(call.on_items(result.into_iter().chain(run?.iter().cloned()).collect())?);
    }
    result.map_or_else(|| call.on_items(Vec::new()), Ok)
}

pub(super) fn mean(call: &Call, list: &PagedList) -> Outcome {
    static SUM: super::Function = super::def("mean(list...)", super::NUMBER, list::sum);
    let sum = reduce(&Call { function: &SUM, ..*call }, list)?;
    call.in_range(sum.as_number().and_then(|sum| sum.checked_div(list.len().into())))
}

pub(super) fn contains(call: &Call, list: &PagedList) -> Outcome {
    for run in call.pages().runs(list, 0..list.len())? {
        if list::position(call, run?.iter(), call.value(1))?.is_some() {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

pub(super) fn get(call: &Call, list: &PagedList) -> Outcome {
    let index = super::juel::to_number(call.meter, call.value(1))?;
    call.pages().index(Language::Native, list, index)
}

pub(super) fn append(call: &Call, list: &PagedList) -> Outcome {
    extend(call, list, &call.arguments[1..])
}

/// `list + other`, and `concatenate` of two lists.
pub(super) fn concatenate(call: &Call, list: &PagedList) -> Outcome {
    match call.value(1) {
        Value::List(more) => extend(call, list, more),
        _ => call.on_items(call.pages().load(list)?.as_list().map_or(Vec::new(), |it| it.to_vec())),
    }
}

fn extend(call: &Call, list: &PagedList, more: &[Value]) -> Outcome {
    call.meter.spend(more.len())?;
    if let Some(longer) = list.appended(more) {
        return Ok(longer.into());
    }
    let pages = call.pages();
    let mut writer = pages.build(list, 0..list.len(), |it, to| pages.push(to, it.clone()))?;
    more.iter().try_for_each(|item| pages.push(&mut writer, item.clone()))?;
    Ok(writer.finish()?)
}

/// Makes a list that has been appended to a paged one once it is longer than a page, so that the
/// next item does not copy it.
pub(super) fn for_appending(call: &Call, items: Vec<Value>) -> Value {
    match call.context.pages().map(|store| store.sizes().page) {
        Some(page) if items.len() as u64 > page => PagedList::of(items.into(), page).into(),
        _ => items.into(),
    }
}

pub(super) fn part(call: &Call, list: &PagedList, start: usize, end: usize) -> Outcome {
    let pages = call.pages();
    let copy = |item: &Value, writer: &mut ListWriter| pages.push(writer, item.clone());
    Ok(pages.build(list, start as u64..end as u64, copy)?.finish()?)
}

pub(super) fn chunks(call: &Call, list: &PagedList) -> Outcome {
    let (pages, size, mut chunk) = (call.pages(), list::chunk_size(call)?, Vec::new());
    let mut writer = pages.build(list, 0..list.len(), |item, writer| {
        call.meter.push(&mut chunk, item.clone())?;
        match chunk.len() == size {
            true => pages.push(writer, std::mem::take(&mut chunk).into()),
            false => Ok(()),
        }
    })?;
    if !chunk.is_empty() {
        pages.push(&mut writer, chunk.into())?;
    }
    Ok(writer.finish()?)
}

/// The native `flatten` goes one level deep, and refuses a null among lists.
pub(super) fn flatten(call: &Call, list: &PagedList) -> Outcome {
    fn unpack(pages: Pages, item: &Value, levels: u32, flat: &mut ListWriter) -> Outcome<()> {
        match item.as_list().filter(|_| levels > 0) {
            Some(inner) => {
                pages.meter.allow_walk(flat.count() + inner.len() as u64);
                inner.iter().try_for_each(|it| unpack(pages, it, levels - 1, flat))
            }
            None => pages.push(flat, item.clone()),
        }
    }
    let is_native = call.language == Language::Native;
    let (mut index, mut first_null, mut has_lists) = (0, None, false);
    let flat = call.pages().build(list, 0..list.len(), |item, flat| {
        first_null = first_null.or(item.is_null().then_some(index));
        (index, has_lists) = (index + 1, has_lists || item.as_list().is_some());
        match first_null {
            Some(index) if is_native && has_lists => Err(list::null_among_lists(call, index)),
            _ => unpack(call.pages(), item, if is_native { 1 } else { u32::MAX }, flat),
        }
    })?;
    Ok(flat.finish()?)
}

pub(super) fn numbers(call: &Call, numbers: Range<i64>) -> Outcome {
    let mut writer = call.pages().writer();
    numbers.into_iter().try_for_each(|number| writer.push(number.into()))?;
    Ok(writer.finish()?)
}
