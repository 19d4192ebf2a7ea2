//! The fixed processes around a random model. They keep each note that reaches them.

use thresher::model::{
    Activity, DataObject, Event, Flow, Formula, Message, Process, ProcessBuilder, Timer, Trigger,
};
use thresher::{Map, Value};

use crate::model::{BROADCAST, DATA_STORE, NOTE, REQUEST};

/// A message from outside, with the name of a [`KEYED_COLLECTOR`] for its key.
pub(super) const KEYED_MESSAGE: &str = "parcel";

/// Takes notes, and rests after each, so that the next ones are buffered.
pub(super) const MESSAGE_COLLECTOR: &str = "scribe";
/// The same for keyed messages.
pub(super) const KEYED_COLLECTOR: &str = "keeper";
/// Hears every broadcast.
pub(super) const SIGNAL_COLLECTOR: &str = "audience";
/// Started by a broadcast.
pub(super) const SIGNAL_STARTED: &str = "fan";
/// Started by a request, which it answers.
pub(super) const RESPONDER: &str = "clerk";
/// Reads the data store into `seen`.
pub(super) const READER: &str = "reader";
/// Started once, by a timer.
pub(super) const ALARM: &str = "alarm";

/// Those that never end by themselves.
pub(super) const ENDLESS: [&str; 3] = [MESSAGE_COLLECTOR, KEYED_COLLECTOR, SIGNAL_COLLECTOR];

pub(super) fn processes() -> [ProcessBuilder; 6] {
    let mut reply = Message::named("reply").key("key");
    reply.name = Formula::from("reply");
    let responder = Process::builder(RESPONDER)
        .then(Event::start("asked").with(Trigger::Message(Message::named(REQUEST))))
        .then(Activity::service("think"))
        .then(Activity::send("answer", reply));
    let signal_collector = with_notes(SIGNAL_COLLECTOR)
        .then(Event::start("enter"))
        .then(Activity::receive("sit", Message::named("curtain")))
        .with(Event::boundary("hear", "sit", Trigger::signal(BROADCAST)).non_interrupting())
        .with(keep())
        .flow(Flow::new("hear", "keep"));
    let signal_started = Process::builder(SIGNAL_STARTED)
        .then(Event::start("cheered").with(Trigger::signal(BROADCAST)));
    let mut reader = Process::builder(READER).then(Activity::script("read", "seen", DATA_STORE));
    reader.stores.push(DATA_STORE.into());
    [
        collector(MESSAGE_COLLECTOR, Message::named(NOTE)),
        collector(KEYED_COLLECTOR, Message::named(KEYED_MESSAGE).key("who")),
        signal_collector,
        signal_started.then(Event::end("cheer")),
        responder,
        reader,
    ]
}

pub(super) fn alarm(after: &str) -> ProcessBuilder {
    let start = Event::start("ring").with(Trigger::Timer(Timer::after(after)));
    Process::builder(ALARM).then(start).then(Event::end("rung"))
}

pub(super) fn note(text: &str) -> Map {
    Map::from_iter([("note", text)])
}

fn with_notes(id: &str) -> ProcessBuilder {
    let mut notes = DataObject::new("notes");
    notes.initial = Some(Vec::<Value>::new().into());
    Process::builder(id).data(notes)
}

fn keep() -> Activity {
    Activity::script("keep", "notes", "append(notes, note)")
}

fn collector(id: &str, message: Message) -> ProcessBuilder {
    with_notes(id)
        .then(Event::start("begin"))
        .then(Event::catch("take", Trigger::Message(message)))
        .then(keep())
        .then(Activity::service("pause"))
        .flow(Flow::new("pause", "take"))
}
