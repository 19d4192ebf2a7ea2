//! QuickJS on a thread of its own, so that the caller can leave one that is stuck in a built-in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};

use rquickjs::context::{EvalOptions, intrinsic};
use rquickjs::{Coerced, Context, Ctx, Function, Runtime, Value};

use super::{MAX_SCRIPT_MEMORY, MAX_SCRIPT_STEPS};

const PRELUDE: &str = include_str!("prelude.js");
const FILE: &str = "model.js";
const THREAD_STACK: usize = 8 << 20;
const SCRIPT_STACK: usize = 1 << 20;

/// QuickJS asks whether to go on after this many calls and jumps.
const STEPS_PER_POLL: u64 = 10_000;

/// It has no promises, since nothing would ever settle them.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
);

/// What a script's thread says. All texts but a failure are JSON.
pub(super) enum Message {
    Question(String),
    Ended(Result<String, String>),
}

/// A script that runs. Dropping it stops the script at its next poll or question.
pub(super) struct Running {
    pub(super) messages: Receiver<Message>,
    pub(super) answers: Sender<String>,
    is_stopped: Arc<AtomicBool>,
}

impl Running {
    pub(super) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Without `is_run`, the script is only compiled.
pub(super) fn start(text: &str, is_run: bool) -> Result<Running, String> {
    let ((outbox, messages), (answers, inbox)) = (channel(), channel());
    let (text, is_stopped) = (text.to_owned(), Arc::new(AtomicBool::new(false)));
    let running = Running { messages, answers, is_stopped: is_stopped.clone() };
    let work = move || {
        let questions = outbox.clone();
        let ask = move |question: String| -> Option<String> {
            questions.send(Message::Question(question)).ok()?;
            inbox.recv().ok()
        };
        let outcome = execute(&text, is_run.then_some(ask), is_stopped);
        outbox.send(Message::Ended(outcome)).ok();
    };
    let thread = std::thread::Builder::new().name("javascript".to_owned()).stack_size(THREAD_STACK);
    thread.spawn(work).map(|_| running).map_err(|cause| format!("no thread could start: {cause}"))
}

fn execute(
    text: &str,
    ask: Option<impl Fn(String) -> Option<String> + 'static>,
    is_stopped: Arc<AtomicBool>,
) -> Result<String, String> {
    let runtime = Runtime::new().map_err(|cause| cause.to_string())?;
    runtime.set_memory_limit(MAX_SCRIPT_MEMORY);
    runtime.set_max_stack_size(SCRIPT_STACK);
    let mut steps = 0;
    runtime.set_interrupt_handler(Some(Box::new(move || {
        steps += STEPS_PER_POLL;
        steps > MAX_SCRIPT_STEPS || is_stopped.load(Ordering::Relaxed)
    })));
    let context = Context::custom::<Intrinsics>(&runtime).map_err(|cause| cause.to_string())?;
    context.with(|ctx| {
        let outcome = match ask {
            Some(ask) => run(&ctx, text, ask),
            // A syntax error comes before the throw, which keeps any of the script from running.
            None => match evaluate(&ctx, &format!("throw 0;{text}")) {
                Err(rquickjs::Error::Exception) => match ctx.catch() {
                    thrown if thrown.is_number() => Ok(String::new()),
                    thrown => Err(ctx.throw(thrown)),
                },
                other => other.map(|_| String::new()),
            },
        };
        outcome.map_err(|error| runtime_error(&ctx, &error))
    })
}

fn run(
    ctx: &Ctx<'_>,
    text: &str,
    ask: impl Fn(String) -> Option<String> + 'static,
) -> rquickjs::Result<String> {
    let set_up: Function = ctx.eval(PRELUDE)?;
    let encode: Function = set_up.call((Function::new(ctx.clone(), ask)?,))?;
    encode.call((evaluate(ctx, text)?,))
}

fn evaluate<'js>(ctx: &Ctx<'js>, text: &str) -> rquickjs::Result<Value<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(FILE.to_owned()));
    ctx.eval_with_options(text, options)
}

/// The cause, with the line of the script where that is known.
fn runtime_error(ctx: &Ctx<'_>, error: &rquickjs::Error) -> String {
    if !error.is_exception() {
        return error.to_string();
    }
    let thrown = ctx.catch();
    let stack = thrown.as_exception().and_then(|it| it.stack()).unwrap_or_default();
    let line =
        stack.split(&format!("{FILE}:")).nth(1).and_then(|it| it.split([':', ')', '\n']).next());
    let text = thrown.get::<Coerced<String>>().map(|it| it.0).ok().filter(|_| !thrown.is_null());
    let cause = match text.as_deref() {
        Some("InternalError: interrupted") => {
            format!("it ran past the limit of {MAX_SCRIPT_STEPS} steps or of its time")
        }
        // Without memory, not even the error can be made.
        Some("InternalError: out of memory") | None => {
            format!("it needs more than the limit of {} MiB of memory", MAX_SCRIPT_MEMORY >> 20)
        }
        Some(text) => text[..text.floor_char_boundary(2000)].to_owned(),
    };
    // An interrupted loop that calls nothing still has the line of the last call.
    let place = if cause.starts_with("it ran past") { "at or after line" } else { "line" };
    line.map_or_else(|| cause.clone(), |line| format!("{place} {line}: {cause}"))
}
