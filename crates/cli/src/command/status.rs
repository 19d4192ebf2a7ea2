//! `thresher status`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use serde::Serializer;
use serde::ser::{Error, SerializeSeq};
use thresher::AuditEntry;
use thresher::ErrorKind;
use thresher::InstanceHandle;
use thresher::{
    Counts, Engine, Fact, FailedAttempts, FanOutProgress, IncidentChoice, InstanceFilter,
    InstanceId, InstanceState, Name, Paging, Summary, Timestamp, TokenId, TokenState,
};

use crate::output;
use crate::paged::{self, PagedVariables};
use crate::report::{IncidentLine, Location};
use crate::store::Existing;

#[derive(Debug, clap::Args)]
pub(crate) struct Status {
    /// The instance; by default the unfinished ones, and then the latest that have ended
    instance: Option<InstanceId>,
    #[command(flatten)]
    store: Existing,
    /// Shows the variables too
    #[arg(long)]
    variables: bool,
    /// Shows what has happened too, as far as it was kept
    #[arg(long)]
    history: bool,
    /// The most instances to show, and the most fan-outs and incidents of each
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    instances: Vec<InstanceStatus>,
    /// Whether the limit has cut any list short.
    more: bool,
}

#[derive(Serialize)]
struct InstanceStatus {
    instance: InstanceId,
    process: Name,
    version: u32,
    state: InstanceState,
    suspended: bool,
    started: Timestamp,
    ended: Option<Timestamp>,
    tokens: Vec<TokenLine>,
    iterations: Vec<FanOutLine>,
    waiting: BTreeMap<Name, u64>,
    incidents: Vec<IncidentLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<PagedVariables>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<PagedHistory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit: Option<Vec<AuditEntry>>,
}

/// An instance's facts, which are read as they are written.
struct PagedHistory(InstanceHandle);

impl PagedHistory {
    fn pages(&self) -> impl Iterator<Item = thresher::Result<Vec<Fact>>> {
        let first = Paging::first(10_000);
        let mut next = Some(first);
        std::iter::from_fn(move || {
            let page = paged::wait_for(self.0.history(next.take()?));
            Some(page.map(|page| {
                next = page.next.map(|cursor| first.after(cursor));
                page.items
            }))
        })
    }
}

impl Serialize for PagedHistory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(None)?;
        for facts in self.pages() {
            facts
                .map_err(S::Error::custom)?
                .iter()
                .try_for_each(|it| sequence.serialize_element(it))?;
        }
        sequence.end()
    }
}

#[derive(Serialize)]
struct TokenLine {
    id: TokenId,
    #[serde(flatten)]
    at: Location,
    state: TokenState,
    #[serde(flatten)]
    attempts: Attempts,
}

#[derive(Serialize)]
struct Attempts {
    failed_attempts: u64,
    last_cause: Option<Name>,
}

impl From<FailedAttempts> for Attempts {
    fn from(FailedAttempts { count, last_cause, .. }: FailedAttempts) -> Self {
        Self { failed_attempts: count, last_cause }
    }
}

#[derive(Serialize)]
struct FanOutLine {
    token: TokenId,
    #[serde(flatten)]
    at: Location,
    #[serde(flatten)]
    counts: Counts,
    queued: u64,
    failed: u64,
    limit: Option<u64>,
    halted: bool,
    #[serde(flatten)]
    attempts: Attempts,
}

impl From<FanOutProgress> for FanOutLine {
    fn from(progress: FanOutProgress) -> Self {
        let FanOutProgress {
            token, place, counts, queued, failed, limit, is_halted: halted, ..
        } = progress;
        let attempts = progress.failed_attempts.into();
        Self { token, at: Location::from(&place), counts, queued, failed, limit, halted, attempts }
    }
}

impl Status {
    pub(super) async fn run(self) -> Result<()> {
        let print = async |engine: &Engine| {
            let listing = self.list(engine).await?;
            output::stream(async |out| self.write(&listing, out)).await?;
            if listing.more && !self.json {
                output::note("There is more; --limit N shows it.");
            }
            Ok(())
        };
        self.store.read(print).await
    }

    fn write(&self, listing: &Listing, out: &mut dyn Write) -> Result<()> {
        if self.json {
            serde_json::to_writer(&mut *out, listing)?;
            writeln!(out)?;
        } else if listing.instances.is_empty() && !listing.more {
            writeln!(out, "no instance")?;
        } else {
            listing.instances.iter().try_for_each(|it| it.write(output::Printable(&mut *out)))?;
        }
        Ok(())
    }

    async fn list(&self, engine: &Engine) -> Result<Listing> {
        let mut more = false;
        let summaries = match self.instance {
            Some(id) => vec![engine.instance(id).summary().await?],
            None => self.truncate(self.latest(engine).await?, &mut more),
        };
        let mut instances = Vec::new();
        for summary in summaries {
            let id = summary.id.short();
            match self.status_of(engine, summary, &mut more).await {
                Err(error) if self.instance.is_none() && is_damage(&error) => {
                    output::warning(format_args!("instance {id} cannot be read: {error}"));
                }
                status => instances.push(status?),
            }
        }
        Ok(Listing { instances, more })
    }

    async fn latest(&self, engine: &Engine) -> Result<Vec<Summary>> {
        let paging = Paging::first(self.limit_plus_one());
        let unfinished = InstanceFilter::default().state(InstanceState::Active);
        let unfinished = engine.instances(&unfinished, paging).await?;
        let any = engine.instances(&InstanceFilter::default(), paging).await?;
        let damaged = unfinished.damaged.iter().chain(&any.damaged).map(ToString::to_string);
        damaged.collect::<BTreeSet<_>>().iter().for_each(output::warning);
        let (mut summaries, mut others) = (unfinished.items, any.items);
        others.retain(|it| it.ended.is_some() && summaries.iter().all(|seen| seen.id != it.id));
        summaries.extend(others);
        Ok(summaries)
    }

    async fn status_of(
        &self,
        engine: &Engine,
        summary: Summary,
        more: &mut bool,
    ) -> Result<InstanceStatus> {
        let Summary { id, process, definition, state, is_suspended, started, ended, .. } = summary;
        let (instance, most) = (engine.instance(id).paged(), self.limit_plus_one());
        let (tokens, fan_outs, waiting, incidents) = match state {
            InstanceState::Active => (
                instance.tokens().await?,
                self.truncate(instance.fan_outs(most).await?, more),
                instance.waiting().await?,
                self.truncate(instance.incidents(IncidentChoice::default(), most).await?, more),
            ),
            _ => Default::default(),
        };
        let tokens = tokens.into_iter();
        Ok(InstanceStatus {
            instance: id.short(),
            process,
            version: engine.definition(definition).await?.version(),
            state,
            suspended: is_suspended,
            started,
            ended,
            tokens: tokens
                .map(|it| TokenLine {
                    id: it.id,
                    at: Location::from(&it.place),
                    state: it.state,
                    attempts: it.failed_attempts.into(),
                })
                .collect(),
            iterations: fan_outs.into_iter().map(Into::into).collect(),
            waiting,
            incidents: incidents.into_iter().map(Into::into).collect(),
            variables: match self.variables {
                true => Some(PagedVariables {
                    engine: engine.clone(),
                    variables: instance.variables().await?,
                }),
                false => None,
            },
            history: self.history.then(|| PagedHistory(instance)),
            audit: match self.history {
                true => Some(
                    self.truncate(engine.audit(Some(id), Paging::first(most)).await?.items, more),
                ),
                false => None,
            },
        })
    }

    fn limit_plus_one(&self) -> usize {
        self.limit.saturating_add(1)
    }

    fn truncate<T>(&self, mut items: Vec<T>, more: &mut bool) -> Vec<T> {
        *more |= items.len() > self.limit;
        items.truncate(self.limit);
        items
    }
}

impl InstanceStatus {
    fn write(&self, mut out: impl Write) -> Result<()> {
        let Self { instance, process, state, started, ended, .. } = self;
        let suspension = if self.suspended { ", and suspended" } else { "" };
        let since = ended.unwrap_or(*started);
        let heading = format!(
            "instance {instance} of {process}: {} since {since:.0}{suspension}",
            state.as_str()
        );

        let row = |what: &str, at: String, detail: String| [what.to_owned(), at, detail];
        let tokens =
            self.tokens.iter().map(|it| row("token", it.at.to_string(), state_name(&it.state)));
        let fan_outs =
            self.iterations.iter().map(|it| row("iterations", it.at.to_string(), it.summary()));
        let attempts = self.tokens.iter().filter_map(|TokenLine { at, attempts, .. }| {
            let (count, cause) = (attempts.failed_attempts, attempts.last_cause.as_ref()?);
            Some(row("attempts", at.to_string(), format!("{count} failed; the latest: {cause}")))
        });
        let waits = self
            .waiting
            .iter()
            .map(|(at, count)| row("waiting", at.to_string(), count.to_string()));
        let incidents =
            self.incidents.iter().map(|it| row("incident", it.at.to_string(), it.message.clone()));
        let rows =
            output::table(tokens.chain(fan_outs).chain(attempts).chain(waits).chain(incidents));

        writeln!(out, "{heading}")?;
        rows.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        for (name, value) in self.variables.iter().flat_map(PagedVariables::iter) {
            write!(out, "  {name} = ")?;
            serde_json::to_writer(&mut out, &value)?;
            writeln!(out)?;
        }
        for facts in self.history.iter().flat_map(PagedHistory::pages) {
            let rows = output::table(facts?.iter().map(|fact| {
                [format!("{:.3}", fact.at), fact.element.to_string(), describe_fact(fact)]
            }));
            rows.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        let changes = output::table(self.audit.iter().flatten().map(super::listings::audit_row));
        Ok(changes.iter().try_for_each(|line| writeln!(out, "  {line}"))?)
    }
}

impl FanOutLine {
    fn summary(&self) -> String {
        let Self { counts: Counts { total, completed, terminated, .. }, queued, failed, .. } = self;
        let total = total.map(|total| format!(" of {total}")).unwrap_or_default();
        let others = [(failed, "failed"), (terminated, "terminated"), (queued, "queued")];
        let others =
            others.iter().filter(|it| *it.0 > 0).map(|(count, word)| format!(", {count} {word}"));
        let limit = self.limit.map(|limit| format!(", at most {limit} at once"));
        format!(
            "{completed}{total} completed{}",
            others
                .chain(limit)
                .chain(self.halted.then(|| ", halted".to_owned()))
                .collect::<String>()
        )
    }
}

fn is_damage(error: &anyhow::Error) -> bool {
    error.downcast_ref::<thresher::Error>().is_some_and(|it| it.kind() == ErrorKind::Unusable)
}

fn as_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// The name that JSON has for it.
fn state_name(state: &TokenState) -> String {
    as_json(state).trim_matches('"').to_owned()
}

/// A fact's type, and then its fields.
fn describe_fact(fact: &Fact) -> String {
    let fields = thresher::data::to_value(&fact.kind).unwrap_or_default();
    let mut fields = fields.as_map().cloned().unwrap_or_default();
    let kind = fields.remove("type").unwrap_or_default();
    let fields = fields.iter().map(|(name, value)| format!(" {name}={}", as_json(value)));
    format!("{kind}{}", fields.collect::<String>())
}
