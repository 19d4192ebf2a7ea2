//! The state of an instance, as it is laid over a diagram.

use std::collections::BTreeMap;

/// What to show on a diagram's elements, by their ids. Ids that the diagram lacks are ignored.
///
/// ```
/// let overlay = thresher_diagram::Overlay::new()
///     .completed("start")
///     .tokens("charge", 1)
///     .incidents("charge", 12)
///     .progress("charge", 8_412, 12, 10_000)
///     .link("charge", "/instances/7/fan-outs/charge");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    states: BTreeMap<String, State>,
}

impl Overlay {
    /// An overlay that shows nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many tokens are on an element.
    #[must_use]
    pub fn tokens(self, element: impl Into<String>, count: u64) -> Self {
        self.set(element, |state| state.tokens = count)
    }

    /// Sets how many open incidents an element has.
    #[must_use]
    pub fn incidents(self, element: impl Into<String>, count: u64) -> Self {
        self.set(element, |state| state.incidents = count)
    }

    /// Marks an element as completed, or a sequence flow as taken.
    #[must_use]
    pub fn completed(self, element: impl Into<String>) -> Self {
        self.set(element, |state| state.completed = true)
    }

    /// Shows how far a fan-out is: of `total` iterations, so many have completed, and so many
    /// others have failed.
    #[must_use]
    pub fn progress(
        self,
        element: impl Into<String>,
        completed: u64,
        failed: u64,
        total: u64,
    ) -> Self {
        self.set(element, |state| state.progress = Some(Progress { completed, failed, total }))
    }

    /// Makes an element a link. An address with a scheme other than `http` or `https` is left
    /// out, since it could run code.
    #[must_use]
    pub fn link(self, element: impl Into<String>, address: impl Into<String>) -> Self {
        let address = Some(address.into()).filter(|address| is_web_address(address));
        self.set(element, |state| state.link = address)
    }

    /// Has the badges of an element lead somewhere else than its [link](Self::link) does.
    #[must_use]
    pub fn badge_link(self, element: impl Into<String>, address: impl Into<String>) -> Self {
        let address = Some(address.into()).filter(|address| is_web_address(address));
        self.set(element, |state| state.badge_link = address)
    }

    fn set(mut self, element: impl Into<String>, change: impl FnOnce(&mut State)) -> Self {
        change(self.states.entry(element.into()).or_default());
        self
    }

    pub(crate) fn of(&self, element: &str) -> &State {
        static IDLE: State = State {
            tokens: 0,
            incidents: 0,
            completed: false,
            progress: None,
            link: None,
            badge_link: None,
        };
        self.states.get(element).unwrap_or(&IDLE)
    }
}

fn is_web_address(address: &str) -> bool {
    let before_path = address.split(['/', '?', '#']).next().unwrap_or_default();
    before_path.split_once(':').is_none_or(|(scheme, _)| {
        scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
    })
}

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) tokens: u64,
    pub(crate) incidents: u64,
    pub(crate) completed: bool,
    pub(crate) progress: Option<Progress>,
    pub(crate) link: Option<String>,
    pub(crate) badge_link: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub(crate) completed: u64,
    pub(crate) failed: u64,
    pub(crate) total: u64,
}

impl State {
    /// The state in words, for those who do not see the drawing; empty if there is none.
    pub(crate) fn in_words(&self) -> String {
        let counted = |count: u64, noun: &str| {
            let plural = if count == 1 { "" } else { "s" };
            (count > 0).then(|| format!("{} {noun}{plural}", grouped(count)))
        };
        let phrases = [
            counted(self.tokens, "token"),
            counted(self.incidents, "incident"),
            self.progress.map(|progress| format!("{} done", progress.fraction())),
            self.progress.and_then(Progress::failures),
            self.completed.then(|| "completed".to_owned()),
        ];
        phrases.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Progress {
    pub(crate) fn fraction(self) -> String {
        format!("{} / {}", grouped(self.completed), grouped(self.total))
    }

    pub(crate) fn failures(self) -> Option<String> {
        (self.failed > 0).then(|| format!("{} failed", grouped(self.failed)))
    }
}

/// A number with commas between its thousands.
pub(crate) fn grouped(number: u64) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        let shown = [0, 999, 1_000, 84_120, 100_000, 1_000_000].map(grouped);
        assert_eq!(shown, ["0", "999", "1,000", "84,120", "100,000", "1,000,000"]);
    }
}
