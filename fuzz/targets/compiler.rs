//! Fuzzes the front end and the whole compiler.

#![no_main]

use fastrand::Rng;
use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use tachylite_harness::tools::{to_bytes, to_words};

fuzz_target!(|data: &[u8]| {
    tachylite_fuzz::keep_if_it_panics("compiler", data, || _ = tachylite_fuzz::compile(&to_words(data)));
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let random = &mut Rng::with_seed(seed.into());
    // Sometimes use libFuzzer's byte mutations. They break instruction boundaries, and know the constants that the code
    // compares against.
    if random.u8(..16) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    let words = tachylite_fuzz::mutate(&to_words(&data[..size]), random);
    put(&words, &mut data[..max_size])
});

fuzz_crossover!(|host: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    put(&tachylite_fuzz::cross(&to_words(host), &to_words(donor), &mut Rng::with_seed(seed.into())), out)
});

fn put(words: &[u32], out: &mut [u8]) -> usize {
    out.iter_mut().zip(to_bytes(words)).map(|(to, byte)| *to = byte).count()
}
