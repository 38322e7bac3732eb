//! The cache of a shader's variants, for every stage: its machine code for each state that it has been used with.

use crate::OutOfMemory;
use crate::fallible::headroom;
use std::sync::OnceLock;
use tachylite::image::StaticState;

/// Once a cache has this many variants, new ones are not specialised for images.
const MAX_SPECIALIZED: usize = 32;

/// The `Code` of one shader, by all that is compiled into it: fixed-function `State`, and the formats and samplers of
/// its images. No image state at all stands for the general path, which suits any images.
///
/// It is a list that only grows, so finding a variant takes no lock, and a compile holds up only the threads that need
/// that same variant.
pub(crate) struct VariantCache<State, Code> {
    first: Link<State, Code>,
}

type Link<State, Code> = OnceLock<Box<Variant<State, Code>>>;

struct Variant<State, Code> {
    state: State,
    images: Box<[StaticState]>,
    code: OnceLock<Result<Code, OutOfMemory>>,
    next: Link<State, Code>,
}

impl<State: Clone + PartialEq, Code> VariantCache<State, Code> {
    pub fn new() -> Self {
        Self { first: OnceLock::new() }
    }

    /// The code for `state` and `images`. On a miss it calls `compile` with the image state to specialise for, which is
    /// none if the cache is full.
    pub fn get(
        &self,
        state: &State,
        images: &[StaticState],
        compile: impl FnOnce(&[StaticState]) -> Result<Code, OutOfMemory>,
    ) -> Result<&Code, OutOfMemory> {
        let (mut link, mut len) = (&self.first, 0);
        loop {
            let variant = match link.get() {
                Some(variant) => variant,
                None if len >= MAX_SPECIALIZED && !images.is_empty() => return self.get(state, &[], compile),
                None => {
                    headroom()?;
                    // Another thread may append a different variant first. The search then goes on after it.
                    let (code, next) = Default::default();
                    link.get_or_init(|| Box::new(Variant { state: state.clone(), images: images.into(), code, next }))
                }
            };
            if *variant.images == *images && variant.state == *state {
                return variant.code.get_or_init(|| compile(images)).as_ref().map_err(|&error| error);
            }
            (link, len) = (&variant.next, len + 1);
        }
    }
}

/// Dropping a long list recursively could overflow the application's stack.
impl<State, Code> Drop for VariantCache<State, Code> {
    fn drop(&mut self) {
        let mut next = self.first.take();
        while let Some(mut variant) = next {
            next = variant.next.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytemuck::Zeroable;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use tachylite::image::DescriptorState;

    #[test]
    fn each_variant_is_compiled_once_and_a_full_cache_gives_the_general_path() {
        let (cache, compilations) = (VariantCache::new(), AtomicUsize::new(0));
        let images = [DescriptorState::zeroed().static_state(); MAX_SPECIALIZED + 2];
        // The code is the state and the number of images that it was compiled for.
        let get = |state: char, count: usize| {
            let compile = |images: &[StaticState]| {
                compilations.fetch_add(1, Relaxed);
                Ok((state, images.len()))
            };
            *cache.get(&state, &images[..count], compile).unwrap()
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (1..=MAX_SPECIALIZED).for_each(|count| assert_eq!(get('a', count), ('a', count))));
            }
        });
        assert_eq!(compilations.load(Relaxed), MAX_SPECIALIZED);
        let late = [get('a', MAX_SPECIALIZED + 1), get('a', MAX_SPECIALIZED + 2), get('b', 1), get('a', 1)];
        assert_eq!(late, [('a', 0), ('a', 0), ('b', 0), ('a', 1)]);
        assert_eq!(compilations.load(Relaxed), MAX_SPECIALIZED + 2);
    }
}
