//! What a user hands to a command: files, variables and the values of options.

mod decision_inputs;
mod items;
mod models;
mod variables;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};
use thresher::Value;
use thresher::data::json;

pub(crate) use self::decision_inputs::DecisionInputs;
pub(crate) use self::items::{Format, ItemFile, ItemOptions};
pub(crate) use self::models::{Model, Models};
pub(crate) use self::variables::{GivenVariables, Variables};

const MAX_DATA_BYTES: usize = 1 << 30;

/// Reads a file of variables.
fn read_data(path: &Path) -> Result<Vec<u8>> {
    let too_large =
        || format!("{} is larger than the limit of {} GiB", name_of(path), MAX_DATA_BYTES >> 30);
    ensure!(!path.metadata().is_ok_and(|it| it.len() > MAX_DATA_BYTES as u64), too_large());
    let bytes = read(path, MAX_DATA_BYTES)?;
    ensure!(bytes.len() <= MAX_DATA_BYTES, too_large());
    Ok(bytes)
}

pub(crate) fn json_value(bytes: &[u8]) -> Result<Value> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        bail!("line {} is not valid {}", valid.split('\n').count(), encoding.name());
    }
    Ok(json::parse(&text)?)
}

/// Reads a file, or standard input for `-`, to one byte past a limit.
fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes);
    read.map(|_| bytes).with_context(|| format!("cannot read {}", name_of(path)))
}

fn open(path: &Path) -> Result<Box<dyn Read>> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", name_of(path)))?))
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
}

/// `NAME=VALUE`.
#[derive(Clone, Debug)]
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) value: String,
}

impl FromStr for Named {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text.split_once('=').context("there is no `=` after the name")?;
        ensure!(!name.trim().is_empty(), "there is no name before the `=`");
        Ok(Self { name: name.trim().to_owned(), value: value.to_owned() })
    }
}

impl Named {
    /// For an option whose value cannot be empty.
    pub(crate) fn filled(text: &str) -> Result<Self> {
        let named: Self = text.parse()?;
        ensure!(!named.value.trim().is_empty(), "there is nothing after the `=`");
        Ok(named)
    }
}

/// A value, or the word `none`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum OrNone<T> {
    Value(T),
    None,
}

impl<T> OrNone<T> {
    pub(crate) fn value(self) -> Option<T> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

impl<T: FromStr> FromStr for OrNone<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        if text == "none" { Ok(Self::None) } else { text.parse().map(Self::Value) }
    }
}

/// An iteration: `7`, or `1,7` where iterations nest, outermost first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ordinals(pub(crate) Vec<u64>);

impl FromStr for Ordinals {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ordinals: Result<_, _> = text.split(',').map(|it| it.trim().parse()).collect();
        ordinals.map(Self).map_err(|_| "an ordinal counts from 0, and nested ones look like 1,7")
    }
}

impl fmt::Display for Ordinals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(u64::to_string).collect::<Vec<_>>().join(","))
    }
}

/// A length of time such as `90s`, `30d` or `PT1H`.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
    let signed = text.parse().and_then(exact).ok();
    signed
        .and_then(|it| it.try_into().ok())
        .ok_or("write a length of time such as 90s, 30d or PT1H")
}
