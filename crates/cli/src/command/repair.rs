//! `migrate`, `move`, `suspend`, `activate`, `fire` and `delete`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use thresher::{Name, Repair, StartPoint, Step, Timestamp};

use super::operation::CatalogOperation;
use super::{Change, Operation, Version, wrong_usage};
use crate::input::{self, Named, Ordinals, Variables};
use crate::store::{Selection, Writable};

#[derive(Debug, clap::Args)]
pub(crate) struct Migrate {
    #[command(flatten)]
    instances: Selection,
    /// Where to [default: the latest version of the instance's process]
    #[arg(long, value_name = "PROCESS[:VERSION]")]
    to: Option<Version>,
    /// An element that has another id there
    #[arg(long, value_name = "OLD=NEW", value_parser = Named::filled)]
    rename: Vec<Named>,
    /// Only says whether it fits, and why not
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    store: Writable,
}

impl Migrate {
    pub(super) async fn run(self) -> Result<()> {
        let mut renamed = BTreeMap::new();
        for Named { name, value } in &self.rename {
            if renamed.insert(Name::from(name), Name::from(value)).is_some() {
                wrong_usage(&format!("--rename names `{name}` twice"));
            }
        }
        let change = Change::Migrate { to: self.to, renamed, is_dry_run: self.dry_run };
        self.store.operate(self.instances.with(change)).await
    }
}

/// How tokens start that do not come from a start event.
#[derive(Debug, clap::Args)]
pub(super) struct Arrival {
    /// Who holds the user task before which a token starts
    #[arg(long, value_name = "ID=USER", value_parser = Named::filled)]
    holder: Vec<Named>,
    /// When a timer rings that such a token sets, as in late=2030-01-31T09:00Z
    #[arg(long, value_name = "ID=TIME", value_parser = due)]
    due: Vec<(String, Timestamp)>,
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse().map_err(|_| "write a time with its offset, such as 2030-01-31T09:00Z")
}

fn due(text: &str) -> Result<(String, Timestamp)> {
    let Named { name, value } = Named::filled(text)?;
    Ok((name, time(&value).map_err(anyhow::Error::msg)?))
}

impl Arrival {
    pub(super) fn before(&self, elements: &[String], ordinals: &[u64]) -> Vec<StartPoint> {
        if let Some(stray) = self.holder.iter().find(|it| !elements.contains(&it.name)) {
            wrong_usage(&format!("--holder names `{}`, where no token starts", stray.name));
        } else if elements.is_empty() && !self.due.is_empty() {
            wrong_usage("--due is for a token that starts before an element");
        }
        let point = |element: &String| StartPoint {
            ordinals: ordinals.to_vec(),
            holder: self
                .holder
                .iter()
                .rfind(|it| it.name == *element)
                .map(|it| Name::from(&it.value)),
            due: self.due.iter().map(|(timer, due)| (Name::from(timer), *due)).collect(),
            ..StartPoint::before(element)
        };
        elements.iter().map(point).collect()
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Move {
    #[command(flatten)]
    instances: Selection,
    /// Cancels what is open at this element
    #[arg(long, value_name = "ID", required_unless_present = "to")]
    from: Vec<String>,
    /// Starts a token before this element
    #[arg(long, value_name = "ID")]
    to: Vec<String>,
    /// The iteration in which that happens; 1,7 where iterations nest
    #[arg(long, value_name = "N")]
    ordinal: Option<Ordinals>,
    #[command(flatten)]
    arrival: Arrival,
    #[command(flatten)]
    store: Writable,
    #[command(flatten)]
    variables: Variables,
}

impl Move {
    pub(super) async fn run(self) -> Result<()> {
        let ordinals = self.ordinal.unwrap_or_default().0;
        let cancel: Vec<_> = self.from.iter().map(|it| Step::at(it, ordinals.clone())).collect();
        let start = self.arrival.before(&self.to, if cancel.is_empty() { &ordinals } else { &[] });
        let repair = Repair::Move {
            cancel,
            start,
            variables: self.variables.read()?,
            skips_listeners: false,
        };
        self.store.operate(self.instances.with(repair.into())).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Suspension {
    #[command(flatten)]
    instances: Selection,
    /// Acts on the starting of this process, in one version or in all, and not on instances
    #[arg(long, value_name = "PROCESS[:VERSION]", conflicts_with_all = ["instance", "all"])]
    process: Option<Version>,
    #[command(flatten)]
    store: Writable,
}

impl Suspension {
    pub(super) async fn run(self, is_suspended: bool) -> Result<()> {
        let repair = if is_suspended { Repair::Suspend } else { Repair::Activate };
        self.store
            .operate(match self.process {
                Some(version) => {
                    Operation::OnCatalog(CatalogOperation::SetSuspended(version, is_suspended))
                }
                None => self.instances.with(repair.into()),
            })
            .await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Fire {
    #[command(flatten)]
    instances: Selection,
    /// The timer event
    #[arg(long, value_name = "ID")]
    element: String,
    /// The iteration that it is in; 1,7 where iterations nest
    #[arg(long, value_name = "N")]
    ordinal: Option<Ordinals>,
    /// Has it ring at this time, and not now
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
    /// Has it ring this long from now, as in 2h
    #[arg(long = "in", value_name = "DURATION", value_parser = input::duration, conflicts_with = "at")]
    delay: Option<Duration>,
    #[command(flatten)]
    store: Writable,
}

impl Fire {
    pub(super) async fn run(self) -> Result<()> {
        let delayed = self.delay.map(|delay| Timestamp::now().checked_add(delay)).transpose()?;
        let step = Step::at(self.element, self.ordinal.unwrap_or_default().0);
        let repair = Repair::SetTimer { step, due: self.at.or(delayed) };
        self.store.operate(self.instances.with(repair.into())).await
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_arg("instance", |it| it.help("The instance, which has ended or is damaged")))]
#[command(mut_arg("all", |it| it.help("Deletes every ended instance of this process, as a batch")))]
pub(crate) struct Delete {
    #[command(flatten)]
    instances: Selection,
    /// Deletes this deployment, which must have no running instance
    #[arg(long, value_name = "N", conflicts_with_all = ["instance", "all"])]
    deployment: Option<u64>,
    /// Cancels and deletes its instances too
    #[arg(long, requires = "deployment")]
    with_instances: bool,
    #[command(flatten)]
    store: Writable,
}

impl Delete {
    pub(super) async fn run(self) -> Result<()> {
        let Self { instances, deployment, with_instances, store } = self;
        store
            .operate(match deployment {
                Some(deployment) => {
                    Operation::OnCatalog(CatalogOperation::Delete { deployment, with_instances })
                }
                None if instances.is_given() => instances.with(Change::Delete),
                None => wrong_usage("name an instance, or give --all or --deployment"),
            })
            .await
    }
}
