//! A pair of shaders, and the kernels that have been made of them.

use super::{LineMode, State};
use crate::{Backend, FloatMode, OutOfMemory, Program};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use tachylite::abi::Header;
use tachylite::graphics::{Attribute, Formats, Linkage, OutputState, fragment_kernel, vertex_kernel};
use tachylite::image::Statics;
use tachylite::ir::{Port, Shader};
use tachylite::{Bound, Options};

/// A stage with this many kernels makes no more for particular images.
const MOST_VARIANTS: usize = 32;

/// The shaders of a graphics pipeline. Kernels are compiled at the first draw that needs them.
pub struct Pipeline {
    vertex: Bound,
    fragment: Option<Bound>,
    linkage: Linkage,
    pub(super) words: VertexWords,
    options: Options,
    backend: Backend,
    vertex_kernels: Kernels<Vec<Attribute>, Program>,
    fragment_kernels: Kernels<(OutputState, Formats, bool), FragmentProgram>,
}

/// Where in a shaded vertex the rasteriser finds what it reads. The position comes first.
pub(super) struct VertexWords {
    pub count: usize,
    pub point_size: Option<usize>,
    pub layer: Option<usize>,
    pub viewport: Option<usize>,
    pub clip_distances: Range<usize>,
    pub cull_distances: Range<usize>,
}

pub(super) struct FragmentProgram {
    pub program: Program,
    pub has_shader: bool,
    pub per_sample: bool,
    /// A bit for each attachment that it touches, and for each that it may change.
    pub uses: u32,
    pub writes: u32,
}

/// Kernels by state and by the images that they are for, where none means any.
struct Kernels<Key, Kernel>(Mutex<Vec<Variant<Key, Kernel>>>);

type Variant<Key, Kernel> = (Key, Vec<Statics>, Arc<Kernel>);

impl<Key, Kernel> Kernels<Key, Kernel> {
    /// # Safety
    /// The header's tables must be valid.
    unsafe fn get(
        &self,
        bound: Option<&Bound>,
        header: &Header,
        is_for: impl Fn(&Key) -> bool,
        compile: impl FnOnce(Option<Shader>) -> Result<(Key, Kernel), OutOfMemory>,
    ) -> Result<Arc<Kernel>, OutOfMemory> {
        // SAFETY: the caller's promise.
        let mut statics =
            bound.map_or(Vec::new(), |bound| unsafe { crate::variants::read_statics(bound, header) }.collect());
        let mut kernels = self.0.lock();
        let find = |statics: &[Statics]| kernels.iter().find(|(state, images, _)| images == statics && is_for(state));
        if find(&statics).is_none() && kernels.len() >= MOST_VARIANTS {
            statics.clear();
        }
        if let Some((_, _, kernel)) = find(&statics) {
            return Ok(kernel.clone());
        }
        let _mode = FloatMode::enter();
        let (state, kernel) = compile(bound.map(|bound| bound.variant(&statics)))?;
        Ok(kernels.push_mut((state, statics, Arc::new(kernel))).2.clone())
    }
}

impl Pipeline {
    /// A pipeline of these shaders.
    pub fn new(vertex: Bound, fragment: Option<Bound>, options: Options, backend: Backend) -> Self {
        let linkage = Linkage::new(&vertex, fragment.as_ref());
        let word = |port| linkage.words_of(port).next();
        let words = VertexWords {
            count: linkage.words(),
            point_size: word(Port::PointSize),
            layer: word(Port::Layer),
            viewport: word(Port::ViewportIndex),
            clip_distances: linkage.words_of(Port::ClipDistance),
            cull_distances: linkage.words_of(Port::CullDistance),
        };
        let (vertex_kernels, fragment_kernels) = (Kernels(Mutex::default()), Kernels(Mutex::default()));
        Self { vertex, fragment, linkage, words, options, backend, vertex_kernels, fragment_kernels }
    }

    /// # Safety
    /// The header's tables must be valid.
    pub(super) unsafe fn vertex_program(
        &self,
        header: &Header,
        attributes: impl Iterator<Item = Attribute> + Clone,
    ) -> Result<Arc<Program>, OutOfMemory> {
        let compile = |shader: Option<Shader>| {
            let attributes: Vec<Attribute> = attributes.clone().collect();
            let kernel = vertex_kernel(&shader.expect("there is a vertex shader"), &self.linkage, &attributes);
            Ok((attributes, Program::new(&kernel, &self.options, self.backend)?))
        };
        // SAFETY: the caller's promise.
        unsafe {
            self.vertex_kernels.get(
                Some(&self.vertex),
                header,
                |known| known.iter().copied().eq(attributes.clone()),
                compile,
            )
        }
    }

    /// # Safety
    /// The header's tables must be valid.
    pub(super) unsafe fn fragment_program(
        &self,
        header: &Header,
        state: &State,
        formats: &Formats,
    ) -> Result<Arc<FragmentProgram>, OutOfMemory> {
        let key = (state.output, *formats, state.line_mode == LineMode::Smooth);
        let compile = |shader: Option<Shader>| {
            let kernel = fragment_kernel(shader.as_ref(), &self.linkage, &key.0, &key.1, key.2);
            let program = Program::new(&kernel.shader, &self.options, self.backend)?;
            let (has_shader, per_sample) = (shader.is_some(), kernel.per_sample);
            Ok((key, FragmentProgram { program, has_shader, per_sample, uses: kernel.uses, writes: kernel.writes }))
        };
        // SAFETY: the caller's promise.
        unsafe { self.fragment_kernels.get(self.fragment.as_ref(), header, |known| *known == key, compile) }
    }
}
