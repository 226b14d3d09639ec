//! The recording as it grows, and the room that is left for it.
//!
//! Loops repeat their patterns, and values are read many times, so each is stored and paid for once.
//! Room is counted in about the bytes that a page takes for it.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warplab_ptx::Location;

use crate::report::{Entry, Pattern, Recording};

const ENTRY_BYTES: usize = 24;
const PATTERN_BYTES: usize = 120;
const TOUCH_BYTES: usize = 14;

#[derive(Default)]
pub struct Tape {
    pub recording: Recording,
    room: usize,
    used: usize,
    /// Arrays' contents have room of their own.
    used_by_contents: usize,
    locations: FxHashMap<Location, usize>,
    patterns: FxHashSet<Arc<Pattern>>,
    values: FxHashSet<Arc<[Option<u8>]>>,
}

impl Tape {
    pub fn new(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        self.used < self.room
    }

    /// For faults, and the end of a block that is cut.
    pub fn has_reserve(&self) -> bool {
        self.used < self.room + self.room / 4
    }

    /// How many bytes of an array's contents may be kept.
    pub fn room_for_contents(&self) -> usize {
        if self.used_by_contents < self.room / 8 { self.room / 24 } else { 0 }
    }

    pub fn make_room_for_last_contents(&mut self) {
        self.used_by_contents = 0;
    }

    pub fn location(&mut self, location: &Location) -> usize {
        *self.locations.entry(location.clone()).or_insert_with(|| {
            self.recording.locations.push(location.clone());
            self.recording.locations.len() - 1
        })
    }

    pub fn add(&mut self, mut entry: Entry) {
        self.used += ENTRY_BYTES;
        match &mut entry {
            Entry::Access { pattern, values, .. } => {
                if is_new(pattern, &mut self.patterns) {
                    self.used += PATTERN_BYTES + TOUCH_BYTES * pattern.touches.len();
                }
                if is_new(values, &mut self.values) {
                    self.used += 2 * values.len();
                }
            }
            // Even looking at them again takes time.
            Entry::Contents { bytes, .. } => {
                let share = if is_new(bytes, &mut self.values) { 1 } else { 256 };
                self.used_by_contents += bytes.len() / share;
            }
            Entry::Start { .. } => self.used += ENTRY_BYTES,
            _ => {}
        }
        self.recording.entries.push(entry);
    }
}

/// If it is not, it is replaced by the one that is known.
fn is_new<T: Eq + Hash + ?Sized>(item: &mut Arc<T>, known: &mut FxHashSet<Arc<T>>) -> bool {
    match known.get(item) {
        Some(same) => {
            *item = same.clone();
            false
        }
        None => known.insert(item.clone()),
    }
}
