//! The cache of a shader's variants, for every stage: its machine code for the states that it was last used with.

use crate::OutOfMemory;
use crate::fallible::{TryGrow, headroom};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};
use tachylite::image::StaticState;

/// A cache with this many variants evicts the one that was used least recently.
const MAX_VARIANTS: usize = 256;

/// The `Code` of one shader, by all that is compiled into it: fixed-function `State`, and the formats and samplers of
/// its images. A compile holds up only the threads that need that same variant.
pub(crate) struct VariantCache<State, Code> {
    /// The one that was used last comes last.
    variants: Mutex<Vec<Arc<Variant<State, Code>>>>,
}

struct Variant<State, Code> {
    state: State,
    images: Box<[StaticState]>,
    code: OnceLock<Result<Code, OutOfMemory>>,
}

impl<State: Clone + PartialEq, Code: Clone> VariantCache<State, Code> {
    pub fn new() -> Self {
        Self { variants: Mutex::default() }
    }

    /// The code for `state` and `images`. On a miss it calls `compile` with `images`.
    pub fn get(
        &self,
        state: &State,
        images: &[StaticState],
        compile: impl FnOnce(&[StaticState]) -> Result<Code, OutOfMemory>,
    ) -> Result<Code, OutOfMemory> {
        let mut variants = self.variants.lock();
        match variants.iter().rposition(|variant| *variant.images == *images && variant.state == *state) {
            Some(at) => variants[at..].rotate_left(1),
            None => {
                headroom()?;
                if variants.len() == MAX_VARIANTS {
                    variants.remove(0);
                }
                variants.try_push(Arc::new(Variant {
                    state: state.clone(),
                    images: images.into(),
                    code: OnceLock::new(),
                }))?;
            }
        }
        let variant = variants.last().expect("it has just been put there");
        if let Some(code) = variant.code.get() {
            return code.clone();
        }
        let variant = variant.clone();
        drop(variants);
        variant.code.get_or_init(|| compile(images)).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[test]
    fn each_variant_is_compiled_once_until_it_is_the_least_recently_used() {
        let (cache, compilations) = (VariantCache::new(), AtomicUsize::new(0));
        let images = [StaticState::default(); 2];
        // The code is the state and the number of images that it was compiled for.
        let check = |state: usize, count: usize| {
            let compile = |images: &[StaticState]| {
                compilations.fetch_add(1, Relaxed);
                Ok((state, images.len()))
            };
            assert_eq!(cache.get(&state, &images[..count], compile), Ok((state, count)));
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..MAX_VARIANTS).for_each(|state| check(state, 1)));
            }
        });
        (0..MAX_VARIANTS).chain([0]).for_each(|state| check(state, 1));
        assert_eq!(compilations.load(Relaxed), MAX_VARIANTS);
        for (state, count, more) in [(0, 2, 1), (0, 1, 1), (2, 1, 1), (1, 1, 2)] {
            check(state, count);
            assert_eq!(compilations.load(Relaxed), MAX_VARIANTS + more);
        }
    }
}
