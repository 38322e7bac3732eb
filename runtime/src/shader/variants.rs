//! The variants of a compute or ray tracing shader: programs specialised for image formats and samplers. The bound
//! descriptors choose one at each dispatch.

use super::variant_cache::VariantCache;
use crate::memory::tables::AddressMap;
use crate::{Backend, Compiler, OutOfMemory, PipelineName, Program};
use std::borrow::Cow;
use std::sync::Arc;
use tachylite::PreparedShader;

/// A shader's programs. A shader without images has one, compiled at once. Otherwise each variant is compiled at its
/// first use.
pub struct Variants {
    programs: Box<LazyPrograms>,
    /// The program of a shader without images, for when it needs no guards.
    fixed: Option<Arc<Program>>,
    /// The programs of the packed shader, if it has one, for large dispatches of small or narrow workgroups.
    packed: Option<Box<LazyPrograms>>,
    /// The private memory of one invocation.
    pub(crate) private_bytes: u32,
}

/// A shader whose programs are compiled at their first use.
struct LazyPrograms {
    prepared: PreparedShader,
    compiler: Compiler,
    /// How many of the application's workgroups one workgroup of these programs does.
    pack_size: u32,
    cache: VariantCache<(), Arc<Program>>,
}

impl Variants {
    /// The programs of `prepared`, which must depend only on what the pipeline cache key of `compiler` covers.
    pub fn new(prepared: PreparedShader, compiler: Compiler) -> Result<Self, OutOfMemory> {
        // The interpreter has no waves to fill, and keeps every value of every invocation of a workgroup.
        let has_waves = compiler.backend() != Backend::Interpreter;
        let packed = compiler.claim_memory().map(|_claim| has_waves.then(|| prepared.packed()).flatten())?;
        let packed =
            packed.map(|(prepared, pack_size)| LazyPrograms::new(prepared, compiler.keyed_by("packed"), pack_size));
        let fixed = (!prepared.uses_images()).then(|| compiler.program((), || prepared.general())).transpose()?;
        let private_bytes = prepared.private_bytes();
        Ok(Self {
            programs: LazyPrograms::new(prepared, compiler, 1),
            fixed: fixed.map(Arc::new),
            packed,
            private_bytes,
        })
    }

    /// The name of its pipeline.
    pub fn pipeline(&self) -> &PipelineName {
        self.programs.compiler.pipeline()
    }

    /// The shader that they are compiled from.
    pub fn prepared(&self) -> &PreparedShader {
        &self.programs.prepared
    }

    /// The program for the descriptors that are bound. The next choice may evict one that is not borrowed, so the
    /// caller must keep it until the jobs that run it have ended.
    pub(crate) fn choose(
        &self,
        addresses: AddressMap,
        push_constants: &[u8],
    ) -> Result<Cow<'_, Arc<Program>>, OutOfMemory> {
        match &self.fixed {
            Some(program) if addresses.guards().key().is_none() => Ok(Cow::Borrowed(program)),
            _ => self.programs.choose(addresses, push_constants),
        }
    }

    /// As [`Self::choose`], but the packed program if there is one and its pack size `is_worth_packing`.
    pub(crate) fn choose_packed(
        &self,
        addresses: AddressMap,
        push_constants: &[u8],
        is_worth_packing: impl Fn(u32) -> bool,
    ) -> Result<Cow<'_, Arc<Program>>, OutOfMemory> {
        match self.packed.as_ref().filter(|packed| is_worth_packing(packed.pack_size)) {
            Some(programs) => programs.choose(addresses, push_constants),
            None => self.choose(addresses, push_constants),
        }
    }
}

impl LazyPrograms {
    fn new(prepared: PreparedShader, compiler: Compiler, pack_size: u32) -> Box<Self> {
        Box::new(Self { prepared, compiler, pack_size, cache: VariantCache::new() })
    }

    fn choose(&self, addresses: AddressMap, push_constants: &[u8]) -> Result<Cow<'_, Arc<Program>>, OutOfMemory> {
        let compile = |images: &[_]| {
            Ok(Arc::new(self.compiler.program(images, || self.prepared.variant(images))?.packing(self.pack_size)))
        };
        self.cache.get(&(), &addresses.static_state(&self.prepared, push_constants), compile).map(Cow::Owned)
    }
}
