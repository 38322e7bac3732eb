//! The pipeline cache that pipelines are made with.

use crate::{Error, Gpu, check};
use ash::vk;

impl Gpu {
    /// Replaces the pipeline cache with one initialised from `data`, or with no cache.
    pub fn use_cache(&self, data: Option<&[u8]>) -> Result<(), Error> {
        // SAFETY: the structure is valid, and the old cache is ours or null.
        unsafe {
            let create = |data| {
                self.device.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default().initial_data(data), None)
            };
            let cache = check("vkCreatePipelineCache", data.map(create).transpose())?;
            self.device.destroy_pipeline_cache(self.cache.replace(cache.unwrap_or_default()), None);
        }
        Ok(())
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
