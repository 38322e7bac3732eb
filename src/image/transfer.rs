//! The conversions that transfer commands need, made from the code that shaders use.

use super::{Filter, Format, Statics};
use crate::ir::{Shader, Stage};

/// The bytes of one texel, of which the first `block_bytes` count.
///
/// `color` holds the bits of four floats or four integers, as `VkClearColorValue` does; depth or stencil goes first.
/// The format is any that has channels: neither compressed nor of two planes.
pub fn encode_color(format: Format, color: [u32; 4]) -> [u8; 32] {
    let _ = (format, color);
    [0; 32]
}

/// A compute shader that carries out a transfer command.
///
/// It reads one view and writes another. Both are of one level and one plane, have a format that
/// [`Format::is_convertible`], and need no sampler. Their formats may differ, but are both floats to a shader, or both
/// unsigned, or both signed. Layers count as the third axis, so one dispatch covers them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// Scales, mirrors and converts.
    Blit {
        /// The filter.
        filter: Filter,
        /// Whether the source is a 3D image, so that the filter also works along the third axis.
        is_volume: bool,
    },
    /// Averages the samples of each texel; of integers, takes the first.
    Resolve,
}

impl Transfer {
    /// The shader, in the form that [`crate::lower`] gives, for the source's and the target's descriptor. A
    /// [`Region`] says how to dispatch it.
    pub fn shader(self, handles: [u32; 2], statics: [Statics; 2]) -> Shader {
        let _ = (handles, statics);
        Shader::new("transfer", Stage::Compute, 8)
    }
}

const WORKGROUP_SIZE: [u32; 3] = [32, 8, 1];

/// Two boxes of texels, each given by opposite corners as in `VkImageBlit`. Those of a resolve have the same size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The box that is read.
    pub source: [[i32; 3]; 2],
    /// The box that is written.
    pub target: [[i32; 3]; 2],
}

impl Region {
    /// The size of the dispatch.
    pub fn workgroups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.target[0][axis].abs_diff(self.target[1][axis]).div_ceil(WORKGROUP_SIZE[axis]))
    }

    /// The first bytes of the push constants.
    pub fn push_constants(&self) -> Vec<u8> {
        [self.source, self.target].as_flattened().as_flattened().iter().flat_map(|at| at.to_le_bytes()).collect()
    }
}
