//! `thresher draw`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use thresher::{Engine, FactKind, InstanceHandle, InstanceId, Paging};
use thresher_diagram::{Diagram, Overlay};

use super::wrong_usage;
use crate::input::Model;
use crate::output;
use crate::store::{self, Existing};

#[derive(Debug, clap::Args)]
pub(crate) struct Draw {
    /// The BPMN file; with --store, by default the one that the instance runs
    #[arg(required_unless_present = "store")]
    file: Option<PathBuf>,
    /// Writes to this file, and not to standard output
    #[arg(short, long, value_name = "FILE.svg")]
    out: Option<PathBuf>,
    /// Shows the state of an instance of this store
    #[arg(long, value_name = "PATH|URL")]
    store: Option<String>,
    /// That instance; by default the store's one unfinished instance
    #[arg(long, value_name = "ID", requires = "store")]
    instance: Option<InstanceId>,
}

impl Draw {
    pub(super) async fn run(self) -> Result<()> {
        let real = |path: &Option<PathBuf>| path.as_ref()?.canonicalize().ok();
        let inputs = [real(&self.file), real(&self.store.as_ref().map(PathBuf::from))];
        if real(&self.out).is_some_and(|out| inputs.contains(&Some(out))) {
            wrong_usage("--out would overwrite what is being drawn");
        }
        let model = self.file.as_deref().map(Model::read).transpose()?;
        let file = model.map(|it| Diagram::read(&it.bytes).context(it.name)).transpose()?;
        let svg = match self.store {
            Some(location) => {
                let draw = async |engine: &_| with_state(engine, self.instance, file).await;
                Existing { location }.read(draw).await?
            }
            None => file.context("there is no file to draw")?.svg(),
        };
        match self.out {
            Some(path) => std::fs::write(&path, svg)
                .with_context(|| format!("cannot write {}", path.display())),
            None => output::print(|out| out.write_all(svg.as_bytes())),
        }
    }
}

async fn with_state(
    engine: &Engine,
    id: Option<InstanceId>,
    file: Option<Diagram>,
) -> Result<String> {
    let instance = store::find(engine, id).await?;
    let summary = instance.summary().await?;
    let definition = engine.definition(summary.definition).await?;
    let whole = match (file, definition.source()) {
        (Some(file), _) => file,
        (None, Some(source)) => Diagram::read(source)?,
        (None, None) => Diagram::of(definition.process()),
    };
    let diagram = whole.for_process(&summary.process).with_context(|| {
        format!(
            "instance {} runs `{}`, which is not in that file",
            summary.id.short(),
            summary.process
        )
    })?;
    Ok(diagram.svg_with(&overlay(&instance).await?))
}

async fn overlay(instance: &InstanceHandle) -> Result<Overlay> {
    let mut overlay = Overlay::new();
    for (element, on_it) in instance.occupancy().await? {
        overlay = overlay.tokens(&*element, on_it.tokens).incidents(&*element, on_it.incidents);
    }
    let running = instance.fan_outs(usize::MAX).await?;
    for (element, counts) in instance.counts().await? {
        let mut latest = running.iter().rev().filter(|it| it.place.instance == instance.id());
        let failed = latest.find(|it| it.place.element == element).map_or(0, |it| it.failed);
        if let Some(total) = counts.total {
            overlay = overlay.progress(element, counts.completed, failed, total);
        }
    }
    let mut next = None;
    loop {
        let page = instance.history(Paging::first(10_000).after(next)).await?;
        for fact in page.items.into_iter().filter(|it| it.instance == instance.id()) {
            if matches!(fact.kind, FactKind::ElementCompleted { .. }) && fact.within.is_none() {
                overlay = overlay.completed(fact.element);
            }
        }
        next = page.next;
        if next.is_none() {
            return Ok(overlay);
        }
    }
}
