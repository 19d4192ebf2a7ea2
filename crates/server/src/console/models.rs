//! What pages need of deployed models: names, drawings and warnings.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use maud::{Markup, PreEscaped, html};
use thresher::import::{self, Diagnostic};
use thresher::model::{Node, Process};
use thresher::{Definition, DefinitionId, Engine, Place};
use thresher_diagram::{Diagram, Overlay};

use super::page::Result;
use super::words::abridged;

/// The most drawings that are kept.
const KEPT: usize = 64;

/// The most characters of a name that are shown.
const NAME: usize = 120;

pub(super) fn process_name(process: &Process) -> String {
    let name = process.declared().name.as_ref().filter(|name| !name.trim().is_empty());
    abridged(name.unwrap_or(process.id()), NAME)
}

pub(super) fn node<'a>(process: &'a Process, element: &str) -> Option<&'a Node> {
    process.get(process.find(element)?)
}

pub(super) fn element_name(process: &Process, element: &str) -> String {
    let name = node(process, element).and_then(Node::name).filter(|name| !name.trim().is_empty());
    abridged(name.map_or(element, |name| name), NAME)
}

/// The names of a place's process and element.
pub(super) async fn names(engine: &Engine, place: &Place) -> Result<(String, String)> {
    let definition = engine.definition(place.definition).await?;
    let process = definition.process();
    Ok((process_name(process), element_name(process, &place.element)))
}

/// What is worked out once from a definition's file.
pub(super) struct Drawing {
    diagram: Diagram,
    pub(super) warnings: Vec<Diagnostic>,
}

impl Drawing {
    fn of(definition: &Definition) -> Self {
        let (process, source) = (definition.process(), definition.source());
        let authored = source.and_then(|file| Diagram::read(file).ok()?.for_process(process.id()));
        let warnings =
            source.map(|file| import::read_with(file, definition.options()).diagnostics().to_vec());
        Self {
            diagram: authored.unwrap_or_else(|| Diagram::of(process)),
            warnings: warnings.unwrap_or_default(),
        }
    }

    pub(super) fn figure(&self, overlay: &Overlay) -> Markup {
        html! {
            section.card.figure {
                label.zoom { input type="checkbox"; "Actual size" }
                // The diagram crate escapes all text.
                .diagram tabindex="0" role="group" aria-label="Diagram" {
                    (PreEscaped(self.diagram.svg_with(overlay)))
                }
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Drawings(Mutex<HashMap<DefinitionId, Arc<Drawing>>>);

impl Drawings {
    pub(super) async fn of(&self, definition: &Definition) -> Result<Arc<Drawing>> {
        let (id, definition) = (definition.id(), definition.clone());
        if let Some(known) = self.lock().get(&id) {
            return Ok(Arc::clone(known));
        }
        let drawing =
            Arc::new(tokio::task::spawn_blocking(move || Drawing::of(&definition)).await?);
        let mut kept = self.lock();
        if kept.len() >= KEPT {
            kept.clear();
        }
        kept.insert(id, Arc::clone(&drawing));
        Ok(drawing)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<DefinitionId, Arc<Drawing>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
