//! Drives the compiler with the user's settings, and caches its results if there is a pipeline cache.

use crate::fallible::Claim;
use crate::shader::cache::{CodeCache, Key};
use crate::shader::program::Compiled;
use crate::tasks::trace;
use crate::{Backend, FloatMode, OutOfMemory, PipelineName, Program, Settings};
use serde::{Serialize, de::DeserializeOwned};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use tachylite::{Options, PreparedShader, ir};

/// An estimate of the memory for the code that is generated around any shader: fixed-function work, sampling and maths.
const GENERATOR_BYTES: usize = 1 << 20;
/// The passes' peak memory for each IR instruction.
const BYTES_PER_INSTRUCTION: usize = 512;
/// The front end's peak memory for each word of a SPIR-V module.
const BYTES_PER_WORD: usize = 256;

/// Compile options, an optional cache, and a cache key.
///
/// The key grows as callers learn what will be compiled: each [`Self::keyed_by`] hashes in one more dependency.
#[derive(Clone)]
pub struct Compiler {
    options: Options,
    backend: Backend,
    has_perf_map: bool,
    cache: Option<Arc<CodeCache>>,
    key: Key,
    pipeline: PipelineName,
    /// The memory that compiling a variant is expected to need.
    working_bytes: usize,
}

impl Hash for Compiler {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key.hash(hasher);
    }
}

impl From<&Settings> for Compiler {
    fn from(settings: &Settings) -> Self {
        Self::new(settings.compiler_options(), settings.backend).with_perf_map(settings.has_perf_map)
    }
}

impl Compiler {
    /// A compiler with no cache. The target of `backend` replaces that of `options`.
    ///
    /// # Panics
    /// If `backend` is not available on this CPU.
    pub fn new(options: Options, backend: Backend) -> Self {
        assert!(backend.is_available(), "this CPU cannot run the {} back end", backend.name());
        Self {
            options: Options { target: backend.target(), ..options },
            backend,
            has_perf_map: false,
            cache: None,
            key: Key::default(),
            pipeline: PipelineName::default(),
            working_bytes: GENERATOR_BYTES,
        }
    }

    /// Sets whether its programs are listed for `perf`.
    pub(super) fn with_perf_map(self, has_perf_map: bool) -> Self {
        Self { has_perf_map, ..self }
    }

    /// Attaches a cache. `build` must differ between any two builds of the compiler.
    pub fn with_cache(self, cache: Arc<CodeCache>, build: &[u8]) -> Self {
        // The name of the target stands for every CPU feature that its code uses.
        Self { key: Key::default().and((build, self.options, self.backend)), cache: Some(cache), ..self }
    }

    /// Claims the memory to translate a module.
    pub fn claim_to_translate(words: &[u32]) -> Result<Claim, OutOfMemory> {
        Claim::new(GENERATOR_BYTES + words.len() * BYTES_PER_WORD)
    }

    /// Claims the memory to bind a shader to its layout.
    pub fn claim_to_bind(shader: &ir::Shader) -> Result<Claim, OutOfMemory> {
        Claim::new(GENERATOR_BYTES + PreparedShader::expected_size(shader) * BYTES_PER_INSTRUCTION)
    }

    /// Sets the memory estimate to that of compiling a variant of `shader`.
    pub fn sized_for(self, shader: &PreparedShader) -> Self {
        Self { working_bytes: GENERATOR_BYTES + shader.expected_variant_size() * BYTES_PER_INSTRUCTION, ..self }
    }

    /// A copy for results that also depend on another shader stage, whose compiler is `stage`.
    pub fn linked_with(&self, stage: &Self) -> Self {
        // Without a cache, `stage` has no key that covers its shader.
        let cache = self.cache.clone().filter(|_| stage.cache.is_some());
        Self { cache, working_bytes: self.working_bytes.max(stage.working_bytes), ..self.keyed_by(stage) }
    }

    /// Claims the memory to make a variant.
    pub fn claim_memory(&self) -> Result<Claim, OutOfMemory> {
        Claim::new(self.working_bytes)
    }

    /// The name of the pipeline that its programs belong to.
    pub fn pipeline(&self) -> &PipelineName {
        &self.pipeline
    }

    pub(crate) fn backend(&self) -> Backend {
        self.backend
    }

    /// The options that shaders are to be bound with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// A copy whose cache key also covers `what`.
    pub fn keyed_by(&self, what: impl Hash) -> Self {
        Self { key: if self.cache.is_some() { self.key.and(what) } else { self.key }, ..self.clone() }
    }

    /// The cached result for the present key, or else that of `make`, which may depend only on what the key covers.
    pub fn cached<T: Serialize + DeserializeOwned, E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.cached_as(self.key.for_data(), make)
    }

    fn cached_as<T: Serialize + DeserializeOwned, E>(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let _mode = FloatMode::enter();
        let Some(cache) = &self.cache else { return make() };
        cache.get(key).map_or_else(|| make().inspect(|made| cache.insert(key, made)), Ok)
    }

    /// Compiles the shader that `lower` gives, or finds it in the cache under the key extended with `variant`.
    pub fn program(&self, variant: impl Hash, lower: impl FnOnce() -> ir::Shader) -> Result<Program, OutOfMemory> {
        self.program_with_facts(variant, || (lower(), ())).map(|(program, ())| program)
    }

    /// As [`Self::program`], but `lower` also gives facts about the shader, which are cached with the code.
    pub(crate) fn program_with_facts<Facts: Serialize + DeserializeOwned>(
        &self,
        variant: impl Hash,
        lower: impl FnOnce() -> (ir::Shader, Facts),
    ) -> Result<(Program, Facts), OutOfMemory> {
        let _slice = trace::slice(&std::fmt::from_fn(|f| write!(f, "compile: {}", self.pipeline.unique())));
        let claim = self.claim_memory()?;
        let (compiled, facts) = self.cached_as(self.keyed_by(variant).key.for_code(), || {
            let (lowered, facts) = lower();
            drop(claim);
            Ok::<_, OutOfMemory>((Compiled::new(&lowered, &self.options, self.backend)?, facts))
        })?;
        Ok((compiled.load(self.backend, self.pipeline.clone(), self.has_perf_map)?, facts))
    }
}

impl Program {
    /// Finishes compiling the result of [`tachylite::lower`], with no cache.
    ///
    /// # Panics
    /// If `backend` is not available on this CPU.
    pub fn new(lowered: &ir::Shader, options: &Options, backend: Backend) -> Result<Self, OutOfMemory> {
        Compiler::new(*options, backend).program((), || lowered.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callers_value_is_never_taken_for_a_program() {
        let (options, backend) = (Options::default(), Backend::Interpreter);
        let compiler = Compiler::new(options, backend).with_cache(Arc::default(), b"test");
        let shader = || "return".parse::<ir::Shader>().unwrap();
        compiler.keyed_by(7).cached(|| Compiled::new(&shader(), &options, backend)).unwrap();
        let mut compilations = 0;
        for _ in 0..2 {
            let lower = || {
                compilations += 1;
                shader()
            };
            compiler.program(7, lower).unwrap();
        }
        assert_eq!(compilations, 1);
    }
}
