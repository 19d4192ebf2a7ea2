//! FEEL's string functions, and its conversions to and from text.

use base64::prelude::{BASE64_STANDARD, Engine};
use thresher_data_plane::{Value, json};

use super::notation::Shown;
use crate::error::{EvalError, Outcome};
use crate::library::{ANY, BOOLEAN, Call, Function, LIST, NUMBER, TEXT, def, pattern, text};

pub(super) const FUNCTIONS: &[Function] = &[
    def("string(from)", TEXT, |call| {
        let write = |value: &Value| Shown(call.language, value).to_string();
        Ok(call
            .optional(0, |call, from| text::written(call.meter, call.value(from), write))?
            .into())
    }),
    def("string length(string)", NUMBER, |call| Ok(call.text(0)?.chars().count().into())),
    def("substring(string, start position, length?)", TEXT, substring),
    def("substring before(string, match)", TEXT, |call| Ok(around(call)?.0.into())),
    def("substring after(string, match)", TEXT, |call| Ok(around(call)?.1.into())),
    def("upper case(string)", TEXT, text::upper),
    def("lower case(string)", TEXT, text::lower),
    def("trim(string)", TEXT, text::trim),
    def("is blank(string)", BOOLEAN, text::is_blank),
    def("contains(string, match)", BOOLEAN, text::contains),
    def("starts with(string, match)", BOOLEAN, text::starts_with),
    def("ends with(string, match)", BOOLEAN, text::ends_with),
    def("matches(input, pattern, flags?)", BOOLEAN, pattern::matches),
    def("replace(input, pattern, replacement, flags?)", TEXT, |it| {
        pattern::replace(it, usize::MAX)
    }),
    def("extract(string, pattern)", LIST, pattern::extract),
    def("split(string, delimiter)", LIST, |call| pattern::pieces(call).map(Value::from)),
    def("to base64(value)", TEXT, |call| {
        call.meter.reserve_text(call.text(0)?.len() as u64 / 3 * 4 + 4)?;
        Ok(BASE64_STANDARD.encode(call.text(0)?.as_bytes()).into())
    }),
    def("from base64(value)", TEXT, |call| {
        let bytes = BASE64_STANDARD.decode(call.text(0)?.as_bytes()).map_err(EvalError::misfit)?;
        String::from_utf8(bytes).map(Value::from).map_err(EvalError::misfit)
    }),
    def("to json(value)", TEXT, |call| {
        if call.value(0).has_function() {
            return Err(call.misfit());
        }
        text::written(call.meter, call.value(0), json::to_string).map(Value::from)
    }),
    def("from json(value)", ANY, |call| {
        // Two bytes of JSON can make an item.
        call.meter.spend(call.text(0)?.len() / 2)?;
        json::parse(call.text(0)?).map_err(EvalError::misfit)
    }),
];

pub(super) const STANDARD: &[Function] =
    &[def("string join(list, delimiter?)", TEXT, join).of_list()];

pub(super) const CAMUNDA: &[Function] =
    &[def("string join(list, delimiter?, prefix?, suffix?)", TEXT, join)];

fn substring(call: &Call) -> Outcome {
    let (text, position) = (call.text(0)?, call.whole(1)?);
    let distance = usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX);
    let start = if position < 0 {
        text.chars().count().saturating_sub(distance)
    } else {
        distance.saturating_sub(1)
    };
    let length = call.optional(2, Call::count)?.unwrap_or(usize::MAX);
    Ok(text::part(text, start, start.saturating_add(length)).into())
}

fn around<'a>(call: &Call<'a>) -> Outcome<(&'a str, &'a str)> {
    Ok(call.text(0)?.split_once(call.text(1)?.as_str()).unwrap_or_default())
}

/// Leaves nulls out.
fn join(call: &Call) -> Outcome {
    let optional =
        |index| Outcome::Ok(call.optional(index, Call::text)?.map_or("", |text| text.as_str()));
    let items = call.list(0)?.iter().filter(|item| !item.is_null());
    let parts = [optional(2)?.into(), text::join(call, items, optional(1)?)?, optional(3)?.into()];
    text::join(call, &parts, "")
}
