//! Sheets as one SVG document, in presentation attributes only.

mod canvas;
mod glyphs;
mod lines;
mod shapes;
mod state;

use thresher_import::notation::{Kind, Notation};

use self::canvas::{At, Canvas, Escaped, Number, PAPER, Paint};
use crate::geometry::{Area, point, rect};
use crate::overlay::{Overlay, State};
use crate::sheet::{Figure, Label, Line, Sheet};
use crate::text::Text;

const MARGIN: f64 = 20.0;
const BETWEEN_SHEETS: f64 = 44.0;
const FONT: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";

pub(crate) fn document(
    title: &str,
    notation: &Notation,
    sheets: &[&Sheet],
    overlay: &Overlay,
) -> String {
    let mut painter = Painter { notation, overlay, canvas: Canvas::default(), summary: Vec::new() };
    let mut page = Canvas::default();
    for sheet in sheets {
        let mut top = page.extent.map_or(0.0, |extent| extent.bottom() + BETWEEN_SHEETS);
        if sheets.len() > 1 {
            top = heading(&mut page, &sheet.title, top);
        }
        paste(&mut page, painter.sheet(sheet), top);
    }
    if sheets.is_empty() {
        heading(&mut page, "Nothing to draw", 0.0);
    }
    let title = if title.trim().is_empty() { "BPMN diagram" } else { title };
    frame(&page, title, &painter.summary.join("; "))
}

/// Returns the height at which what it heads can start.
fn heading(page: &mut Canvas, title: &str, top: f64) -> f64 {
    let Some(line) = Some(Text::wrap(title, 15.0, 800.0).at_most(1)).filter(|it| it.height() > 0.0)
    else {
        return top;
    };
    let label = Label::left(line, 0.0, top);
    page.label(&label, false);
    label.bounds.bottom() + 12.0
}

fn paste(page: &mut Canvas, drawing: Canvas, top: f64) {
    let Some(extent) = drawing.extent else { return };
    let shift = point(-extent.x.floor(), (top - extent.y).ceil());
    page.cover(extent.moved(shift));
    writeln!(page, "<g transform=\"translate({})\">\n{}</g>", At(shift), drawing.markup);
}

fn frame(page: &Canvas, title: &str, summary: &str) -> String {
    let extent = page.extent.unwrap_or(rect(0.0, 0.0, 0.0, 0.0));
    let (right, bottom) = (extent.right().ceil(), extent.bottom().ceil());
    let view = rect(0.0, 0.0, right, bottom).grown(MARGIN);
    let [x, y, width, height] = [view.x, view.y, view.width, view.height].map(Number);
    let mut svg = Canvas::default();
    write!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" "#);
    write!(svg, r#"viewBox="{x} {y} {width} {height}" width="{width}" height="{height}" "#);
    write!(svg, r#"font-family="{FONT}" text-anchor="middle" fill="{PAPER}" "#);
    write!(svg, r#"stroke="{}" stroke-width="1.5" "#, Paint::PLAIN.ink);
    writeln!(svg, r#"stroke-linecap="round" stroke-linejoin="round">"#);
    writeln!(svg, "<title>{}</title>", Escaped(title));
    if !summary.is_empty() {
        writeln!(svg, "<desc>{}</desc>", Escaped(summary));
    }
    svg.rect(view, 0.0, r#" stroke="none""#);
    writeln!(svg, "\n{}</svg>", page.markup);
    svg.markup
}

/// What is drawn over what, from the back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Pools,
    SubProcesses,
    Nodes,
    Boundaries,
}

struct Painter<'a> {
    notation: &'a Notation,
    overlay: &'a Overlay,
    canvas: Canvas,
    /// What is going on, element by element.
    summary: Vec<String>,
}

impl Painter<'_> {
    fn sheet(&mut self, sheet: &Sheet) -> Canvas {
        let mut figures: Vec<_> = sheet.figures.iter().map(|it| (self.layer(it), it)).collect();
        figures.sort_by_key(|(layer, figure)| (*layer, self.depth_order(*layer, figure)));
        let behind_lines = figures.partition_point(|(layer, _)| *layer < Layer::Nodes);
        figures[..behind_lines].iter().for_each(|(_, figure)| self.figure(figure));
        let (taken, idle): (Vec<_>, Vec<_>) = sheet.lines.iter().partition(|line| {
            self.overlay.of(&self.notation.connections[line.connection].id).completed
        });
        idle.into_iter().chain(taken).for_each(|line| self.line(line));
        figures[behind_lines..].iter().for_each(|(_, figure)| self.figure(figure));
        sheet.figures.iter().for_each(|figure| self.state(figure));
        std::mem::take(&mut self.canvas)
    }

    fn layer(&self, figure: &Figure) -> Layer {
        let shape = &self.notation.shapes[figure.shape];
        match shape.kind {
            Kind::Pool { .. } | Kind::Process | Kind::Lane => Layer::Pools,
            Kind::Activity(_) if figure.expanded => Layer::SubProcesses,
            Kind::Group => Layer::Boundaries,
            _ if shape.host.is_some() => Layer::Boundaries,
            _ => Layer::Nodes,
        }
    }

    /// Of two containers, the larger is behind.
    fn depth_order(&self, layer: Layer, figure: &Figure) -> i64 {
        if layer < Layer::Nodes { -(figure.bounds.width * figure.bounds.height) as i64 } else { 0 }
    }

    fn figure(&mut self, figure: &Figure) {
        let shape = &self.notation.shapes[figure.shape];
        let state = self.overlay.of(&shape.id);
        let paint = state::paint(state);
        if matches!(&shape.kind, Kind::Activity(activity) if activity.repeat.is_some()) {
            // So that the drawing does not jump when progress appears.
            self.canvas.cover(state::card_bounds(figure.bounds, 0.0));
        }
        self.group("data-element", &shape.id, state, |canvas| {
            let words = state.in_words();
            let colon = if words.is_empty() { "" } else { ": " };
            write!(canvas, "<title>{}{colon}{words}</title>", Escaped(shape.name()));
            shapes::draw(canvas, figure, &shape.kind, paint);
        });
    }

    fn line(&mut self, line: &Line) {
        let notation = self.notation;
        let connection = &notation.connections[line.connection];
        let state = self.overlay.of(&connection.id);
        let weight = if state.completed { 2.4 } else { 1.3 };
        self.group("data-element", &connection.id, state, |canvas| {
            write!(canvas, r#"<g stroke-width="{weight}">"#);
            lines::draw(canvas, line, connection, notation, state::paint(state));
            write!(canvas, "</g>");
        });
    }

    fn state(&mut self, figure: &Figure) {
        let shape = &self.notation.shapes[figure.shape];
        let state = self.overlay.of(&shape.id);
        let words = state.in_words();
        if words.is_empty() {
            return;
        }
        self.summary.push(format!("{}: {words}", shape.name()));
        self.group("data-state", &shape.id, state, |canvas| {
            state::draw(canvas, figure.bounds, state);
        });
    }

    /// A group in the colours of its state, whose content is a link if the state has one.
    fn group(&mut self, key: &str, id: &str, state: &State, content: impl FnOnce(&mut Canvas)) {
        let canvas = &mut self.canvas;
        write!(canvas, r#"<g {key}="{}""#, Escaped(id));
        let paint = state::paint(state);
        if paint != Paint::PLAIN {
            write!(canvas, r#" stroke="{}" fill="{}""#, paint.ink, paint.fill);
        }
        write!(canvas, ">");
        let is_badges = key == "data-state";
        let link = state.badge_link.as_ref().filter(|_| is_badges).or(state.link.as_ref());
        if let Some(address) = link {
            // The element is the stop for the keyboard; its badges would be a second one.
            let skip = if is_badges { r#" tabindex="-1""# } else { "" };
            write!(canvas, r#"<a href="{}"{skip}>"#, Escaped(address));
        }
        content(canvas);
        writeln!(canvas, "{}</g>", if link.is_some() { "</a>" } else { "" });
    }
}
