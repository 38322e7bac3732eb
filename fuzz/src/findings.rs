//! Lets a fuzzer carry on past a panic, so that one run finds many faults.

use std::cell::RefCell;
use std::panic::{self, UnwindSafe};
use std::path::Path;
use std::sync::Once;
use std::{fs, hash::BuildHasher};

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `test`. If it panics, prints why and keeps `input` in `fuzz/artifacts/TARGET`, unless a smaller input that
/// panicked in the same way is there.
pub fn keep_if_it_panics(target: &str, input: &[u8], test: impl FnOnce() + UnwindSafe) {
    // This replaces libFuzzer's hook, which aborts.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string()))));
    if panic::catch_unwind(test).is_ok() {
        return;
    }
    let message = LAST_PANIC.take();
    let mut lines = message.lines();
    let (location, cause) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let kind = rustc_hash::FxBuildHasher.hash_one((location, cause.replace(char::is_numeric, "")));
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("artifacts/{target}/panic-{kind:016x}"));
    if fs::metadata(&path).is_ok_and(|known| known.len() < input.len() as u64) {
        return;
    }
    eprintln!("{}: {location} {cause}", path.display());
    fs::write(&path, input).and_then(|()| fs::write(path.with_extension("txt"), message)).expect("cargo fuzz makes it");
}
