//! The working memory that a thread keeps from one job to the next.

use crate::OutOfMemory;
use crate::fallible::try_box;
use std::any::Any;

/// A thread's working memory. The jobs choose its type, so the scheduler need not know of shaders' frames.
#[derive(Default)]
pub(crate) struct Scratch(Option<Box<dyn Any + Send>>);

impl Scratch {
    /// The memory that the last job left, if it is a `T`, and otherwise a new one.
    #[inline]
    pub fn get<T: Default + Send + 'static>(&mut self) -> Result<&mut T, OutOfMemory> {
        if !self.0.as_deref().is_some_and(|kept| kept.is::<T>()) {
            self.0 = Some(try_box(T::default())?);
        }
        Ok(self.0.as_deref_mut().and_then(|kept| kept.downcast_mut()).expect("it is a `T` by now"))
    }
}
