//! Executions by id. Neighbouring ids share a chunk, so that a wide activity is walked in memory
//! order.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::prelude::*;

const CHUNK: u64 = 32;
const FEWEST_PLACES: usize = 8;

#[derive(Debug, Default)]
struct Chunk {
    slots: [Option<Box<Execution>>; CHUNK as usize],
    used: u64,
}

impl Chunk {
    fn put(&mut self, slot: usize, execution: Box<Execution>) {
        self.slots[slot] = Some(execution);
        self.used += 1;
    }

    fn ids(&self, first: u64) -> impl Iterator<Item = u64> {
        (first..).zip(&self.slots).filter_map(|(id, slot)| slot.is_some().then_some(id))
    }
}

/// Chunks by their numbers. Numbers that are in use together are mostly close, so a chunk is first
/// looked for at its number modulo a power of two, which takes a fraction of the time of hashing.
#[derive(Debug, Default)]
struct ChunkTable {
    direct: Vec<Option<(u64, Box<Chunk>)>>,
    /// Those whose place in `direct` was taken.
    colliding: FxHashMap<u64, Box<Chunk>>,
    len: usize,
}

impl ChunkTable {
    #[inline(always)]
    fn place(&self, number: u64) -> usize {
        number as usize & self.direct.len().wrapping_sub(1)
    }

    #[inline(always)]
    fn get(&self, number: u64) -> Option<&Chunk> {
        match self.direct.get(self.place(number)) {
            Some(Some((found, chunk))) if *found == number => Some(chunk),
            _ => Self::get_colliding(&self.colliding, number),
        }
    }

    #[inline(always)]
    fn get_mut(&mut self, number: u64) -> Option<&mut Chunk> {
        let place = self.place(number);
        match self.direct.get_mut(place) {
            Some(Some((found, chunk))) if *found == number => Some(chunk),
            _ => Self::get_colliding_mut(&mut self.colliding, number),
        }
    }

    #[cold]
    fn get_colliding(chunks: &FxHashMap<u64, Box<Chunk>>, number: u64) -> Option<&Chunk> {
        chunks.get(&number).map(Box::as_ref)
    }

    #[cold]
    fn get_colliding_mut(
        chunks: &mut FxHashMap<u64, Box<Chunk>>,
        number: u64,
    ) -> Option<&mut Chunk> {
        chunks.get_mut(&number).map(Box::as_mut)
    }

    /// The number must be new.
    fn insert(&mut self, number: u64, chunk: Box<Chunk>) {
        self.len += 1;
        if self.len * 2 > self.direct.len() {
            self.resize();
        }
        self.put(number, chunk);
    }

    fn put(&mut self, number: u64, chunk: Box<Chunk>) {
        let place = self.place(number);
        match self.direct.get_mut(place) {
            Some(free @ None) => *free = Some((number, chunk)),
            _ => drop(self.colliding.insert(number, chunk)),
        }
    }

    fn remove(&mut self, number: u64) -> Option<Box<Chunk>> {
        let place = self.place(number);
        let direct = self.direct.get_mut(place)?.take_if(|(found, _)| *found == number);
        let chunk = direct.map(|(_, chunk)| chunk).or_else(|| self.colliding.remove(&number))?;
        self.len -= 1;
        if self.len.max(FEWEST_PLACES) * 16 < self.direct.len() {
            self.resize();
        }
        Some(chunk)
    }

    fn resize(&mut self) {
        let places = (self.len * 2).next_power_of_two().max(FEWEST_PLACES);
        let direct = std::mem::replace(&mut self.direct, (0..places).map(|_| None).collect());
        let colliding = std::mem::take(&mut self.colliding);
        direct.into_iter().flatten().chain(colliding).for_each(|(number, it)| self.put(number, it));
    }

    fn iter(&self) -> impl Iterator<Item = (u64, &Chunk)> {
        let direct = self.direct.iter().flatten().map(|(number, chunk)| (number, chunk));
        direct.chain(&self.colliding).map(|(number, chunk)| (*number, &**chunk))
    }
}

#[derive(Debug, Default)]
pub(super) struct ExecutionArena {
    /// It holds the root, which nearly every step reads, and all of a small instance.
    first: Chunk,
    rest: ChunkTable,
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

    #[inline(always)]
    fn chunk(&self, number: u64) -> Option<&Chunk> {
        if number == 0 { Some(&self.first) } else { self.rest.get(number) }
    }

    #[inline(always)]
    fn chunk_mut(&mut self, number: u64) -> Option<&mut Chunk> {
        if number == 0 { Some(&mut self.first) } else { self.rest.get_mut(number) }
    }

    #[inline(always)]
    pub(super) fn get(&self, id: Id) -> Option<&Execution> {
        let (number, slot) = locate(id);
        self.chunk(number)?.slots[slot].as_deref()
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, id: Id) -> Option<&mut Execution> {
        let (number, slot) = locate(id);
        self.chunk_mut(number)?.slots[slot].as_deref_mut()
    }

    pub(super) fn insert(&mut self, id: Id, execution: Box<Execution>) {
        let (number, slot) = locate(id);
        if let Some(chunk) = self.chunk_mut(number) {
            chunk.put(slot, execution);
        } else {
            let mut chunk = self.spare.take().unwrap_or_default();
            chunk.put(slot, execution);
            self.rest.insert(number, chunk);
        }
        self.len += 1;
    }

    pub(super) fn remove(&mut self, id: Id) -> Option<Box<Execution>> {
        let (number, slot) = locate(id);
        let chunk = self.chunk_mut(number)?;
        let execution = chunk.slots[slot].take()?;
        chunk.used -= 1;
        if chunk.used == 0 {
            self.spare = self.rest.remove(number);
        }
        self.len -= 1;
        Some(execution)
    }

    /// The chunks that a range of ids touches, each with its first id. This looks through the
    /// range or through the chunks, whichever is smaller.
    fn touched_by(&self, ids: &Range<u64>) -> Box<dyn Iterator<Item = (u64, &Chunk)> + '_> {
        let numbers = ids.start / CHUNK..ids.end.div_ceil(CHUNK);
        if numbers.end.saturating_sub(numbers.start) <= self.rest.len as u64 {
            return Box::new(numbers.filter_map(|it| Some((it * CHUNK, self.chunk(it)?))));
        }
        let all = self.rest.iter().chain([(0, &self.first)]);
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use thresher_model::NodeId;

    use super::*;

    #[test]
    fn ids_that_collide_are_found_while_the_table_grows_and_shrinks() {
        let (mut arena, mut expected) = (ExecutionArena::default(), BTreeSet::new());
        let ids = (1..2000).map(|n| (n % 5) << 20 | (n * 13)).map(|n| Id::new(n).unwrap());
        for id in ids.clone() {
            let execution = Execution::new(NodeId::PROCESS, Role::Token, Phase::Working);
            arena.insert(id, Box::new(Execution { parent: Some(id), ..execution }));
            expected.insert(id.get());
        }
        assert!(!arena.rest.colliding.is_empty());
        for id in ids {
            assert_eq!(arena.get(id).unwrap().parent, Some(id));
            assert_eq!(arena.get_mut(id).unwrap().parent, Some(id));
            assert_eq!(arena.remove(id).unwrap().parent, Some(id));
            assert!(arena.get(id).is_none());
            expected.remove(&id.get());
            if expected.len() % 100 == 0 {
                assert!(arena.ids_in(0..1 << 40).eq(expected.iter().copied()));
            }
        }
        assert!(arena.rest.direct.len() <= 16 * FEWEST_PLACES);
    }
}
