//! The pipeline cache that pipelines are made with.

use crate::{Error, Gpu, check};
use ash::vk;

impl Gpu {
    /// Replaces the pipeline cache with an empty one.
    pub fn start_cache(&self) -> Result<(), Error> {
        // SAFETY: there is no data.
        unsafe { self.load_cache(&[]) }
    }

    /// Replaces the pipeline cache with one that starts as `data`.
    ///
    /// # Safety
    /// The driver runs the code in it, so `data` must be empty or have come from [`Self::cache_data`].
    pub unsafe fn load_cache(&self, data: &[u8]) -> Result<(), Error> {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        // SAFETY: the caller's promise.
        let cache = check("vkCreatePipelineCache", unsafe { self.device.create_pipeline_cache(&info, None) })?;
        self.stop_cache();
        self.cache.set(cache);
        Ok(())
    }

    /// Destroys the pipeline cache, if there is one.
    pub fn stop_cache(&self) {
        // SAFETY: the cache is ours or null.
        unsafe { self.device.destroy_pipeline_cache(self.cache.take(), None) };
    }

    /// The handle, for calls that this crate does not wrap. It is null if there is no cache.
    pub fn cache(&self) -> vk::PipelineCache {
        self.cache.get()
    }

    /// What the cache holds.
    ///
    /// # Panics
    /// If there is none.
    pub fn cache_data(&self) -> Result<Vec<u8>, Error> {
        assert!(self.cache() != vk::PipelineCache::null(), "there is no cache");
        // SAFETY: the cache is live.
        check("vkGetPipelineCacheData", unsafe { self.device.get_pipeline_cache_data(self.cache()) })
    }
}
