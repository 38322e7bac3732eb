//! Makes programs as the settings ask, and remembers them if there is a cache.

use crate::cache::{CodeCache, Key};
use crate::program::Compiled;
use crate::{Backend, FloatMode, OutOfMemory, PipelineName, Program, Settings};
use serde::{Serialize, de::DeserializeOwned};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use tachylite::{Options, ir};

/// How to compile. It also carries the key of all that is known so far about what will be compiled.
#[derive(Clone)]
pub struct Compiler {
    options: Options,
    backend: Backend,
    has_perf_map: bool,
    cache: Option<Arc<CodeCache>>,
    key: Key,
    pipeline: PipelineName,
}

impl Hash for Compiler {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key.hash(hasher);
    }
}

impl From<&Settings> for Compiler {
    fn from(settings: &Settings) -> Self {
        Self { has_perf_map: settings.has_perf_map, ..Self::new(settings.compiler_options(), settings.backend) }
    }
}

impl Compiler {
    /// A compiler with no cache.
    ///
    /// # Panics
    /// If `backend` is not available on this CPU.
    pub fn new(options: Options, backend: Backend) -> Self {
        assert!(backend.is_available(), "this CPU cannot run the {} back end", backend.name());
        Self {
            options,
            backend,
            has_perf_map: false,
            cache: None,
            key: Key::default(),
            pipeline: PipelineName::default(),
        }
    }

    /// The same, with a cache. `build` must differ between any two builds of the compiler.
    pub fn with_cache(self, cache: Arc<CodeCache>, build: &[u8]) -> Self {
        // A back end needs one fixed set of CPU features, so it stands for them.
        Self { key: Key::default().and((build, self.options, self.backend)), cache: Some(cache), ..self }
    }

    /// The name of the pipeline that its programs belong to.
    pub fn pipeline(&self) -> &PipelineName {
        &self.pipeline
    }

    /// The options that shaders are to be bound with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The same, for results that depend on `what` as well.
    pub fn about(&self, what: impl Hash) -> Self {
        Self { key: if self.cache.is_some() { self.key.and(what) } else { self.key }, ..self.clone() }
    }

    /// What `make` gives, or gave before. It may depend only on what this compiler is about.
    pub fn remember<T: Serialize + DeserializeOwned, E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let _mode = FloatMode::enter();
        let Some(cache) = &self.cache else { return make() };
        cache.get(self.key).map_or_else(|| make().inspect(|made| cache.insert(self.key, made)), Ok)
    }

    /// The program of the shader that `lower` gives, which may depend on `variant` too.
    pub fn program(&self, variant: impl Hash, lower: impl FnOnce() -> ir::Shader) -> Result<Program, OutOfMemory> {
        self.program_with_facts(variant, || (lower(), ())).map(|(program, ())| program)
    }

    /// As [`Self::program`], with what else was learned in lowering.
    pub(crate) fn program_with_facts<Facts: Serialize + DeserializeOwned>(
        &self,
        variant: impl Hash,
        lower: impl FnOnce() -> (ir::Shader, Facts),
    ) -> Result<(Program, Facts), OutOfMemory> {
        let (compiled, facts) = self.about(("program", variant)).remember(|| {
            let (lowered, facts) = lower();
            Ok((Compiled::new(&lowered, &self.options, self.backend)?, facts))
        })?;
        Ok((compiled.load(self.pipeline.clone(), self.has_perf_map)?, facts))
    }
}
