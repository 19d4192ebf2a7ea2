//! Answers a running script's questions. Values cross as JSON, in which a map with the key [`TAG`]
//! stands for what JSON lacks.

use std::collections::BTreeSet;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use thresher_data_plane::{Context, List, Map, Name, Number, Time, Timestamp, Value, json};

use super::engine::{self, Message, Running};
use super::numbers::{Originals, as_big_integer};
use super::{MAX_SCRIPT_MEMORY, MAX_SCRIPT_TIME};
use crate::host::{Change, Host, Subject};
use crate::library::json_node::{as_node, is_json};

const TAG: &str = "\u{1}";
const POLL: Duration = Duration::from_millis(1);

/// About how often an expression asks whether it may go on in that time.
const CHECKS_PER_POLL: u32 = 512;

/// The most changes and printed lines of one run.
const MAX_CHANGES: u32 = 10_000;

pub(super) fn check_syntax(text: &str) -> Result<(), String> {
    drive(&engine::start(text, false)?, || true, |_| Err(String::new())).map(drop)
}

pub(crate) fn run(text: &str, context: &dyn Context, host: &dyn Host) -> Result<Value, String> {
    let may_go_on = || (0..CHECKS_PER_POLL).all(|_| context.may_go_on());
    // Starting the engine is a long step in itself.
    if !may_go_on() {
        return Err(INTERRUPTED.to_owned());
    }
    let (opaque, changes, written) = Default::default();
    let originals = Originals::for_script(words(text));
    let mut bridge = Bridge { text, context, host, opaque, originals, changes, written };
    let result = drive(&engine::start(text, true)?, may_go_on, |question| bridge.answer(question))?;
    bridge.decode(&Name::default(), &json::parse(&result).map_err(|cause| cause.to_string())?)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && !"_$".contains(it))
}

const INTERRUPTED: &str = "the script was interrupted";

fn drive(
    running: &Running,
    may_go_on: impl Fn() -> bool,
    mut answer: impl FnMut(&str) -> Result<Value, String>,
) -> Result<String, String> {
    /// How long a script that was told to stop has to say at which line it was.
    const GRACE: Duration = Duration::from_millis(200);
    let started = Instant::now();
    loop {
        match running.messages.recv_timeout(POLL) {
            Ok(Message::Ended(outcome)) => return outcome,
            Ok(Message::Question(question)) => {
                let reply =
                    answer(&question).map_or_else(|why| ("error", why.into()), |it| ("value", it));
                running.answers.send(json::to_string(&Map::from_iter([reply]).into())).ok();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err("the script's engine failed".to_owned());
            }
        }
        match started.elapsed() {
            _ if !may_go_on() => return Err(INTERRUPTED.to_owned()),
            spent if spent > MAX_SCRIPT_TIME + GRACE => {
                return Err(format!(
                    "it ran past the limit of {} seconds",
                    MAX_SCRIPT_TIME.as_secs()
                ));
            }
            spent if spent > MAX_SCRIPT_TIME => running.stop(),
            _ => {}
        }
    }
}

struct Bridge<'a> {
    text: &'a str,
    context: &'a dyn Context,
    host: &'a dyn Host,
    /// The values that the script can only pass on.
    opaque: Vec<Value>,
    originals: Originals,
    changes: u32,
    /// The bytes of its changes, which count as its memory.
    written: usize,
}

fn tagged(kind: &str, value: impl Into<Value>) -> Value {
    Map::from_iter([(TAG, Value::from(kind)), ("value", value.into())]).into()
}

/// A script's date, or the nearest one whose offset can be looked up in any zone.
fn in_utc(milliseconds: &[Value]) -> Time {
    const MARGIN: i64 = 3 * 24 * 60 * 60 * 1000;
    let (least, most) = (Timestamp::MIN.as_millisecond(), Timestamp::MAX.as_millisecond());
    let milliseconds = milliseconds.first().and_then(|it| it.as_number()?.as_i64());
    let nearest = milliseconds.unwrap_or_default().clamp(least + MARGIN, most - MARGIN);
    Timestamp::from_millisecond(nearest).unwrap_or_default().into()
}

impl Bridge<'_> {
    fn answer(&mut self, question: &str) -> Result<Value, String> {
        let parts = json::parse(question).map_err(|cause| cause.to_string())?;
        let key =
            Name::from(parts.as_list().and_then(|it| it.get(1)?.as_str()).unwrap_or_default());
        let parts = self.decode(&key, &parts)?;
        let Some([operation, arguments @ ..]) = parts.as_list().map(|it| &it[..]) else {
            return Ok(Value::Null);
        };
        let name = arguments.first().and_then(Value::as_str).unwrap_or_default();
        let is_local = arguments.get(1).and_then(Value::as_bool) == Some(true);
        let context = self.context;
        let read = || if is_local { context.get_local(name) } else { context.get_paged(name) };
        let value = match operation.as_str().unwrap_or_default() {
            "start" => {
                let words: BTreeSet<_> = words(self.text).collect();
                let names = words.into_iter().filter(|it| self.context.get_paged(it).is_some());
                let now = self.context.now().unwrap_or_default().as_millisecond();
                let has_task = self.host.properties(Subject::Task).is_some();
                vec![Value::List(names.collect()), now.into(), has_task.into()].into()
            }
            "get" => self.loaded(read().into())?,
            "has" => read().is_some().into(),
            "typed" => {
                let Some(value) = read() else { return Ok(Value::Null) };
                let value = self.loaded(value)?;
                let text = value.as_typed().and_then(|it| it.json()).map(Value::from);
                let text =
                    text.or_else(|| value.as_typed().map(|_| json::to_string(&value).into()));
                self.originals.note(&key, &value);
                return Ok(vec![self.encode(&value)?, self.keep(&value), text.into()].into());
            }
            "names" => {
                Value::List(self.host.variables(false).iter().map(|it| it.0.clone()).collect())
            }
            "variables" => {
                let all = self.host.variables(is_local);
                let loaded =
                    all.iter().map(|(name, it)| Ok((name.clone(), self.loaded(it.clone())?)));
                loaded.collect::<Result<Map, String>>()?.into()
            }
            "offsetAtInstant" => {
                let offset = in_utc(arguments).to_zone(context.zone()).offset();
                return Ok((i64::from(offset.seconds()) * 1000).into());
            }
            "offsetAtClock" => {
                let clock = in_utc(arguments);
                let instant = clock.in_zone(context.zone()).timestamp();
                return Ok((clock.timestamp().as_millisecond() - instant.as_millisecond()).into());
            }
            "execution" => self.host.properties(Subject::Execution).into(),
            "task" => self.host.properties(Subject::Task).into(),
            method => return self.change(method, arguments, question.len()).map(|()| Value::Null),
        };
        self.encode(&value).inspect(|_| self.originals.note(&key, &value))
    }

    fn change(&mut self, method: &str, arguments: &[Value], bytes: usize) -> Result<(), String> {
        (self.changes, self.written) =
            (self.changes.saturating_add(1), self.written.saturating_add(bytes));
        if self.changes > MAX_CHANGES || self.written > MAX_SCRIPT_MEMORY {
            let mebibytes = MAX_SCRIPT_MEMORY >> 20;
            return Err(format!(
                "it writes or prints more than the limit of {MAX_CHANGES} times or {mebibytes} MiB"
            ));
        }
        if method == "print" {
            self.host.print(arguments.first().and_then(Value::as_str).unwrap_or_default());
            return Ok(());
        }
        self.host.change(Change::of_method(method, arguments)?)
    }

    /// A paged list that is too large stays paged, and is refused when it is encoded.
    fn loaded(&self, value: Value) -> Result<Value, String> {
        match (&value, self.context.pages()) {
            (Value::Paged(list), Some(pages)) if value.weight() <= MAX_SCRIPT_MEMORY as u64 => {
                list.load(pages).map(Value::from).map_err(|cause| cause.to_string())
            }
            _ => Ok(value),
        }
    }

    fn keep(&mut self, value: &Value) -> Value {
        self.opaque.push(value.clone());
        (self.opaque.len() - 1).into()
    }

    fn encode(&mut self, value: &Value) -> Result<Value, String> {
        if value.weight() > MAX_SCRIPT_MEMORY as u64
            && !matches!(value, Value::File(_) | Value::Bytes(_))
        {
            return Err("the value is too large for a script's memory".to_owned());
        }
        Ok(match value.plain() {
            plain @ (Value::List(_) | Value::Map(_)) if is_json(value) => {
                tagged("json", json::to_string(plain))
            }
            Value::List(items) => {
                items.iter().map(|it| self.encode(it)).collect::<Result<List, _>>()?.into()
            }
            Value::Map(map) => {
                let entries = map
                    .iter()
                    .filter(|(key, _)| *key != TAG)
                    .map(|(key, it)| Ok((key.clone(), self.encode(it)?)));
                entries.collect::<Result<Map, String>>()?.into()
            }
            Value::Number(number) if let Some(big) = as_big_integer(*number) => {
                tagged("big", big.to_string())
            }
            Value::Time(time) => {
                tagged("date", time.or_in(self.context.zone()).timestamp().as_millisecond())
            }
            Value::Duration(duration) => duration.to_string().into(),
            plain @ (Value::Null | Value::Bool(_) | Value::Number(_) | Value::Text(_)) => {
                plain.clone()
            }
            Value::File(file) => {
                let details = [Some(file.name()), file.media_type(), file.encoding()]
                    .map(|it| Value::from(it.cloned()));
                tagged("opaque", [self.keep(value)].into_iter().chain(details).collect::<List>())
            }
            Value::Paged(_) => return Err("the list is too long for a script's memory".to_owned()),
            _ => tagged("opaque", vec![self.keep(value)]),
        })
    }

    fn decode(&self, key: &Name, value: &Value) -> Result<Value, String> {
        let map = match value {
            Value::List(items) => {
                return Ok(items
                    .iter()
                    .map(|it| self.decode(key, it))
                    .collect::<Result<List, _>>()?
                    .into());
            }
            Value::Map(map) => map,
            Value::Number(number) => return self.originals.restore(key, *number).map(Value::from),
            other => return Ok(other.clone()),
        };
        let Some((kind, inner)) = map.get(TAG).and_then(Value::as_str).zip(map.get("value")) else {
            let entries = map.iter().map(|(key, it)| Ok((Name::clone(key), self.decode(key, it)?)));
            return Ok(entries.collect::<Result<Map, String>>()?.into());
        };
        let decoded = match kind {
            "json" => Some(as_node(self.decode(key, inner)?)),
            "big" => inner.as_str().and_then(Number::parse).map(Value::from),
            "date" => inner
                .as_i64()
                .and_then(|it| Timestamp::from_millisecond(it).ok())
                .map(|it| Time::from(it).into()),
            _ => inner.as_i64().and_then(|it| self.opaque.get(usize::try_from(it).ok()?)).cloned(),
        };
        decoded.ok_or_else(|| "a date or a number is out of range".to_owned())
    }
}
