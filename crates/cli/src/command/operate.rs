//! An operator's commands: `retry`, `skip`, `limit`, `cancel` and `set`.

use std::num::NonZeroU32;

use anyhow::Result;
use thresher::model::Rate;
use thresher::{IncidentChoice, Name, Repair, Step};

use super::{Change, InstanceOperation, Operation};
use crate::input::{OrNone, Ordinals, Variables};
use crate::store::{Choice, Selection, Writable};

#[derive(Debug, clap::Args)]
pub(crate) struct Retry {
    #[command(flatten)]
    instances: Selection,
    /// Only the incidents at or inside this element
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// Only those of this iteration; 1,7 where iterations nest
    #[arg(long, value_name = "N")]
    ordinal: Option<Ordinals>,
    /// Only those whose message contains this
    #[arg(long, value_name = "TEXT")]
    cause: Option<String>,
    /// Runs again the failures that the element has tolerated, in place of its incidents
    #[arg(long, requires = "element", conflicts_with = "cause")]
    tolerated: bool,
    #[command(flatten)]
    store: Writable,
}

fn incidents(element: Option<String>, ordinals: Vec<u64>, cause: Option<String>) -> IncidentChoice {
    let choice = element.map_or_else(IncidentChoice::default, IncidentChoice::at);
    cause.into_iter().fold(choice.ordinals(ordinals), IncidentChoice::cause)
}

impl Retry {
    pub(super) async fn run(self) -> Result<()> {
        let mut ordinals = self.ordinal.unwrap_or_default().0;
        let change = match self.element {
            Some(element) if self.tolerated => {
                let ordinal = ordinals.pop();
                Repair::RetryTolerated { step: Step::at(element, ordinals), ordinal }.into()
            }
            element => Change::Retry(incidents(element, ordinals, self.cause)),
        };
        self.store.operate(self.instances.with(change)).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Skip {
    #[command(flatten)]
    instances: Selection,
    /// The iterated activity, where several are running
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// The iteration, counted from 0; 1,7 where iterations nest
    #[arg(long, value_name = "N", required_unless_present_any = ["failed", "cause"], conflicts_with_all = ["failed", "cause", "all"])]
    ordinal: Option<Ordinals>,
    /// Skips every iteration that has failed
    #[arg(long)]
    failed: bool,
    /// Skips those whose incident's message contains this
    #[arg(long, value_name = "TEXT")]
    cause: Option<String>,
    #[command(flatten)]
    store: Writable,
}

impl Skip {
    pub(super) async fn run(self) -> Result<()> {
        let Self { instances, element, ordinal, cause, store, .. } = self;
        let mut around = ordinal.unwrap_or_default().0;
        store
            .operate(match around.pop() {
                Some(ordinal) => {
                    instances.one.with(InstanceOperation::Skip { element, around, ordinal })
                }
                None => {
                    instances.with(Repair::SkipFailed(incidents(element, around, cause)).into())
                }
            })
            .await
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
    instances: Selection,
    #[command(flatten)]
    store: Writable,
}

impl Cancel {
    pub(super) async fn run(self) -> Result<()> {
        self.store.operate(self.instances.with(Change::Cancel)).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Set {
    #[command(flatten)]
    instances: Selection,
    /// Changes what the open or failed step at this element sees: its item, its inputs or those of
    /// a sub-process around it
    #[arg(long, value_name = "ID")]
    element: Option<String>,
    /// The iteration that the step is in; 1,7 where iterations nest
    #[arg(long, value_name = "N", requires = "element")]
    ordinal: Option<Ordinals>,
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
        let change = match self.element {
            Some(element) => {
                let step = Step::at(element, self.ordinal.unwrap_or_default().0);
                Repair::SetLocal { step, written, removed, is_exact: false }.into()
            }
            None => Change::Set { written, removed },
        };
        self.store.operate(self.instances.with(change)).await
    }
}
