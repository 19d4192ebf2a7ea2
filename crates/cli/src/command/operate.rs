//! An operator's commands: `retry`, `skip`, `limit`, `cancel` and `set`.

use anyhow::{Result, bail};
use thresher::{FanOutProgress, IncidentChoice, InstanceHandle, Name};

use super::wrong_usage;
use crate::input::{Ordinals, Variables};
use crate::output::{self, counted, some_of};
use crate::report::label;
use crate::store::{Choice, Writable};

#[derive(Debug, clap::Args)]
pub(crate) struct Retry {
    #[command(flatten)]
    instance: Choice,
    /// Only the incidents at or inside this element
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// Only those of this iteration; 1,7 where iterations nest
    #[arg(long, value_name = "N")]
    ordinal: Option<Ordinals>,
    #[command(flatten)]
    store: Writable,
}

impl Retry {
    pub(super) async fn run(self) -> Result<()> {
        let choice = self.element.map_or_else(IncidentChoice::default, IncidentChoice::at);
        let choice = choice.ordinals(self.ordinal.unwrap_or_default().0);
        let retry = async |engine: &_| Ok(self.instance.find(engine).await?.retry(choice).await?);
        let count = self.store.change(retry).await?;
        output::line(format_args!("retried {}", counted(count, "incident")))
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Skip {
    #[command(flatten)]
    instance: Choice,
    /// The iterated activity, where several are running
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// The iteration, counted from 0; 1,7 where iterations nest
    #[arg(long, value_name = "N")]
    ordinal: Ordinals,
    #[command(flatten)]
    store: Writable,
}

impl Skip {
    pub(super) async fn run(self) -> Result<()> {
        let Some((ordinal, around)) = self.ordinal.0.split_last() else {
            wrong_usage("--ordinal is empty")
        };
        let skip = async |engine: &thresher::Engine| {
            let instance = self.instance.find(engine).await?;
            let fan_out = running(&instance, self.element.as_deref(), around).await?;
            engine.fan_out(fan_out.token).skip(*ordinal).await?;
            Ok(fan_out.place)
        };
        let mut place = self.store.change(skip).await?;
        place.ordinals.push(*ordinal);
        output::line(format_args!("skipped {}", label(&place)))
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Limit {
    #[command(flatten)]
    instance: Choice,
    /// The iterated activity, where several are running
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// The iteration that the activity is in, where fan-outs nest
    #[arg(long, value_name = "N")]
    within: Option<Ordinals>,
    /// How many iterations may run at once, or `none`
    #[arg(long, value_name = "N", value_parser = concurrency)]
    to: Concurrency,
    #[command(flatten)]
    store: Writable,
}

#[derive(Clone, Copy, Debug)]
struct Concurrency(Option<u64>);

fn concurrency(text: &str) -> Result<Concurrency, &'static str> {
    match (text, text.parse()) {
        ("none", _) => Ok(Concurrency(None)),
        (_, Ok(limit @ 1..)) => Ok(Concurrency(Some(limit))),
        _ => Err("write a number from 1 up, or `none`"),
    }
}

impl Limit {
    pub(super) async fn run(self) -> Result<()> {
        let (Concurrency(limit), around) = (self.to, self.within.unwrap_or_default());
        let set = async |engine: &thresher::Engine| {
            let instance = self.instance.find(engine).await?;
            let fan_out = running(&instance, self.element.as_deref(), &around.0).await?;
            engine.fan_out(fan_out.token).limit(limit).await?;
            Ok(label(&fan_out.place))
        };
        let activity = self.store.change(set).await?;
        output::line(match limit {
            Some(limit) => format!("limited {activity} to {limit} at once"),
            None => format!("lifted the limit of {activity}"),
        })
    }
}

/// The one running loop or fan-out of this element, inside these iterations.
pub(super) async fn running(
    instance: &InstanceHandle,
    element: Option<&str>,
    around: &[u64],
) -> Result<FanOutProgress> {
    let all = instance.fan_outs(usize::MAX).await?;
    // Without an element to go by, the ordinals alone say how deep it lies.
    let fits = |it: &&FanOutProgress| match element {
        Some(element) => it.place.element == element && it.place.ordinals.ends_with(around),
        None => it.place.ordinals == around,
    };
    let labels = |some: &[&FanOutProgress]| some_of(some.iter().map(|it| label(&it.place)));
    match &all.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok((*only).clone()),
        [] if all.is_empty() => {
            bail!("instance {} has no running loop or fan-out", instance.id().short())
        }
        [] => {
            bail!("no running loop or fan-out fits; there are: {}", labels(&Vec::from_iter(&all)))
        }
        several => {
            bail!("several fit, so name the element or the outer iteration: {}", labels(several))
        }
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Cancel {
    #[command(flatten)]
    instance: Choice,
    #[command(flatten)]
    store: Writable,
}

impl Cancel {
    pub(super) async fn run(self) -> Result<()> {
        let cancel = async |engine: &_| {
            let instance = self.instance.find(engine).await?;
            instance.cancel().await?;
            Ok(instance.id().short())
        };
        output::line(format_args!("cancelled instance {}", self.store.change(cancel).await?))
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Set {
    #[command(flatten)]
    instance: Choice,
    #[command(flatten)]
    store: Writable,
    #[command(flatten)]
    variables: Variables,
    /// Removes a variable
    #[arg(long, value_name = "NAME", required_unless_present_any = ["var", "input", "items"])]
    unset: Vec<String>,
}

impl Set {
    pub(super) async fn run(self) -> Result<()> {
        let written = self.variables.read()?;
        let count = counted(written.len() + self.unset.len(), "variable");
        let removed = self.unset.iter().map(Name::from).collect();
        let set = async |engine: &_| {
            let instance = self.instance.find(engine).await?;
            let written = written.answering(&instance.variables().await?);
            Ok(instance.modify(written, removed).await?)
        };
        self.store.change(set).await?;
        output::line(format_args!("changed {count}"))
    }
}
