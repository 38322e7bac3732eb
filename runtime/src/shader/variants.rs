//! The variants of a compute or ray tracing shader: programs specialised for image formats and samplers. The bound
//! descriptors choose one at each dispatch.

use crate::memory::tables::AddressMap;
use crate::{Compiler, OutOfMemory, PipelineName, Program};
use std::sync::OnceLock;
use tachylite::PreparedShader;
use tachylite::image::StaticState;

/// The limit on one shader's variants. Descriptors that match none of them get the general program.
const MAX_VARIANTS: usize = 16;

/// A shader's programs. A shader without images has one, compiled at once. Otherwise each variant is compiled at its
/// first use.
pub struct Variants {
    pipeline: PipelineName,
    programs: Programs,
    /// The packed programs, for large dispatches of small workgroups.
    packed: Option<Box<VariantCache>>,
    /// The private memory of one invocation.
    pub(crate) private_bytes: u32,
}

enum Programs {
    Fixed(Program),
    ByImages(Box<VariantCache>),
}

struct VariantCache {
    prepared: PreparedShader,
    compiler: Compiler,
    /// How many of the application's workgroups one workgroup of these programs does.
    pack_size: u32,
    /// Filled in order and never emptied, so finding a program takes no lock.
    variants: [OnceLock<Variant>; MAX_VARIANTS],
    general: OnceLock<Result<Program, OutOfMemory>>,
}

struct Variant {
    static_state: Box<[StaticState]>,
    program: Result<Program, OutOfMemory>,
}

impl Variants {
    /// The programs of `prepared`, which the key of `compiler` must cover.
    pub fn new(prepared: PreparedShader, compiler: Compiler) -> Result<Self, OutOfMemory> {
        let packed = compiler.claim_memory().map(|_claim| prepared.packed())?;
        let packed =
            packed.map(|(prepared, pack_size)| VariantCache::new(prepared, compiler.keyed_by("packed"), pack_size));
        let (pipeline, private_bytes) = (compiler.pipeline().clone(), prepared.private_bytes());
        let programs = if prepared.uses_images() {
            Programs::ByImages(VariantCache::new(prepared, compiler, 1))
        } else {
            Programs::Fixed(compiler.program((), || prepared.general())?)
        };
        Ok(Self { pipeline, programs, packed, private_bytes })
    }

    /// The name of its pipeline.
    pub fn pipeline(&self) -> &PipelineName {
        &self.pipeline
    }

    /// Whether the shader has any image instructions.
    pub fn uses_images(&self) -> bool {
        matches!(self.programs, Programs::ByImages(_))
    }

    /// The program for the descriptors that are bound.
    pub(crate) fn choose(&self, addresses: AddressMap) -> Result<&Program, OutOfMemory> {
        match &self.programs {
            Programs::Fixed(program) => Ok(program),
            Programs::ByImages(cache) => cache.choose(addresses),
        }
    }

    /// As [`Self::choose`], but the packed program if there is one and its pack size `is_worth_packing`.
    pub(crate) fn choose_packed(
        &self,
        addresses: AddressMap,
        is_worth_packing: impl Fn(u32) -> bool,
    ) -> Result<&Program, OutOfMemory> {
        match self.packed.as_ref().filter(|cache| is_worth_packing(cache.pack_size)) {
            Some(cache) => cache.choose(addresses),
            None => self.choose(addresses),
        }
    }
}

impl VariantCache {
    fn new(prepared: PreparedShader, compiler: Compiler, pack_size: u32) -> Box<Self> {
        let (variants, general) = Default::default();
        Box::new(Self { prepared, compiler, pack_size, variants, general })
    }

    fn choose(&self, addresses: AddressMap) -> Result<&Program, OutOfMemory> {
        let static_state = addresses.static_state(&self.prepared);
        self.find(&static_state).as_ref().map_err(|&error| error)
    }

    fn find(&self, static_state: &[StaticState]) -> &Result<Program, OutOfMemory> {
        let specialize = || Variant { static_state: static_state.into(), program: self.compile(static_state) };
        match self.variants.iter().map(|slot| slot.get_or_init(specialize)).find(|it| *it.static_state == *static_state)
        {
            Some(variant) => &variant.program,
            None => self.general.get_or_init(|| self.compile(&[])),
        }
    }

    fn compile(&self, static_state: &[StaticState]) -> Result<Program, OutOfMemory> {
        self.compiler
            .program(static_state, || self.prepared.variant(static_state))
            .map(|program| program.packing(self.pack_size))
    }
}
