use std::ops::Range;
use std::str::FromStr;

use thresher_data_plane::Name;
use thresher_model::Formula;
use thresher_xml::quote;

use super::{About, Place};
use crate::Effect;

/// An attribute's value or an element's text: trimmed, and never empty.
#[derive(Clone, Copy)]
pub(crate) struct Text<'x> {
    pub(crate) value: &'x str,
    /// The name of the attribute or element.
    pub(crate) part: &'x str,
    /// The language that its element declares.
    pub(super) language: Option<&'x str>,
    span: &'x Range<usize>,
    /// Where it begins in the text that it is a piece of.
    pub(super) shift: usize,
    about: About<'x>,
}

impl<'x> Place<'x> for Text<'x> {
    fn about(&self) -> About<'x> {
        self.about
    }

    fn span(&self) -> Range<usize> {
        self.span.clone()
    }
}

impl<'x> Text<'x> {
    pub(super) fn new(
        value: &'x str,
        part: &'x str,
        span: &'x Range<usize>,
        language: Option<&'x str>,
        about: About<'x>,
    ) -> Self {
        Self { value, part, language, span, shift: 0, about }
    }

    pub(crate) fn to_name(self) -> Name {
        self.value.into()
    }

    /// A piece of it, in the same place.
    pub(crate) fn piece(self, value: &'x str) -> Option<Self> {
        let shift = self.shift + value.as_ptr().addr().saturating_sub(self.value.as_ptr().addr());
        Some(Self { value: value.trim(), shift, ..self }).filter(|piece| !piece.value.is_empty())
    }

    /// How a message names it: ``the loopMaximum `2.5` ``.
    pub(crate) fn shown(self) -> String {
        format!("the {} {}", self.part, quote(self.value))
    }

    pub(crate) fn flag(self) -> Option<bool> {
        self.one_of(&[("true", true), ("false", false), ("1", true), ("0", false)])
    }

    pub(crate) fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(self.value));
        chosen.map(|(_, meaning)| *meaning).or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let help = format!("Write one of: {}.", words.join(", "));
            self.error("bad-value", format!("has {}, which is unknown", self.shown()), &help);
            None
        })
    }

    /// `wanted` says what it should be: "an integer".
    pub(crate) fn parsed<T: FromStr>(self, wanted: &str) -> Option<T> {
        self.value.parse().ok().or_else(|| {
            let fault = format!("has {}, which is not {wanted}", self.shown());
            self.error("bad-value", fault, &format!("Write {wanted}, or leave it out."));
            None
        })
    }

    /// A vendor's setting that is kept only where it is a plain number.
    pub(crate) fn fixed<T: FromStr>(self) -> Option<T> {
        self.value.trim_start_matches(['=', ' ']).parse().ok().or_else(|| {
            if !self.is_marked() {
                self.ignore(Effect::Differs, "Write a whole number; the default applies.");
            }
            None
        })
    }

    /// The same setting, where it is an expression.
    pub(crate) fn computed(self) -> Option<Formula> {
        let is_number = self.value.trim_start_matches(['=', ' ']).parse::<i64>().is_ok();
        self.recent().filter(|it| it.is_marked() && !is_number).map(Self::template)
    }

    pub(crate) fn ignore(self, effect: Effect, help: &str) {
        self.warn(effect, "ignored", format!("has {}, which is ignored", self.shown()), help);
    }
}
