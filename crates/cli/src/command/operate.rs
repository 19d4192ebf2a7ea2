//! An operator's commands: `retry`, `skip`, `limit`, `cancel` and `set`.

use std::num::NonZeroU32;

use anyhow::Result;
use thresher::Name;
use thresher::model::Rate;

use super::operation::{InstanceOperation, Operation};
use super::wrong_usage;
use crate::input::{OrNone, Ordinals, Variables};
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
        let (element, ordinals) = (self.element, self.ordinal.unwrap_or_default().0);
        self.store.operate(self.instance.with(InstanceOperation::Retry { element, ordinals })).await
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
        let skip = InstanceOperation::Skip {
            element: self.element,
            around: around.to_vec(),
            ordinal: *ordinal,
        };
        self.store.operate(self.instance.with(skip)).await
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
    /// Limits this topic, in all instances, and not one fan-out
    #[arg(long, value_name = "NAME", conflicts_with_all = ["instance", "element", "within"])]
    topic: Option<String>,
    /// How many iterations, or jobs of the topic, may run at once; or `none`
    #[arg(long, value_name = "N", value_parser = concurrency, required_unless_present = "rate")]
    to: Option<OrNone<NonZeroU32>>,
    /// How many jobs of the topic may start in a time, as in 50/s or 1000/h; or `none`
    #[arg(long, value_name = "RATE", conflicts_with_all = ["instance", "element", "within"])]
    rate: Option<OrNone<Rate>>,
    #[command(flatten)]
    store: Writable,
}

fn concurrency(text: &str) -> Result<OrNone<NonZeroU32>, &'static str> {
    text.parse().map_err(|_| "write a number from 1 up, or `none`")
}

impl Limit {
    pub(super) async fn run(self) -> Result<()> {
        let Self { instance, element, within, topic, to, rate, store } = self;
        if topic.is_some() || rate.is_some() {
            return store.operate(Operation::LimitTopic { topic, concurrency: to, rate }).await;
        }
        let limit = to.and_then(OrNone::value).map(|limit| limit.get().into());
        let around = within.unwrap_or_default().0;
        store.operate(instance.with(InstanceOperation::Limit { element, around, limit })).await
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
        self.store.operate(self.instance.with(InstanceOperation::Cancel)).await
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
        let (written, removed) =
            (self.variables.read()?, self.unset.iter().map(Name::from).collect());
        self.store.operate(self.instance.with(InstanceOperation::Set { written, removed })).await
    }
}
