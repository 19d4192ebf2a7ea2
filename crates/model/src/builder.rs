//! A process as it is declared, before it is checked.

use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

use crate::Listener;
use crate::{Activity, BuildError, DataObject, Event, Formula, Gateway, Process};

/// Anything that a token can stand on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    /// An activity.
    Activity(Box<Activity>),
    /// An event.
    Event(Box<Event>),
    /// A gateway.
    Gateway(Box<Gateway>),
}

impl Element {
    /// The element's id.
    pub fn id(&self) -> &Name {
        match self {
            Self::Activity(activity) => &activity.id,
            Self::Event(event) => &event.id,
            Self::Gateway(gateway) => &gateway.id,
        }
    }
}

macro_rules! element_from {
    ($($kind:ident),+) => {$(
        impl From<$kind> for Element {
            fn from(element: $kind) -> Self {
                Self::$kind(Box::new(element))
            }
        }
    )+};
}

element_from!(Activity, Event, Gateway);

/// A sequence flow between two elements of one body.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Flow {
    /// Its id, by which problems name it; without one they name its source.
    pub id: Option<Name>,
    /// The id of the element that it leaves.
    pub source: Name,
    /// The id of the element that it leads to.
    pub target: Name,
    /// It is taken only where this holds.
    pub condition: Option<Formula>,
    /// Whether it is taken only where no condition of its source's other flows holds.
    pub default: bool,
    /// The code that runs at its events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<Listener>,
}

impl Flow {
    /// A flow with no condition.
    pub fn new(source: impl Into<Name>, target: impl Into<Name>) -> Self {
        Self {
            id: None,
            source: source.into(),
            target: target.into(),
            condition: None,
            default: false,
            listeners: Vec::new(),
        }
    }

    /// Sets its condition.
    #[must_use]
    pub fn when(self, condition: impl Into<Formula>) -> Self {
        Self { condition: Some(condition.into()), ..self }
    }

    /// Makes it its source's default flow.
    #[must_use]
    pub fn otherwise(self) -> Self {
        Self { default: true, ..self }
    }
}

/// The elements and flows of a process or a sub-process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Body {
    /// The activities, events and gateways.
    pub elements: Vec<Element>,
    /// Its flows. An element tries those that leave it in this order.
    pub flows: Vec<Flow>,
}

impl Body {
    /// An empty body.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an element, with a flow to it from the one that was added last.
    #[must_use]
    pub fn then(mut self, element: impl Into<Element>) -> Self {
        let element = element.into();
        let link = |last: &Element| Flow::new(last.id().clone(), element.id().clone());
        self.flows.extend(self.elements.last().map(link));
        self.with(element)
    }

    /// Adds an element with no flow to it.
    #[must_use]
    pub fn with(mut self, element: impl Into<Element>) -> Self {
        self.elements.push(element.into());
        self
    }

    /// Adds a flow.
    #[must_use]
    pub fn flow(mut self, flow: Flow) -> Self {
        self.flows.push(flow);
        self
    }
}

/// A process under construction. Its serde form is how a store keeps a built model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ProcessBuilder {
    /// What it is started and called by.
    pub id: Name,
    /// The label in the diagram.
    pub name: Option<Name>,
    /// The text of its `documentation` element.
    pub documentation: Option<Name>,
    /// Its author's name for this version.
    pub version_tag: Option<Name>,
    /// Whether a time or a duration that an expression yields becomes text when it is stored in a
    /// variable, as in Camunda 8.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stores_times_as_text: bool,
    /// Its data objects and properties.
    pub data: Vec<DataObject>,
    /// The names that are data stores: shared by all instances, and kept after they end.
    pub stores: Vec<Name>,
    /// Its elements and flows.
    pub body: Body,
    /// The users who may start it on a server, beside administrators and programs.
    pub starter_users: Vec<Name>,
    /// The groups whose members may, likewise.
    pub starter_groups: Vec<Name>,
    /// The code that runs at its events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<Listener>,
    /// For how many days its author wants an instance kept after its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_time_to_live: Option<u32>,
    /// Whether task lists should not offer to start it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden_from_task_lists: bool,
    /// The variable in which a server puts the name of whoever starts an instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initiator: Option<Name>,
    /// Whether a compensation starts all its handlers together, and that of an iterated activity
    /// once for the whole activity, as in Camunda 8.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compensates_at_once: bool,
    /// Whether a message that it takes also reaches every other such process, and starts no second
    /// instance of it while one with that key runs, as in Camunda 8.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_messages: bool,
    /// The Camunda Forms that its file holds, each as its id and its JSON.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forms: Vec<(Name, Name)>,
}

impl ProcessBuilder {
    /// See [`Body::then`].
    #[must_use]
    pub fn then(self, element: impl Into<Element>) -> Self {
        Self { body: self.body.then(element), ..self }
    }

    /// See [`Body::with`].
    #[must_use]
    pub fn with(self, element: impl Into<Element>) -> Self {
        Self { body: self.body.with(element), ..self }
    }

    /// See [`Body::flow`].
    #[must_use]
    pub fn flow(self, flow: Flow) -> Self {
        Self { body: self.body.flow(flow), ..self }
    }

    /// Adds a data object.
    #[must_use]
    pub fn data(mut self, data: DataObject) -> Self {
        self.data.push(data);
        self
    }

    /// Checks the process and resolves its references.
    ///
    /// # Errors
    /// With every problem found, each naming its element.
    pub fn build(self) -> Result<Process, BuildError> {
        crate::compile::compile(self)
    }
}
