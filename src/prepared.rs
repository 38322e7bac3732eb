//! The result of lowering a shader against its pipeline layout, from which variants are made for particular images.

use crate::abi::Layout;
use crate::abi::heaps::Window;
use crate::image::StaticState;
use crate::image::specialization::{KnownStates, SpecializedHandles};
use crate::ir::{Function, Resource, Shader, Stage};
use crate::limits::INLINED_SIZE;
use crate::passes::lower_images::{self, has_images};
use crate::passes::pack_workgroups;
use crate::{Guards, LimitError, Options, PassManager, passes};
use std::ops::Range;

/// A shader that is lowered except for its image instructions. A *variant* lowers those for the formats and sampler
/// state of particular descriptors.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct PreparedShader {
    shader: Shader,
    handles: SpecializedHandles,
    uses_images: bool,
    /// The handles of each variable of input attachments.
    input_attachments: Vec<Range<u32>>,
}

impl PreparedShader {
    /// Runs every step of [`lower`] that does not depend on descriptors. No later step can fail.
    pub fn new(shader: Shader, layout: &Layout, options: &Options) -> Result<Self, LimitError> {
        let shader = PassManager::new(options).prepare(shader, layout)?;
        let uses_images = has_images(&shader);
        let handles = if uses_images { SpecializedHandles::new(shader.entry(), layout) } else { Default::default() };
        let handles_of = |&Resource { set, binding, count }: &Resource| {
            let found = layout.bindings.iter().find(|it| (it.set, it.binding) == (set, binding))?;
            let count = if count == 0 { found.count } else { count.min(found.count) };
            Some(found.first..found.first.saturating_add(count))
        };
        let in_sets = shader.input_attachments.iter().filter(|_| uses_images).filter_map(handles_of);
        let input_attachments = in_sets.chain(shader.heaps.input_attachments.iter().map(|&it| it..it + 1)).collect();
        Ok(Self { shader, handles, uses_images, input_attachments })
    }

    /// Estimates the peak number of instructions in [`Self::new`], so that callers can reserve memory first.
    pub fn expected_size(shader: &Shader) -> usize {
        // A shader that is past the limit is refused before it grows.
        let size = passes::inline_functions::inlined_size(&shader.functions);
        INLINED_SIZE.check(size).map_or(0, |()| size as usize)
    }

    /// Estimates the number of instructions in the largest variant.
    pub fn expected_variant_size(&self) -> usize {
        lower_images::expected_size(self.shader.entry(), &self.handles)
    }

    pub(crate) fn shader(&self) -> &Shader {
        &self.shader
    }

    /// The same shader with another body, which uses no other descriptors.
    pub(crate) fn with_entry(&self, function: Function) -> Self {
        let mut changed = self.clone();
        changed.shader.set_entry(function);
        changed
    }

    /// The handles of a fragment shader's input attachments.
    pub(crate) fn input_attachments(&self) -> impl Iterator<Item = u32> {
        self.input_attachments.iter().cloned().flatten()
    }

    /// The stage.
    pub fn stage(&self) -> Stage {
        self.shader.stage
    }

    /// The windows on descriptor heaps that must be bound when it runs.
    #[inline]
    pub fn windows(&self) -> &[Window] {
        &self.shader.heaps.windows
    }

    /// The size of one invocation's private memory.
    pub fn private_bytes(&self) -> u32 {
        self.shader.private_bytes
    }

    /// Whether there are any image instructions.
    pub fn uses_images(&self) -> bool {
        self.uses_images
    }

    /// The handles of the image, sampler and texel buffer descriptors that select a variant: those that the shader
    /// names with constant indices or takes from short arrays, in increasing order, and then those that the push
    /// constants choose. Bytes past the end of `push_constants` are zeros.
    pub fn image_handles(&self, push_constants: &[u8]) -> impl Iterator<Item = u32> {
        let SpecializedHandles { constant, pushed } = &self.handles;
        constant.iter().copied().chain(pushed.iter().map(|handle| handle.evaluate(push_constants)))
    }

    /// The words of the push constants on which [`Self::image_handles`] depends, as one bit for each.
    pub fn selecting_words(&self) -> u64 {
        self.handles.pushed.iter().fold(0, |words, handle| words | handle.words())
    }

    /// If the workgroups are too small or too narrow for a wave: a shader that runs several consecutive workgroups
    /// along x as one, and how many. Its dispatches must start at zero along x, and pass the original workgroup count.
    pub fn packed(&self) -> Option<(Self, u32)> {
        let packing = pack_workgroups::packing(&self.shader)?;
        let mut packed = self.clone();
        PassManager::new(&Options::default()).pack(&mut packed.shader, packing);
        Some((packed, packing.count))
    }

    /// The general path: a lowered shader that works with any descriptors.
    pub fn general(&self) -> Shader {
        self.lowered(None, Guards::default())
    }

    /// A lowered shader specialised for `static_state`, which has an entry for each of [`Self::image_handles`], and then
    /// any [`Guards::key`]. With descriptors that do not match, the variant is still safe to run.
    pub fn variant(&self, static_state: &[StaticState]) -> Shader {
        let guards = static_state.get(self.handles.len()).copied().map(Guards::of_key).unwrap_or_default();
        self.lowered(Some(KnownStates { handles: &self.handles, states: static_state }), guards)
    }

    fn lowered(&self, known: Option<KnownStates>, guards: Guards) -> Shader {
        let mut variant = self.shader.clone();
        if self.uses_images || guards != Guards::default() {
            PassManager::new(&Options::default()).specialize(&mut variant, known, guards);
        }
        variant
    }
}

/// Turns a translated shader into one function that addresses memory by handles and offsets: the form that the
/// interpreter runs and that [`crate::widen`] takes. Images take the general path.
pub fn lower(shader: Shader, layout: &Layout, options: &Options) -> Result<Shader, LimitError> {
    PassManager::new(options).lower(shader, layout)
}
