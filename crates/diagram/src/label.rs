//! Where labels go.

use thresher_import::notation::{Activity, Kind};

use crate::geometry::{Area, Point, Rect, around, distance, point, rect};
use crate::sheet::{Alignment, Figure, Label};
use crate::text::{BESIDE, Text};

/// The width at which a label wraps where nothing else says.
pub(crate) const WIDTH: f64 = 90.0;
/// A label that a file puts further than this from its owner is in other coordinates.
const NEAR: f64 = 120.0;
const ICON: f64 = 21.0;
const MARKERS: f64 = 19.0;

/// The label of a figure. `hint` is where the file has it.
pub(crate) fn of_figure(
    figure: &Figure,
    kind: &Kind,
    name: &str,
    hint: Option<Rect>,
) -> Option<Label> {
    let bounds = figure.bounds;
    let label = match kind {
        Kind::Activity(_) if figure.expanded => {
            let text = Text::wrap(name, crate::text::INSIDE, bounds.width - 20.0).at_most(1);
            Label::left(text, bounds.x + 10.0, bounds.y + 6.0)
        }
        Kind::Activity(activity) => within(free_area(bounds, activity), bounds, name)
            .unwrap_or_else(|| in_box(bounds, name)),
        Kind::Pool { .. } | Kind::Process if !figure.expanded && bounds.width >= bounds.height => {
            in_box(bounds, name)
        }
        Kind::Pool { .. } | Kind::Process | Kind::Lane => in_header(figure, name),
        Kind::Annotation => {
            let text = Text::wrap(name, BESIDE, (bounds.width - 6.0).max(WIDTH));
            let top = bounds.centre().y - text.height() / 2.0;
            Label::left(text, bounds.x + 6.0, top)
        }
        Kind::Group => hinted(name, hint, bounds).or_else(|| {
            Some(Label::centred(
                Text::beside(name, bounds.width)?,
                bounds.centre().x,
                bounds.y + 5.0,
            ))
        })?,
        Kind::Event(_) | Kind::Gateway(_) | Kind::Data { .. } | Kind::Store => {
            let clear = hint.filter(|hint| !around(hint.centre(), 1.0, 1.0).meets(bounds));
            hinted(name, clear, bounds).or_else(|| {
                let text = Text::beside(name, WIDTH)?;
                Some(Label::centred(text, bounds.centre().x, bounds.bottom() + 4.0))
            })?
        }
    };
    (!label.text.lines.is_empty()).then_some(label)
}

/// The label of a line: where the file has it, or beside the line's longest stretch.
pub(crate) fn of_line(points: &[Point], name: &str, hint: Option<Rect>) -> Option<Label> {
    let extent = points.iter().map(|p| rect(p.x, p.y, 0.0, 0.0)).reduce(|a, b| a.union(b))?;
    hinted(name, hint, extent).or_else(|| {
        let text = Text::beside(name, WIDTH)?;
        let length = |pair: &[Point]| distance(pair[0], pair[1]);
        let longest = points.windows(2).max_by(|a, b| length(a).total_cmp(&length(b)))?;
        let (from, to) = (longest[0], longest[1]);
        let middle = point(from.x.midpoint(to.x), from.y.midpoint(to.y));
        let height = text.height();
        Some(if (from.x - to.x).abs() > (from.y - to.y).abs() {
            Label::centred(text, middle.x, middle.y - height - 3.0)
        } else {
            Label::left(text, middle.x + 6.0, middle.y - height / 2.0)
        })
    })
}

fn hinted(name: &str, hint: Option<Rect>, owner: Rect) -> Option<Label> {
    let hint = hint.filter(|hint| hint.meets(owner.grown(NEAR)))?;
    // The box was measured in another font, so it gets some slack.
    let mut text = Text::beside(name, hint.width + 4.0)?;
    if text.height() > hint.height + 4.0 {
        text = Text::beside(name, (hint.width * 1.15).max(WIDTH))?;
    }
    let top = hint.y + (hint.height - text.height()).max(0.0) / 2.0;
    Some(Label::centred(text, hint.centre().x, top))
}

/// The part of an activity's box that its icon and its markers leave free.
pub(crate) fn free_area(bounds: Rect, activity: &Activity) -> Rect {
    let marked = activity.repeat.is_some() || activity.for_compensation || activity.kind.has_body();
    let top = if activity.task.is_some() { ICON } else { 3.0 };
    let bottom = if marked { MARKERS } else { 3.0 };
    rect(bounds.x + 4.0, bounds.y + top, bounds.width - 8.0, bounds.height - top - bottom)
}

/// A label for an activity that stays clear of the boundary events on its lower edge, if there is
/// room for that.
pub(crate) fn above(events: Rect, bounds: Rect, activity: &Activity, name: &str) -> Option<Label> {
    let free = free_area(bounds, activity);
    within(Rect { height: free.height.min(events.y - free.y), ..free }, bounds, name)
}

/// As near the middle of `bounds` as `free` allows; `None` unless all of it fits there.
fn within(free: Rect, bounds: Rect, name: &str) -> Option<Label> {
    let text = Text::fit(name, free.width, free.height);
    let centred = bounds.centre().y - text.height() / 2.0;
    let top = centred.max(free.y).min(free.bottom() - text.height());
    (text.whole && text.height() <= free.height)
        .then(|| Label::centred(text, bounds.centre().x, top))
}

fn in_box(bounds: Rect, name: &str) -> Label {
    let text = Text::fit(name, bounds.width - 6.0, bounds.height - 4.0);
    let top = bounds.centre().y - text.height() / 2.0;
    Label::centred(text, bounds.centre().x, top)
}

/// The strip at the start of a pool or a lane.
pub(crate) fn header(figure: &Figure) -> Rect {
    let bounds = figure.bounds;
    if figure.horizontal {
        Rect { width: figure.header.min(bounds.width), ..bounds }
    } else {
        Rect { height: figure.header.min(bounds.height), ..bounds }
    }
}

fn in_header(figure: &Figure, name: &str) -> Label {
    let strip = header(figure);
    if !figure.horizontal {
        return in_box(strip, name);
    }
    let text = Text::fit(name, strip.height - 6.0, strip.width);
    let bounds = around(strip.centre(), text.height(), text.width());
    Label { text, bounds, alignment: Alignment::Upright }
}
