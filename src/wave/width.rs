//! Chooses how many lanes a wave has.

use crate::ir::Shader;

pub(super) fn choose_lanes(shader: &Shader) -> u32 {
    let row = shader.workgroup_size[0];
    if row.is_multiple_of(16) { 16 } else { 8 }
}
