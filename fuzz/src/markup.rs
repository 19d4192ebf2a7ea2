//! Mutations that leave XML well-formed, which random bytes nearly never do.

use std::ops::Range;

use thresher_conformance::Rng;

type Span = Range<usize>;

/// The parts of a document that can stand in for each other.
#[derive(Default)]
struct Parts {
    elements: Vec<Span>,
    /// An element's name in its start tag, and in its end tag if it has one.
    names: Vec<(Span, Option<Span>)>,
    /// With the space before them.
    attributes: Vec<Span>,
    /// Values of attributes, and text.
    values: Vec<Span>,
}

impl Parts {
    fn of(xml: &[u8]) -> Self {
        let find = |from: usize, any: &[u8]| {
            (from..xml.len()).find(|at| any.contains(&xml[*at])).unwrap_or(xml.len())
        };
        let (mut parts, mut open, mut after) = (Self::default(), Vec::<Span>::new(), 0);
        loop {
            let start = find(after, b"<");
            let end = find(start, b">");
            if end == xml.len() {
                return parts;
            }
            if !xml[after..start].trim_ascii().is_empty() {
                parts.values.push(after..start);
            }
            after = end + 1;
            let name = start + 1..find(start, b" \t\r\n/>");
            match xml[start + 1] {
                b'?' | b'!' => continue,
                b'/' => {
                    let Some(first) = open.pop() else { continue };
                    parts.elements.push(first.start - 1..after);
                    parts.names.push((first, Some(start + 2..end)));
                    continue;
                }
                _ if xml[end - 1] == b'/' => {
                    parts.elements.push(start..after);
                    parts.names.push((name.clone(), None));
                }
                _ => open.push(name.clone()),
            }
            let mut from = name.end;
            loop {
                let value = find(from, b"\"") + 1;
                let quote = find(value, b"\"");
                if quote >= end {
                    break;
                }
                parts.attributes.push(from..quote + 1);
                parts.values.push(value..quote);
                from = quote + 1;
            }
        }
    }
}

fn replaced(xml: &[u8], span: Span, with: &[u8]) -> Vec<u8> {
    [&xml[..span.start], with, &xml[span.end..]].concat()
}

/// Drops a part of `xml`, or gives it one of `donor`, which may be the same document.
fn graft(xml: &[u8], donor: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let (own, other) = (Parts::of(xml), Parts::of(donor));
    let (places, gifts) = match rng.below(8) {
        0..=2 => (own.values, other.values),
        3 => (own.attributes, other.attributes),
        4 => {
            let ((first, last), name) = (rng.pick(own.names)?, &donor[rng.pick(other.names)?.0]);
            let xml = last.map_or(xml.to_vec(), |last| replaced(xml, last, name));
            return Some(replaced(&xml, first, name));
        }
        _ => (own.elements, other.elements),
    };
    let (place, gift) = (rng.pick(places)?, &donor[rng.pick(gifts)?]);
    Some(match rng.below(5) {
        0 => replaced(xml, place, b""),
        1 if gift.starts_with(b"<") || gift.starts_with(b" ") => {
            replaced(xml, place.end..place.end, gift)
        }
        _ => replaced(xml, place, gift),
    })
}

/// Lets libFuzzer mutate one value.
fn garble(xml: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let place = rng.pick(Parts::of(xml).values)?;
    let mut value = [&xml[place.clone()], &[0; 32]].concat();
    let length = libfuzzer_sys::fuzzer_mutate(&mut value, place.len(), place.len() + 32);
    Some(replaced(xml, place, &value[..length]))
}

/// Changes a file in place, mostly so that it stays well-formed, and gives its new length. `None`
/// leaves it to the fuzzer's own mutations.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> Option<usize> {
    let (xml, rng) = (&data[..size], &mut Rng::new(seed.into()));
    let mutant = match rng.below(8) {
        0 => None,
        1 | 2 => garble(xml, rng),
        _ => graft(xml, xml, rng),
    };
    put(mutant, &mut data[..max_size])
}

/// Writes a file with a part of another, and gives its length.
pub fn cross(xml: &[u8], donor: &[u8], out: &mut [u8], seed: u32) -> usize {
    put(graft(xml, donor, &mut Rng::new(seed.into())), out).unwrap_or(0)
}

/// Its length, if there is a mutant and it fits.
fn put(mutant: Option<Vec<u8>>, out: &mut [u8]) -> Option<usize> {
    let mutant = mutant?;
    out.get_mut(..mutant.len())?.copy_from_slice(&mutant);
    Some(mutant.len())
}
