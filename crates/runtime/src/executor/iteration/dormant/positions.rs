//! A set of positions in a block.

use serde::{Deserialize, Serialize};

const BITS: usize = u64::BITS as usize;

#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Positions(Vec<u64>);

impl Positions {
    pub(super) fn below(end: usize) -> Self {
        let word = |first: usize| u64::MAX >> BITS.saturating_sub(end - first);
        Self((0..end).step_by(BITS).map(word).collect())
    }

    pub(super) fn len(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    pub(super) fn contains(&self, position: usize) -> bool {
        self.0.get(position / BITS).is_some_and(|word| word >> (position % BITS) & 1 == 1)
    }

    pub(super) fn first(&self) -> Option<usize> {
        let (index, word) = self.0.iter().enumerate().find(|(_, word)| **word != 0)?;
        Some(index * BITS + word.trailing_zeros() as usize)
    }

    pub(super) fn remove(&mut self, position: usize) {
        if let Some(word) = self.0.get_mut(position / BITS) {
            *word &= !(1 << (position % BITS));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_leave_in_order_across_words() {
        for end in [1, 63, 64, 65, 1024] {
            let mut positions = Positions::below(end);
            assert!(!positions.contains(end));
            for position in 0..end {
                let left = (end - position) as u64;
                assert_eq!((positions.first(), positions.len()), (Some(position), left));
                positions.remove(position);
                assert!(!positions.contains(position));
            }
            assert_eq!(positions.first(), None);
        }
    }
}
