use serde::{Deserialize, Serialize};

use crate::collection::find_by_name;
use crate::{Name, Value};

/// Names a group of isolated frames that must not see each other's writes.
pub type Mark = u32;

/// Why a frame has a slot, which decides what a write does on reaching it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    /// The frame holds the name: a write stops here, unless it is the frame's own export.
    Own,
    /// The frame holds the name against every write, its own exports too.
    Pinned,
    /// An isolated frame's copy of a write that also went further out.
    Copy,
}

/// One name in a [`Frame`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Slot {
    /// The variable's name.
    pub name: Name,
    /// `None` while it is unwritten; the slot still hides outer values of its name.
    pub value: Option<Value>,
    /// Why the frame has it.
    pub hold: Hold,
    /// The group of isolated frames that wrote the value, and that cannot read it here.
    pub mark: Option<Mark>,
}

/// The variables of one level of a scope chain.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    slots: Vec<Slot>,
    isolation: Option<Mark>,
}

impl Frame {
    /// Keeps this frame's working variables from the other frames with the same mark.
    pub fn isolate(&mut self, mark: Mark) {
        self.isolation = Some(mark);
    }

    /// The mark that it was isolated with.
    pub fn isolation(&self) -> Option<Mark> {
        self.isolation
    }

    /// Its slots, in the order of their names.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The slot of a name.
    #[inline]
    pub fn slot(&self, name: &str) -> Option<&Slot> {
        self.find(name).map(|index| &self.slots[index])
    }

    /// The value of a name in this frame alone.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.slot(name)?.value.as_ref()
    }

    /// The slot of a name, made unwritten and with this hold if there was none.
    pub fn entry(&mut self, name: &Name, hold: Hold) -> &mut Slot {
        let index = self.find(name).unwrap_or_else(|| {
            let index = self.slots.partition_point(|slot| slot.name < *name);
            // A million frames can be open at once, and most have one or two names.
            if self.slots.capacity() == 0 {
                self.slots.reserve_exact(2);
            }
            self.slots.insert(index, Slot { name: name.clone(), value: None, hold, mark: None });
            index
        });
        &mut self.slots[index]
    }

    /// Removes all slots.
    pub fn clear(&mut self) {
        self.slots.clear();
    }

    /// Removes a name's slot.
    pub fn remove(&mut self, name: &str) -> Option<Slot> {
        self.find(name).map(|index| self.slots.remove(index))
    }

    #[inline]
    fn find(&self, name: &str) -> Option<usize> {
        find_by_name(&self.slots, name, |slot| &slot.name)
    }
}
