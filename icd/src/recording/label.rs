//! The ends of the regions that an application labels, in a command buffer or on a queue.

use crate::ffi;
use crate::vk;
use std::sync::Arc;
use tachylite_runtime::trace;

/// One end of a labelled region.
pub enum Label {
    Begin(Arc<str>),
    End,
}

impl Label {
    /// The start of a region, if there is a trace to show it.
    pub unsafe fn begin(info: &vk::DebugUtilsLabelEXT) -> Option<Self> {
        // SAFETY: the name is a C string.
        trace::is_on().then(|| Self::Begin(Arc::from(&*unsafe { ffi::string(info.label_name) })))
    }

    /// The end of a region, if there is a trace to show it.
    pub fn end() -> Option<Self> {
        trace::is_on().then_some(Self::End)
    }

    /// Takes effect on the work that this thread starts next.
    pub fn apply(&self) {
        match self {
            Self::Begin(name) => trace::begin_label(name),
            Self::End => trace::end_label(),
        }
    }
}
