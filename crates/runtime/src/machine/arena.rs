//! Executions by id. Neighbouring ids share a chunk, so that a wide activity is walked in memory
//! order.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::prelude::*;

const CHUNK: u64 = 32;

#[derive(Debug, Default)]
struct Chunk {
    slots: [Option<Box<Execution>>; CHUNK as usize],
    used: u64,
}

impl Chunk {
    fn ids(&self, first: u64) -> impl Iterator<Item = u64> {
        (first..).zip(&self.slots).filter_map(|(id, slot)| slot.is_some().then_some(id))
    }
}

#[derive(Debug, Default)]
pub(super) struct ExecutionArena {
    /// It holds the root, which nearly every step reads, and all of a small instance.
    first: Chunk,
    rest: FxHashMap<u64, Box<Chunk>>,
    /// The chunk that was emptied last. A sequence empties one at every iteration.
    spare: Option<Box<Chunk>>,
    len: u64,
}

fn locate(id: Id) -> (u64, usize) {
    (id.get() / CHUNK, (id.get() % CHUNK) as usize)
}

impl ExecutionArena {
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    fn chunk(&self, number: u64) -> Option<&Chunk> {
        if number == 0 { Some(&self.first) } else { self.rest.get(&number).map(Box::as_ref) }
    }

    #[inline]
    fn chunk_mut(&mut self, number: u64) -> Option<&mut Chunk> {
        if number == 0 {
            Some(&mut self.first)
        } else {
            self.rest.get_mut(&number).map(Box::as_mut)
        }
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<&Execution> {
        let (number, slot) = locate(id);
        self.chunk(number)?.slots[slot].as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: Id) -> Option<&mut Execution> {
        let (number, slot) = locate(id);
        self.chunk_mut(number)?.slots[slot].as_deref_mut()
    }

    pub(super) fn insert(&mut self, id: Id, execution: Box<Execution>) {
        let (number, slot) = locate(id);
        let chunk = match number {
            0 => &mut self.first,
            _ => self.rest.entry(number).or_insert_with(|| self.spare.take().unwrap_or_default()),
        };
        chunk.slots[slot] = Some(execution);
        chunk.used += 1;
        self.len += 1;
    }

    pub(super) fn remove(&mut self, id: Id) -> Option<Box<Execution>> {
        let (number, slot) = locate(id);
        let chunk = self.chunk_mut(number)?;
        let execution = chunk.slots[slot].take()?;
        chunk.used -= 1;
        if chunk.used == 0 {
            self.spare = self.rest.remove(&number);
        }
        self.len -= 1;
        Some(execution)
    }

    /// The chunks that a range of ids touches, each with its first id. This looks through the
    /// range or through the chunks, whichever is smaller.
    fn touched_by(&self, ids: &Range<u64>) -> Box<dyn Iterator<Item = (u64, &Chunk)> + '_> {
        let numbers = ids.start / CHUNK..ids.end.div_ceil(CHUNK);
        if numbers.end.saturating_sub(numbers.start) <= self.rest.len() as u64 {
            return Box::new(numbers.filter_map(|it| Some((it * CHUNK, self.chunk(it)?))));
        }
        let all =
            self.rest.iter().map(|(number, chunk)| (*number, &**chunk)).chain([(0, &self.first)]);
        let inside = all.filter(move |(number, _)| numbers.contains(number));
        Box::new(inside.map(|(number, chunk)| (number * CHUNK, chunk)))
    }

    /// The ids of the executions in a range, in order.
    pub(super) fn ids_in(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        let mut chunks: Vec<_> = self.touched_by(&ids).collect();
        chunks.sort_unstable_by_key(|(first, _)| *first);
        let all = chunks.into_iter().flat_map(|(first, chunk)| chunk.ids(first));
        all.filter(move |id| ids.contains(id))
    }

    /// How many executions there are in each bucket of `size` ids of a range.
    pub(super) fn count_by(&self, ids: Range<u64>, size: u64) -> Vec<u64> {
        let mut counts = vec![0; (ids.end - ids.start).div_ceil(size) as usize];
        let bucket = |id: u64| ids.contains(&id).then(|| ((id - ids.start) / size) as usize);
        for (first, chunk) in self.touched_by(&ids) {
            match bucket(first).filter(|it| bucket(first + CHUNK - 1) == Some(*it)) {
                Some(whole) => counts[whole] += chunk.used,
                None => chunk.ids(first).filter_map(bucket).for_each(|it| counts[it] += 1),
            }
        }
        counts
    }
}
