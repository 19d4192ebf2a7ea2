//! Reading and writing a name through a chain of frames.
//!
//! A read tries each frame outward. A write goes to the nearest frame that holds the name, else
//! to the outermost. An [isolated](Frame::isolate) frame on the way changes that for a name with
//! no value outside it: the frame keeps a copy, and the value travels on with the frame's mark,
//! which hides it from every frame of that group.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::{Frame, Hold, Map, Mark, Name, Slot, Value};

/// Frames that each know the one around them.
pub trait Scopes {
    /// Names a frame.
    type Id: Copy;

    /// A frame and the id of the one around it.
    fn level(&self, id: Self::Id) -> Option<(&Frame, Option<Self::Id>)>;
}

/// One frame that a write reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Landing<Id> {
    /// The frame.
    pub at: Id,
    /// The hold of its slot, if the write has to make one.
    pub hold: Hold,
    /// The mark that the value carries there.
    pub mark: Option<Mark>,
}

/// The isolated frames that a reader sits in, gathered on the way out.
#[derive(Default)]
struct Crossed(SmallVec<[Mark; 4]>);

impl Crossed {
    /// `None` where the reader looks further out; else what it finds, which may be nothing.
    fn sight<'a>(&self, slot: &'a Slot) -> Option<Option<&'a Value>> {
        let hidden = slot.mark.is_some_and(|mark| self.0.contains(&mark));
        match (hidden, slot.hold) {
            (false, _) => Some(slot.value.as_ref()),
            (true, Hold::Copy) => None,
            (true, Hold::Own | Hold::Pinned) => Some(None),
        }
    }

    fn read<'a, S: Scopes>(mut self, scopes: &'a S, from: S::Id, name: &str) -> Option<&'a Value> {
        let mut at = from;
        loop {
            let (frame, outer) = scopes.level(at)?;
            if let Some(found) = frame.slot(name).and_then(|slot| self.sight(slot)) {
                return found;
            }
            self.0.extend(frame.isolation());
            at = outer?;
        }
    }
}

/// The value that a reader in frame `from` sees under a name.
pub fn read<'a, S: Scopes>(scopes: &'a S, from: S::Id, name: &str) -> Option<&'a Value> {
    Crossed::default().read(scopes, from, name)
}

/// The value that an export from frame `from` replaces: what `from` sees past its own slot.
pub fn read_for_export<'a, S: Scopes>(scopes: &'a S, from: S::Id, name: &str) -> Option<&'a Value> {
    let (frame, outer) = scopes.level(from)?;
    Crossed(frame.isolation().into_iter().collect()).read(scopes, outer?, name)
}

/// Every value that a reader in frame `from` sees.
pub fn visible<S: Scopes>(scopes: &S, from: S::Id) -> Map {
    let mut seen: BTreeMap<&Name, Option<&Value>> = BTreeMap::new();
    let mut crossed = Crossed::default();
    let mut next = Some(from);
    while let Some((frame, outer)) = next.and_then(|at| scopes.level(at)) {
        for slot in frame.slots() {
            if let Some(found) = crossed.sight(slot) {
                seen.entry(&slot.name).or_insert(found);
            }
        }
        crossed.0.extend(frame.isolation());
        next = outer;
    }
    seen.into_iter().filter_map(|(name, value)| Some((name.clone(), value?.clone()))).collect()
}

/// Where a write from frame `from` lands, innermost first. An `export` passes the names that
/// `from` itself [owns](Hold::Own).
pub fn landings<S: Scopes>(
    scopes: &S,
    from: S::Id,
    name: &str,
    mut export: bool,
) -> impl IntoIterator<Item = Landing<S::Id>> + use<S> {
    let mut landings = SmallVec::<[_; 3]>::new();
    let mut mark = None;
    let mut at = from;
    while let Some((frame, outer)) = scopes.level(at) {
        let hold = frame.slot(name).map(|slot| slot.hold);
        let passed = std::mem::take(&mut export) && hold == Some(Hold::Own);
        let stops = !passed && matches!(hold, Some(Hold::Own | Hold::Pinned));
        let Some(outer) = outer.filter(|_| !stops) else {
            landings.push(Landing { at, hold: Hold::Own, mark });
            break;
        };
        if let Some(group) = frame.isolation() {
            let shared = Crossed(smallvec::smallvec![group]).read(scopes, outer, name).is_some();
            // An older copy is kept current, or it would hide the shared value from its writer.
            if !passed && (!shared || hold.is_some()) {
                landings.push(Landing { at, hold: Hold::Copy, mark });
            }
            if !shared {
                mark = Some(group);
            }
        }
        at = outer;
    }
    landings
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Tree(Vec<(Frame, Option<usize>)>);

    impl Scopes for Tree {
        type Id = usize;

        fn level(&self, id: usize) -> Option<(&Frame, Option<usize>)> {
            self.0.get(id).map(|(frame, outer)| (frame, *outer))
        }
    }

    impl Tree {
        fn new() -> Self {
            Self(vec![(Frame::default(), None)])
        }

        fn isolated(&mut self, outer: usize, mark: Mark) -> usize {
            let mut frame = Frame::default();
            frame.isolate(mark);
            self.0.push((frame, Some(outer)));
            self.0.len() - 1
        }

        fn write(&mut self, from: usize, value: i64, export: bool) {
            for landing in landings(self, from, "x", export) {
                let slot = self.0[landing.at].0.entry(&"x".into(), landing.hold);
                (slot.value, slot.mark) = (Some(value.into()), landing.mark);
            }
        }

        fn sees<const N: usize>(&self, readers: [usize; N]) -> [Option<i64>; N] {
            readers.map(|reader| {
                let value = read(self, reader, "x");
                assert_eq!(visible(self, reader).get("x"), value);
                value.and_then(Value::as_i64)
            })
        }
    }

    #[test]
    fn a_working_variable_is_private_until_the_outside_writes_it() {
        let mut tree = Tree::new();
        let (first, second) = (tree.isolated(0, 1), tree.isolated(0, 1));
        tree.write(first, 1, false);
        assert_eq!(tree.sees([0, first, second]), [Some(1), Some(1), None]);
        tree.write(0, 2, false);
        assert_eq!(tree.sees([0, first, second]), [Some(2), Some(1), Some(2)]);
        tree.write(first, 3, false);
        assert_eq!(tree.sees([0, first, second]), [Some(3); 3]);
    }

    #[test]
    fn isolation_repeats_at_each_level() {
        let mut tree = Tree::new();
        let (outer, outer_sibling) = (tree.isolated(0, 1), tree.isolated(0, 1));
        let (inner, inner_sibling) = (tree.isolated(outer, 2), tree.isolated(outer, 2));
        tree.write(inner, 1, false);
        assert_eq!(
            tree.sees([0, outer, inner, inner_sibling, outer_sibling]),
            [Some(1), Some(1), Some(1), None, None]
        );
        tree.write(outer, 2, false);
        tree.write(inner_sibling, 3, false);
        assert_eq!(tree.sees([0, outer, outer_sibling]), [Some(3), Some(3), None]);
    }

    #[test]
    fn an_export_passes_an_own_name_but_not_a_pinned_one() {
        for (hold, expected) in [(Hold::Own, [Some(2), None]), (Hold::Pinned, [Some(1), Some(2)])] {
            let mut tree = Tree::new();
            let inner = tree.isolated(0, 1);
            tree.write(0, 1, false);
            tree.0[inner].0.entry(&"x".into(), hold);
            tree.write(inner, 2, true);
            assert_eq!(tree.sees([0, inner]), expected);
        }
    }
}
