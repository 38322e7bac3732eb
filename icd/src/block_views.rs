//! The views through which shaders can write the blocks of compressed images.

use parking_lot::Mutex;
use std::sync::{Arc, Weak};
use tachylite::abi;
use tachylite_runtime::Memory;
use tachylite_runtime::image::Operation;

/// The blocks of a compressed image that shaders can write through an uncompressed storage view.
///
/// Sampling reads a decoded copy of a compressed image, so that copy must be refreshed after such writes.
pub struct WritableBlocks {
    /// The view's texel memory, which identifies the view among a set's descriptors.
    pub texels: abi::BufferDescriptor,
    pub memory: Weak<Memory>,
    /// The transfers that refresh the decoded copy.
    pub decoding: Vec<Operation>,
}

/// All of a device's [`WritableBlocks`]. A memory barrier need not name the image that a shader wrote, so the executor
/// looks for these among the bound sets of each dispatch and draw.
#[derive(Default)]
pub struct BlockViews(Mutex<Vec<Weak<WritableBlocks>>>);

impl BlockViews {
    /// The entries whose views still exist.
    pub fn live(&self) -> Vec<Arc<WritableBlocks>> {
        self.0.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn insert(&self, blocks: &Arc<WritableBlocks>) {
        let mut views = self.0.lock();
        views.retain(|view| view.strong_count() != 0);
        views.push(Arc::downgrade(blocks));
    }
}
