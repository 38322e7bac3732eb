//! What the fuzz targets and the seeded mutation test share. `scripts/fuzz` runs the targets.
//!
//! An input to the compiler is one SPIR-V module, or the modules of a graphics pipeline one after another.

#![deny(unsafe_code)]

#[cfg(feature = "cache")]
pub mod cache;
mod compile;
mod findings;
mod graft;
mod module;
mod mutate;
mod seeds;
mod state;

pub use compile::compile;
pub use findings::keep_if_it_panics;
pub use mutate::{cross, mutate};
pub use seeds::seeds;

/// One of `items`, if there are any.
fn pick<T>(random: &mut fastrand::Rng, items: impl IntoIterator<Item = T>) -> Option<T> {
    random.choice(items.into_iter().collect::<Vec<_>>())
}
