//! The methods of Java's strings, collections, numbers and dates that JUEL can call. The first
//! parameter of each is the value that it is called on.

use jiff::SignedDuration;
use thresher_data_plane::{Duration, Name, Rounding, Timestamp, Value};

use super::{
    ANY, BOOLEAN, Call, LIST, Library, NUMBER, OTHER, TEXT, def, juel, list, map, number, operator,
    paged, pattern, text,
};
use crate::error::Outcome;

pub(crate) static METHODS: Library = Library(&[
    OF_JAVA,
    super::json_node::METHODS,
    super::joda::METHODS,
    super::decision_result::METHODS,
]);

pub(crate) static BASIC_METHODS: Library = Library(&[OF_JAVA]);

const OF_JAVA: &[super::Function] = &[
    def("equals(this, other)", BOOLEAN, |call| Ok(operator::equal(call)?.into())),
    def("compareTo(this, other)", NUMBER, |call| Ok(order(call)?.into())),
    def("toString(this)", TEXT, |call| Ok(juel::to_text(call.meter, call.passed_on(0))?.into())),
    def("size(this)", NUMBER, list::size).paged(1, paged::length),
    def("length(this)", NUMBER, list::size),
    def("isEmpty(this)", BOOLEAN, |call| Ok(juel::is_empty(call.value(0)).into()))
        .paged(1, paged::is_empty),
    def("contains(this, part)", BOOLEAN, contains).paged(2, paged::contains),
    def("containsAll(this, items)", BOOLEAN, contains_all),
    def("indexOf(this, part)", NUMBER, |call| index_of(call, false)),
    def("lastIndexOf(this, part)", NUMBER, |call| index_of(call, true)),
    def("get(this, key)", ANY, get).paged(2, paged::get),
    def("getFirst(this)", ANY, |call| list::item(uncounted(call)?, 0.into())),
    def("getLast(this)", ANY, |call| {
        list::item(uncounted(call)?, uncounted(call)?.len().saturating_sub(1).into())
    }),
    def("subList(this, start, end)", LIST, |call| {
        let (start, end) = bounds(call, uncounted(call)?.len())?;
        list::part(call, start, end)
    }),
    def("getOrDefault(this, key, default)", ANY, |call| {
        Ok(entry(call)?.unwrap_or(call.passed_on(2)).clone())
    }),
    def("containsKey(this, key)", BOOLEAN, |call| Ok(entry(call)?.is_some().into())),
    def("containsValue(this, value)", BOOLEAN, |call| {
        list::contains(&Call { arguments: &[map::values(call)?, call.value(1).clone()], ..*call })
    }),
    def("keySet(this)", LIST, map::keys),
    def("values(this)", LIST, map::values),
    def("equalsIgnoreCase(this, other)", BOOLEAN, |call| {
        let other = call.optional(1, as_text)?.map(|other| other.to_lowercase());
        Ok((Some(call.text(0)?.to_lowercase()) == other).into())
    }),
    def("isBlank(this)", BOOLEAN, text::is_blank),
    def("startsWith(this, start)", BOOLEAN, |call| with_texts(call, text::starts_with)),
    def("endsWith(this, end)", BOOLEAN, |call| with_texts(call, text::ends_with)),
    def("toLowerCase(this)", TEXT, text::lower),
    def("toUpperCase(this)", TEXT, text::upper),
    def("trim(this)", TEXT, text::trim),
    def("strip(this)", TEXT, text::trim),
    def("concat(this, other)", TEXT, juel::join),
    def("repeat(this, count)", TEXT, repeat),
    def("charAt(this, index)", TEXT, char_at),
    def("substring(this, start, end?)", TEXT, |call| {
        let (start, end) = bounds(call, call.text(0)?.chars().count())?;
        Ok(text::part(call.text(0)?, start, end).into())
    }),
    def("replace(this, old, new)", TEXT, |call| with_texts(call, text::replace)),
    def("replaceAll(this, pattern, new)", TEXT, |call| {
        with_texts(call, |call| pattern::replace(call, usize::MAX))
    }),
    def("replaceFirst(this, pattern, new)", TEXT, |call| {
        with_texts(call, |call| pattern::replace(call, 1))
    }),
    def("matches(this, pattern)", BOOLEAN, pattern::matches_whole),
    def("split(this, pattern)", LIST, split),
    def("intValue(this)", NUMBER, |call| number::round(call, Rounding::Down)),
    def("longValue(this)", NUMBER, |call| number::round(call, Rounding::Down)),
    def("doubleValue(this)", NUMBER, |call| Ok(call.number(0)?.into())),
    def("booleanValue(this)", BOOLEAN, |call| {
        call.value(0).as_bool().map(Value::from).ok_or_else(|| call.misfit())
    }),
    def("before(this, other)", BOOLEAN, |call| Ok((order(call)? < 0).into())),
    def("isBefore(this, other)", BOOLEAN, |call| Ok((order(call)? < 0).into())),
    def("after(this, other)", BOOLEAN, |call| Ok((order(call)? > 0).into())),
    def("isAfter(this, other)", BOOLEAN, |call| Ok((order(call)? > 0).into())),
    def("getTime(this)", NUMBER, |call| {
        let since =
            call.time(0)?.or_in(call.context.zone()).duration_since(Timestamp::UNIX_EPOCH.into());
        call.in_range(i64::try_from(since.as_millis()).ok())
    }),
    def("toDate(this)", OTHER, |call| Ok(call.time(0)?.into())),
    def("plusYears(this, count)", OTHER, |call| shift(call, 12, 0)),
    def("plusMonths(this, count)", OTHER, |call| shift(call, 1, 0)),
    def("plusWeeks(this, count)", OTHER, |call| shift_days(call, 7)),
    def("plusDays(this, count)", OTHER, |call| shift_days(call, 1)),
    def("plusHours(this, count)", OTHER, |call| shift(call, 0, 3600)),
    def("plusMinutes(this, count)", OTHER, |call| shift(call, 0, 60)),
    def("plusSeconds(this, count)", OTHER, |call| shift(call, 0, 1)),
    def("minusYears(this, count)", OTHER, |call| shift(call, -12, 0)),
    def("minusMonths(this, count)", OTHER, |call| shift(call, -1, 0)),
    def("minusWeeks(this, count)", OTHER, |call| shift_days(call, -7)),
    def("minusDays(this, count)", OTHER, |call| shift_days(call, -1)),
    def("minusHours(this, count)", OTHER, |call| shift(call, 0, -3600)),
    def("minusMinutes(this, count)", OTHER, |call| shift(call, 0, -60)),
    def("minusSeconds(this, count)", OTHER, |call| shift(call, 0, -1)),
];

/// The list that a method is called on, where it does not pass over it.
fn uncounted<'a>(call: &Call<'a>) -> Outcome<&'a [Value]> {
    call.value(0).as_list().map(|list| &**list).ok_or_else(|| call.needs(0, "a list"))
}

fn as_text(call: &Call, index: usize) -> Outcome<Name> {
    juel::to_text(call.meter, call.value(index))
}

/// Runs a method whose parameters are text, with its arguments converted to that.
fn with_texts(call: &Call, run: fn(&Call) -> Outcome) -> Outcome {
    let converted = (1..call.arguments.len()).map(|index| as_text(call, index).map(Value::from));
    let arguments: Vec<_> =
        [Ok(call.value(0).clone())].into_iter().chain(converted).collect::<Outcome<_>>()?;
    run(&Call { arguments: &arguments, ..*call })
}

pub(super) fn as_whole(call: &Call, index: usize) -> Outcome<i64> {
    let whole = juel::to_number(call.meter, call.value(index))?.round(0, Rounding::Down);
    whole.and_then(|it| it.as_i64()).ok_or_else(|| call.needs(index, "a whole number"))
}

fn as_index(call: &Call, index: usize) -> Outcome<usize> {
    let whole = juel::to_number(call.meter, call.value(index))?.as_i64();
    whole.and_then(|it| it.try_into().ok()).ok_or_else(|| call.needs(index, "a number from 0 up"))
}

fn order(call: &Call) -> Outcome<i64> {
    Ok(operator::order(call, call.value(0), call.value(1))? as i64)
}

fn entry<'a>(call: &Call<'a>) -> Outcome<Option<&'a Value>> {
    let map = call.value(0).as_map().ok_or_else(|| call.needs(0, "a map"))?;
    Ok(map.get(&as_text(call, 1)?))
}

fn get(call: &Call) -> Outcome {
    match call.value(0) {
        Value::List(items) => list::item(items, juel::to_number(call.meter, call.value(1))?),
        Value::Map(_) => Ok(entry(call)?.cloned().into()),
        _ => Err(call.needs(0, "a list or a map")),
    }
}

fn contains(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Text(_) if call.value(1).is_null() => Err(call.needs(1, "text")),
        Value::Text(_) => Ok(call.text(0)?.contains(as_text(call, 1)?.as_str()).into()),
        Value::List(_) => list::contains(call),
        _ => Err(call.needs(0, "text or a list")),
    }
}

fn contains_all(call: &Call) -> Outcome {
    let items = call.list(0)?;
    for wanted in call.list(1)? {
        if list::position(call, items, wanted)?.is_none() {
            return Ok(false.into());
        }
    }
    Ok(true.into())
}

fn index_of(call: &Call, last: bool) -> Outcome {
    let index = match call.value(0) {
        Value::List(items) if last => {
            let from_end = list::position(call, items.iter().rev(), call.value(1))?;
            from_end.map(|from_end| items.len() - 1 - from_end)
        }
        Value::List(items) => list::position(call, items, call.value(1))?,
        _ => {
            let (whole, part) = (call.text(0)?, as_text(call, 1)?);
            let byte = if last { whole.rfind(&*part) } else { whole.find(&*part) };
            byte.map(|byte| whole[..byte].chars().count())
        }
    };
    Ok(index.map_or(Value::from(-1), Value::from))
}

/// The `start` and `end` arguments, which must lie within `len`.
fn bounds(call: &Call, len: usize) -> Outcome<(usize, usize)> {
    let (start, end) = (as_index(call, 1)?, call.optional(2, as_index)?.unwrap_or(len));
    if start > end || end > len {
        return Err(call.refuses(format_args!("cannot take {start} to {end} of {len}")));
    }
    Ok((start, end))
}

fn char_at(call: &Call) -> Outcome {
    let index = as_index(call, 1)?;
    match text::part(call.text(0)?, index, index.saturating_add(1)) {
        "" => Err(call.refuses(format_args!("finds no character at {index}"))),
        character => Ok(character.into()),
    }
}

fn repeat(call: &Call) -> Outcome {
    let (text, count) = (call.text(0)?, as_index(call, 1)?);
    call.meter.reserve_text(text.len().saturating_mul(count) as u64)?;
    Ok(text.repeat(count).into())
}

/// Java drops the empty pieces at the end, unless there was nothing to split at.
fn split(call: &Call) -> Outcome {
    let mut pieces = pattern::pieces(call)?;
    if pieces.len() > 1 {
        pieces.truncate(pieces.iter().rposition(|it| !juel::is_empty(it)).map_or(0, |at| at + 1));
    }
    Ok(pieces.into())
}

fn shift_days(call: &Call, days: i64) -> Outcome {
    let (time, count) = (call.time(0)?, as_whole(call, 1)?);
    call.in_range(days.checked_mul(count).and_then(|days| time.checked_add_days(days)))
}

fn shift(call: &Call, months: i64, seconds: i64) -> Outcome {
    let (time, count) = (call.time(0)?, as_whole(call, 1)?);
    let shifted = || {
        let exact = SignedDuration::from_secs(seconds.checked_mul(count)?);
        time.checked_add(Duration::new(months.checked_mul(count)?.try_into().ok()?, exact)?)
    };
    call.in_range(shifted())
}
