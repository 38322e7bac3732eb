//! Fuzzes the reader of pipeline caches.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tachylite_fuzz::keep_if_it_panics("cache", data, || _ = tachylite_fuzz::cache::read(data));
});
