//! Wave code for groups of 8 or 16-bit components, which move as the whole words that they are packed in. Each
//! component is still bounded by itself: a wave in which some word is out of bounds goes through its lanes one by one.

use super::frame::FrameLayout;
use super::lanes::for_each_lane;
use super::memory::{LaneOffsets, WaveAccess};
use crate::ir::{Access, Builder, Op, Type, Value, Values};

impl WaveAccess {
    /// The index of the word that holds a component, and the component's lowest bit in it.
    fn place_of(&self, component: usize) -> (usize, u64) {
        let byte = component * usize::from(self.access.bytes);
        (byte / 4, 8 * (byte % 4) as u64)
    }

    fn low_bits(&self, b: &mut Builder, value: Value) -> Value {
        b.with_constant(Op::And, value, (1 << (8 * self.access.bytes)) - 1)
    }

    /// How many words hold this many components.
    pub fn packed_words(&self, components: usize) -> usize {
        self.place_of(components - 1).0 + 1
    }

    /// Takes a component out of its word.
    pub fn unpack(&self, b: &mut Builder, words: &[Value], component: usize) -> Value {
        let (word, shift) = self.place_of(component);
        let shifted = b.with_constant(Op::Ushr, words[word], shift);
        self.low_bits(b, shifted)
    }

    /// The words that hold some components, each given with its index.
    fn pack(&self, b: &mut Builder, components: &[(usize, Value)], count: usize) -> Values {
        let mut words = Values::from_elem(b.i32(0), count);
        for &(component, value) in components {
            let ((word, shift), bits) = (self.place_of(component), self.low_bits(b, value));
            let shifted = b.with_constant(Op::Shl, bits, shift);
            words[word] = b.or(words[word], shifted);
        }
        words
    }

    /// The checked scalar access to one component of the lane at `offset`.
    fn component_at(&self, b: &mut Builder, offset: Value, component: usize) -> Self {
        let offset = b.with_constant(Op::Iadd, offset, component as u64 * u64::from(self.access.bytes));
        self.checked_at(offset)
    }

    /// The access to the whole words, for when those of the active lanes are in bounds. A strided one stays checked,
    /// since it touches idle lanes too.
    fn as_words(&self, b: &mut Builder) -> Self {
        let words = Self { access: Access { bytes: 4, ..self.access }, ..*self };
        if words.as_strided(b).is_some() { words } else { Self { size: None, ..words } }
    }

    /// Loads the words that hold the `components` with these indices, which increase.
    pub fn load_packed(&self, b: &mut Builder, frame: &FrameLayout, components: &[usize], mask: Value) -> Values {
        let (count, offsets) = (self.packed_words(components[components.len() - 1] + 1), self.offset.vector(b));
        let done = b.begin_block();
        self.if_out_of_bounds(b, offsets, count, mask, |b| {
            let words = for_each_lane(b, frame, mask, &[offsets], count as u32, |b, lane| {
                let load = |&at: &usize| (at, self.component_at(b, lane[0], at).load(b, &[Type::I32])[0]);
                let loaded = Vec::from_iter(components.iter().map(load));
                self.pack(b, &loaded, count)
            });
            b.branch(done, &words);
        });
        let mut whole = self.as_words(b);
        if self.size.is_some() && whole.size.is_none() {
            // Idle lanes read at offset zero, which is valid because some active lane is in bounds.
            let zero = b.i32(0);
            whole.offset = LaneOffsets::Varying { offsets: b.select(mask, offsets, zero), likely_contiguous: false };
        }
        let all = b.bool(true);
        let words = whole.load_rows(b, frame, &vec![Type::I32; count], all);
        b.end_block(done, &words)
    }

    /// Stores consecutive components that fill whole words.
    pub fn store_packed(&self, b: &mut Builder, frame: &FrameLayout, values: &[Value], mask: Value) {
        let (count, offsets) = (self.packed_words(values.len()), self.offset.vector(b));
        let words = self.pack(b, &Vec::from_iter(values.iter().copied().enumerate()), count);
        let done = b.begin_block();
        self.if_out_of_bounds(b, offsets, count, mask, |b| {
            let inputs: Values = [offsets].into_iter().chain(words.iter().copied()).collect();
            for_each_lane(b, frame, mask, &inputs, 0, |b, lane| {
                for component in 0..values.len() {
                    let (value, all) = (self.unpack(b, &lane[1..], component), b.bool(true));
                    self.component_at(b, lane[0], component).store(b, frame, &[value], true, all);
                }
                Values::new()
            });
            b.branch(done, &[]);
        });
        self.as_words(b).store(b, frame, &words, false, mask);
        b.end_block(done, &[]);
    }
}
