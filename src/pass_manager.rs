//! The wrapper through which every pass runs, like NIR's `NIR_PASS`. [`crate::pass_list`] has their order.

use crate::ir::{Level, Levels, Shader, verify_between};
use crate::{Options, Pass};
use std::convert::Infallible;
use std::time::{Duration, Instant};

/// Hears of each pass that has run, with the time that it took and the shader that it left.
pub type Observer<'a> = &'a mut dyn FnMut(Pass, Duration, &Shader);

/// Runs passes. After each, it tells its observer and, in debug builds, verifies the shader.
pub struct PassManager<'a> {
    pub(crate) options: Options,
    /// The levels that the next passes' results are verified against.
    pub(crate) levels: Levels,
    observer: Option<Observer<'a>>,
}

impl<'a> PassManager<'a> {
    /// A manager with no observer, which reads no clock.
    pub fn new(options: &Options) -> Self {
        Self { options: *options, levels: Level::Translated.only(), observer: None }
    }

    /// A manager that calls `observer` after each pass.
    pub fn observed(options: &Options, observer: Observer<'a>) -> Self {
        Self { observer: Some(observer), ..Self::new(options) }
    }

    /// Runs `body` as `pass`. A pass that fails may leave the shader in any state, so nothing looks at it then.
    pub(crate) fn try_run<T, E>(
        &mut self,
        pass: Pass,
        shader: &mut Shader,
        body: impl FnOnce(&mut Shader) -> Result<T, E>,
    ) -> Result<T, E> {
        let start = self.observer.is_some().then(Instant::now);
        let result = body(shader)?;
        if let (Some(observer), Some(start)) = (&mut self.observer, start) {
            observer(pass, start.elapsed(), shader);
        }
        if cfg!(debug_assertions)
            && let Err(error) = verify_between(shader, self.levels.clone())
        {
            panic!("the IR is broken after the {} pass: {error}\n{shader}", pass.name());
        }
        Ok(result)
    }

    /// [`Self::try_run`] for a pass that cannot fail.
    pub(crate) fn run<T>(&mut self, pass: Pass, shader: &mut Shader, body: impl FnOnce(&mut Shader) -> T) -> T {
        let Ok(result) = self.try_run(pass, shader, |shader| Ok::<_, Infallible>(body(shader)));
        result
    }
}
