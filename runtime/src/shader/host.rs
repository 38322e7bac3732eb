//! The function that generated code calls to make a request of the runtime.

use super::program::ImageCaches;
use super::routines;
use super::services::{PrivateWords, WaveWords, serve};
use crate::memory::tables::AddressMap;
use crate::tasks::cancellation::CancelFlag;
use fearless_simd::Level;
use tachylite::abi::Header;
use tachylite::ir::Service;

/// The address of that function, for [`Header::host`].
pub(crate) fn entry_address() -> u64 {
    #[cfg(target_arch = "x86_64")]
    unsafe extern "sysv64" fn entry(frame: *mut u8) {
        // SAFETY: only running shaders call this.
        unsafe { serve_frame(frame) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    unsafe extern "C" fn entry(frame: *mut u8) {
        // SAFETY: only running shaders call this.
        unsafe { serve_frame(frame) }
    }

    // The type proves that the callback has the convention by which generated code calls it.
    let entry: tachylite::backend::FrameFn = entry;
    entry as *const () as u64
}

/// Serves the request in a frame.
///
/// # Safety
/// The frame must start with the header of a workgroup that this thread is running, and that has just made the request.
unsafe fn serve_frame(frame: *mut u8) {
    // SAFETY: a trusted program passes its header, and a request for words of its private memory. If it has image
    // requests, its frame was prepared with the caches that they need.
    unsafe {
        let header = &*frame.cast::<Header>();
        let (request, flag) = (&header.request, CancelFlag::of(header));
        // Private memory is interleaved by lane: each word of the request is a row, with a column for each lane.
        let words = PrivateWords::new(request.words_address() as *mut u32, request.lanes, request.words);
        let wave = WaveWords::new(words, request.first as usize, request.active);
        let serve = || match Service::ALL[request.service as usize] {
            Service::Image => {
                routines::call(header).unwrap_or_else(|_| flag.fail("sampling an image: out of host memory"))
            }
            Service::DecodePage => {
                let cache = (*(header.images as *mut ImageCaches)).pages.as_mut().expect("the shader reads pages");
                let addresses = AddressMap::new(&header.tables);
                wave.invocations().for_each(|(_, words)| words.write(0, &cache.serve(addresses, &words.read(0))));
            }
            service => serve(header, Level::new(), service, std::iter::once(wave)),
        };
        // Nothing can unwind through generated code.
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve)).is_err() {
            flag.fail("the driver panicked while it served a shader");
        }
    }
}
