//! Writing SVG. Users' text reaches the output only through [`Escaped`].

use std::fmt::{self, Display, Write};

use crate::geometry::{Area, Point, Rect};
use crate::sheet::{Alignment, Label};
use crate::text::measure;

pub(super) const PAPER: &str = "#fff";
pub(super) const TEXT: &str = "#1e293b";

/// The colours of an outline and of what it encloses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Paint {
    pub(super) ink: &'static str,
    pub(super) fill: &'static str,
}

impl Paint {
    pub(super) const PLAIN: Self = Self { ink: "#475569", fill: PAPER };
    pub(super) const FRAME: Self = Self { ink: "#8593a8", fill: "#f1f5f9" };
    pub(super) const LIVE: Self = Self { ink: "#1d4ed8", fill: "#eff6ff" };
    pub(super) const FAILED: Self = Self { ink: "#b91c1c", fill: "#fef2f2" };
    pub(super) const DONE: Self = Self { ink: "#15803d", fill: "#f0fdf4" };
}

/// Markup, and the area that it covers.
#[derive(Default)]
pub(super) struct Canvas {
    pub(super) markup: String,
    pub(super) extent: Option<Rect>,
}

impl Canvas {
    /// Lets `write!` be used without a result to check: a `String` takes everything.
    pub(super) fn write_fmt(&mut self, markup: fmt::Arguments) {
        let _ = self.markup.write_fmt(markup);
    }

    pub(super) fn cover(&mut self, area: Rect) {
        self.extent = Some(self.extent.map_or(area, |extent| extent.union(area)));
    }

    pub(super) fn rect(&mut self, bounds: Rect, radius: f64, attributes: impl Display) {
        self.cover(bounds);
        let [x, y, width, height] = [bounds.x, bounds.y, bounds.width, bounds.height].map(Number);
        write!(self, r#"<rect x="{x}" y="{y}" width="{width}" height="{height}""#);
        if radius > 0.0 {
            write!(self, r#" rx="{}""#, Number(radius));
        }
        write!(self, "{attributes}/>");
    }

    pub(super) fn circle(&mut self, centre: Point, radius: f64, attributes: impl Display) {
        let [x, y, radius] = [centre.x, centre.y, radius.max(0.0)].map(Number);
        write!(self, r#"<circle cx="{x}" cy="{y}" r="{radius}"{attributes}/>"#);
    }

    pub(super) fn path(&mut self, data: impl Display, attributes: impl Display) {
        write!(self, r#"<path d="{data}"{attributes}/>"#);
    }

    /// A label. With a halo, it stays readable where a line runs under it.
    pub(super) fn label(&mut self, label: &Label, halo: bool) {
        self.cover(label.bounds);
        let (text, centre) = (&label.text, label.bounds.centre());
        write!(self, r#"<text font-size="{}" fill="{TEXT}""#, text.size);
        if halo {
            write!(self, r#" stroke="{PAPER}" stroke-width="4" paint-order="stroke""#);
        } else {
            write!(self, r#" stroke="none""#);
        }
        let x = Number(if label.alignment == Alignment::Left { label.bounds.x } else { centre.x });
        match label.alignment {
            Alignment::Centred => write!(self, ">"),
            Alignment::Left => write!(self, r#" text-anchor="start">"#),
            Alignment::Upright => write!(self, r#" transform="rotate(-90 {})">"#, At(centre)),
        }
        let first_baseline = centre.y - text.height() / 2.0 + text.size * 0.85 + 1.0;
        for (row, line) in text.lines.iter().enumerate() {
            let y = Number(first_baseline + row as f64 * text.line_height());
            let fitted = Fitted(line, text.size);
            write!(self, r#"<tspan x="{x}" y="{y}"{fitted}>{}</tspan>"#, Escaped(line));
        }
        write!(self, "</text>");
    }
}

/// A coordinate, to a tenth of a pixel.
#[derive(Clone, Copy)]
pub(super) struct Number(pub(super) f64);

impl Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let tenths = (self.0 * 10.0).round() as i64;
        let sign = if tenths < 0 { "-" } else { "" };
        match (tenths.unsigned_abs() / 10, tenths.unsigned_abs() % 10) {
            (whole, 0) => write!(out, "{sign}{whole}"),
            (whole, tenth) => write!(out, "{sign}{whole}.{tenth}"),
        }
    }
}

/// A point in path data or in a transform.
pub(super) struct At(pub(super) Point);

impl Display for At {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", Number(self.0.x), Number(self.0.y))
    }
}

/// The attributes that narrow a wider font to the room that was planned for a line of this size.
/// Only for ASCII is that known exactly.
pub(super) struct Fitted<'a>(pub(super) &'a str, pub(super) f64);

impl Display for Fitted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.0.is_ascii() {
            return Ok(());
        }
        let length = Number(measure(self.0, self.1));
        write!(out, r#" textLength="{length}" lengthAdjust="spacingAndGlyphs""#)
    }
}

/// Text as the content of an element or of a quoted attribute. XML cannot hold most control
/// characters at all, so they become their visible pictures.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            '\t' | '\n' | '\r' => write!(out, "&#{};", u32::from(letter)),
            '\0'..' ' => out.write_char(char::from_u32(0x2400 + u32::from(letter)).unwrap_or('?')),
            '\u{7f}' => out.write_char('\u{2421}'),
            '\u{80}'..='\u{9f}' | '\u{202d}' | '\u{202e}' | '\u{fffe}' | '\u{ffff}' => {
                out.write_char(char::REPLACEMENT_CHARACTER)
            }
            _ => out.write_char(letter),
        })
    }
}
