//! The programs of one shader, of which the descriptors choose one when it is dispatched.

use crate::tables::Addresses;
use crate::{Compiler, Dispatcher, Grid, OutOfMemory, PipelineName, Program};
use std::sync::OnceLock;
use tachylite::Bound;
use tachylite::image::StaticState;

/// The most variants of one shader. Descriptors that fit none of them take the general path.
const MAX_VARIANTS: usize = 16;

/// A shader's programs. Without images there is one, compiled at once. With them, each is compiled at its first use.
pub struct Variants {
    pipeline: PipelineName,
    choice: Choice,
    /// The programs for large dispatches of small workgroups.
    packed: Option<Box<Cache>>,
    /// The private memory of one invocation.
    pub(crate) private_bytes: u32,
}

enum Choice {
    Fixed(Program),
    ByImages(Box<Cache>),
}

struct Cache {
    bound: Bound,
    compiler: Compiler,
    /// How many of a dispatch's workgroups each of the programs' own stands for.
    packs: u32,
    /// Filled in order and never emptied, so finding a program takes no lock.
    variants: [OnceLock<Variant>; MAX_VARIANTS],
    general: OnceLock<Result<Program, OutOfMemory>>,
}

struct Variant {
    static_state: Box<[StaticState]>,
    program: Result<Program, OutOfMemory>,
}

impl Variants {
    /// The programs of `bound`, which is what `compiler` is about.
    pub fn new(bound: Bound, compiler: Compiler) -> Result<Self, OutOfMemory> {
        let packed = compiler.claim_memory().map(|_claim| bound.packed())?;
        let packed = packed.map(|(bound, packs)| Cache::new(bound, compiler.about("packed"), packs));
        let (pipeline, private_bytes) = (compiler.pipeline().clone(), bound.private_bytes());
        let choice = if bound.uses_images() {
            Choice::ByImages(Cache::new(bound, compiler, 1))
        } else {
            Choice::Fixed(compiler.program((), || bound.general())?)
        };
        Ok(Self { pipeline, choice, packed, private_bytes })
    }

    /// The name of its pipeline.
    pub fn pipeline(&self) -> &PipelineName {
        &self.pipeline
    }

    /// Whether the shader has any image instructions.
    pub fn uses_images(&self) -> bool {
        matches!(self.choice, Choice::ByImages(_))
    }

    /// The program for the descriptors in some tables.
    pub(crate) fn choose(&self, addresses: Addresses) -> Result<&Program, OutOfMemory> {
        match &self.choice {
            Choice::Fixed(program) => Ok(program),
            Choice::ByImages(cache) => cache.choose(addresses),
        }
    }

    /// The program for a dispatch with the dispatcher's present tables. Small workgroups share waves if there are enough
    /// to keep all threads busy.
    ///
    /// # Safety
    /// As for [`Dispatcher::dispatch`].
    pub unsafe fn choose_for_grid(&self, grid: Grid, dispatcher: &Dispatcher) -> Result<&Program, OutOfMemory> {
        let gains = |packs: u32| {
            let packed = grid.packed(packs).workgroups();
            grid.base[0] == 0 && grid.count[0] >= packs / 4 && packed >= dispatcher.threads() as u64
        };
        // SAFETY: the caller's promise.
        let addresses = unsafe { dispatcher.addresses() };
        match self.packed.as_ref().filter(|cache| gains(cache.packs)) {
            Some(cache) => cache.choose(addresses),
            None => self.choose(addresses),
        }
    }
}

impl Cache {
    fn new(bound: Bound, compiler: Compiler, packs: u32) -> Box<Self> {
        let (variants, general) = Default::default();
        Box::new(Self { bound, compiler, packs, variants, general })
    }

    fn choose(&self, addresses: Addresses) -> Result<&Program, OutOfMemory> {
        let static_state = addresses.static_state(&self.bound);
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
            .program(static_state, || self.bound.variant(static_state))
            .map(|program| program.packing(self.packs))
    }
}
