//! Executions by id. Neighbouring ids share a page, so that a wide activity is walked in memory
//! order.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::prelude::*;

const PAGE: u64 = 32;

#[derive(Debug, Default)]
struct Page {
    slots: [Option<Box<Execution>>; PAGE as usize],
    used: u64,
}

impl Page {
    fn ids(&self, first: u64) -> impl Iterator<Item = u64> {
        (first..).zip(&self.slots).filter_map(|(id, slot)| slot.is_some().then_some(id))
    }
}

#[derive(Debug, Default)]
pub(super) struct Pages {
    /// It holds the root, which nearly every step reads, and all of a small instance.
    first: Page,
    rest: FxHashMap<u64, Box<Page>>,
    /// The page that was emptied last. A sequence empties one at every iteration.
    spare: Option<Box<Page>>,
    len: u64,
}

fn locate(id: Id) -> (u64, usize) {
    (id.get() / PAGE, (id.get() % PAGE) as usize)
}

impl Pages {
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    fn page(&self, number: u64) -> Option<&Page> {
        if number == 0 { Some(&self.first) } else { self.rest.get(&number).map(Box::as_ref) }
    }

    #[inline]
    fn page_mut(&mut self, number: u64) -> Option<&mut Page> {
        if number == 0 {
            Some(&mut self.first)
        } else {
            self.rest.get_mut(&number).map(Box::as_mut)
        }
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<&Execution> {
        let (number, slot) = locate(id);
        self.page(number)?.slots[slot].as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: Id) -> Option<&mut Execution> {
        let (number, slot) = locate(id);
        self.page_mut(number)?.slots[slot].as_deref_mut()
    }

    pub(super) fn insert(&mut self, id: Id, execution: Box<Execution>) {
        let (number, slot) = locate(id);
        let page = match number {
            0 => &mut self.first,
            _ => self.rest.entry(number).or_insert_with(|| self.spare.take().unwrap_or_default()),
        };
        page.slots[slot] = Some(execution);
        page.used += 1;
        self.len += 1;
    }

    pub(super) fn remove(&mut self, id: Id) -> Option<Box<Execution>> {
        let (number, slot) = locate(id);
        let page = self.page_mut(number)?;
        let execution = page.slots[slot].take()?;
        page.used -= 1;
        if page.used == 0 {
            self.spare = self.rest.remove(&number);
        }
        self.len -= 1;
        Some(execution)
    }

    /// The pages that a range of ids touches, each with its first id. This looks through the
    /// range or through the pages, whichever is smaller.
    fn touched_by(&self, ids: &Range<u64>) -> Box<dyn Iterator<Item = (u64, &Page)> + '_> {
        let numbers = ids.start / PAGE..ids.end.div_ceil(PAGE);
        if numbers.end.saturating_sub(numbers.start) <= self.rest.len() as u64 {
            return Box::new(numbers.filter_map(|it| Some((it * PAGE, self.page(it)?))));
        }
        let all =
            self.rest.iter().map(|(number, page)| (*number, &**page)).chain([(0, &self.first)]);
        let inside = all.filter(move |(number, _)| numbers.contains(number));
        Box::new(inside.map(|(number, page)| (number * PAGE, page)))
    }

    /// The ids of the executions in a range, in order.
    pub(super) fn ids_in(&self, ids: Range<u64>) -> impl Iterator<Item = u64> {
        let mut pages: Vec<_> = self.touched_by(&ids).collect();
        pages.sort_unstable_by_key(|(first, _)| *first);
        let all = pages.into_iter().flat_map(|(first, page)| page.ids(first));
        all.filter(move |id| ids.contains(id))
    }

    /// How many executions there are in each bucket of `size` ids of a range.
    pub(super) fn count_by(&self, ids: Range<u64>, size: u64) -> Vec<u64> {
        let mut counts = vec![0; (ids.end - ids.start).div_ceil(size) as usize];
        let bucket = |id: u64| ids.contains(&id).then(|| ((id - ids.start) / size) as usize);
        for (first, page) in self.touched_by(&ids) {
            match bucket(first).filter(|it| bucket(first + PAGE - 1) == Some(*it)) {
                Some(whole) => counts[whole] += page.used,
                None => page.ids(first).filter_map(bucket).for_each(|it| counts[it] += 1),
            }
        }
        counts
    }
}
