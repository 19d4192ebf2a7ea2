use serde::{Deserialize, Serialize};
use thresher_data_plane::Name;

use crate::Listener;
use crate::{
    Body, Call, DataObject, Formula, Io, Job, Loop, Mapping, Marker, Message, MultiInstance,
    Script, SubProcess, SubProcessKind, UserTask, Work,
};

/// A task, a sub-process or a call activity: the only elements that can carry a [`Marker`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Activity {
    /// Unique in its process.
    pub id: Name,
    /// The label in the diagram.
    pub name: Option<Name>,
    /// The text of its `documentation` element.
    pub documentation: Option<Name>,
    /// The BPMN element that it was written as, where its work does not tell: `manualTask`.
    pub tag: Option<Name>,
    /// The global task that it calls. A handler can be registered under this id too.
    pub global_task: Option<Name>,
    /// What it does.
    pub work: Work,
    /// Its local variables, and its input and output mappings.
    pub io: Io,
    /// How it repeats. A second marker is refused when the process is built.
    pub markers: Vec<Marker>,
    /// How many tokens it needs to start.
    pub start_quantity: u32,
    /// How many tokens it puts on each flow that it takes.
    pub completion_quantity: u32,
    /// Whether it only runs as a compensation handler.
    pub for_compensation: bool,
    /// The id of the activity that undoes it.
    pub compensated_by: Option<Name>,
    /// The code that runs at its events.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listeners: Vec<Listener>,
    /// Where this holds on entry, it completes without doing its work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip: Option<Formula>,
}

impl Activity {
    /// An activity that does this work.
    pub fn new(id: impl Into<Name>, work: Work) -> Self {
        Self {
            id: id.into(),
            name: None,
            documentation: None,
            tag: None,
            global_task: None,
            work,
            io: Io::default(),
            markers: Vec::new(),
            start_quantity: 1,
            completion_quantity: 1,
            for_compensation: false,
            compensated_by: None,
            listeners: Vec::new(),
            skip: None,
        }
    }

    /// A task that passes through.
    pub fn task(id: impl Into<Name>) -> Self {
        Self::new(id, Work::Pass)
    }

    /// A job whose topic is its id.
    pub fn service(id: impl Into<Name>) -> Self {
        Self::job(id, Job::default())
    }

    /// A job.
    pub fn job(id: impl Into<Name>, job: Job) -> Self {
        Self::new(id, Work::Job(job))
    }

    /// A task that sets `result` to the value of an expression.
    pub fn script(id: impl Into<Name>, result: impl Into<Name>, value: impl Into<Formula>) -> Self {
        Self::new(id, Work::Script(Script::new(value, Some(result.into()))))
    }

    /// A task for a person.
    pub fn user(id: impl Into<Name>, task: UserTask) -> Self {
        Self::new(id, Work::User(task))
    }

    /// A task that publishes a message.
    pub fn send(id: impl Into<Name>, message: Message) -> Self {
        Self::new(id, Work::Send(message))
    }

    /// A task that waits for a message.
    pub fn receive(id: impl Into<Name>, message: Message) -> Self {
        Self::new(id, Work::Receive { message: Some(message), instantiate: false })
    }

    /// A call of another process.
    pub fn call(id: impl Into<Name>, call: Call) -> Self {
        Self::new(id, Work::Call(call))
    }

    /// An embedded sub-process.
    pub fn sub_process(id: impl Into<Name>, body: Body) -> Self {
        Self::container(id, SubProcessKind::Embedded, body)
    }

    /// A sub-process of any kind.
    pub fn container(id: impl Into<Name>, kind: SubProcessKind, body: Body) -> Self {
        Self::new(id, Work::SubProcess(SubProcess::new(kind, body)))
    }

    /// Sets its label.
    #[must_use]
    pub fn named(self, name: impl Into<Name>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Runs it once for each item.
    #[must_use]
    pub fn multi_instance(mut self, marker: MultiInstance) -> Self {
        self.markers.push(Marker::MultiInstance(marker));
        self
    }

    /// Repeats it while a condition holds.
    #[must_use]
    pub fn standard_loop(mut self, marker: Loop) -> Self {
        self.markers.push(Marker::Loop(marker));
        self
    }

    /// Gives its frame a name of its own.
    #[must_use]
    pub fn data(mut self, data: DataObject) -> Self {
        self.io.data.push(data);
        self
    }

    /// Sets a variable in its frame on entry.
    #[must_use]
    pub fn input(mut self, name: impl Into<Name>, value: impl Into<Formula>) -> Self {
        self.io.inputs.push(Mapping::new(name, value));
        self
    }

    /// Sets a variable outside its frame on completion.
    #[must_use]
    pub fn output(mut self, name: impl Into<Name>, value: impl Into<Formula>) -> Self {
        self.io.outputs.push(Mapping::new(name, value));
        self
    }

    /// Names the activity beside it that undoes it.
    #[must_use]
    pub fn compensated_by(self, handler: impl Into<Name>) -> Self {
        Self { compensated_by: Some(handler.into()), ..self }
    }

    /// Its marker, if it has one.
    #[inline]
    pub fn marker(&self) -> Option<&Marker> {
        self.markers.first()
    }

    /// The kind of sub-process, if it is one.
    #[inline]
    pub fn sub_process_kind(&self) -> Option<&SubProcessKind> {
        if let Work::SubProcess(inner) = &self.work { Some(&inner.kind) } else { None }
    }

    pub(crate) fn bpmn_tag(&self) -> &str {
        self.tag.as_deref().unwrap_or(match &self.work {
            Work::Pass => "task",
            Work::Script(_) => "scriptTask",
            Work::Job(_) => "serviceTask",
            Work::Send(_) => "sendTask",
            Work::Receive { .. } => "receiveTask",
            Work::User(_) => "userTask",
            Work::Call(_) => "callActivity",
            Work::SubProcess(inner) => match inner.kind {
                SubProcessKind::Embedded | SubProcessKind::Event => "subProcess",
                SubProcessKind::Transaction => "transaction",
                SubProcessKind::AdHoc(_) => "adHocSubProcess",
            },
        })
    }
}
