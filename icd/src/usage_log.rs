//! Tells `tachylite exec` whether the program listed the device, and whether it went on to use it.

use std::fs::File;
use std::io::Write;
use std::sync::Once;
use tachylite_runtime::Settings;

pub fn note_listed() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| append(Settings::DEVICE_LISTED));
}

pub fn note_created() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| append(Settings::DEVICE_CREATED));
}

/// The file is never created here, since a process may outlive the command that reads it.
fn append(line: &str) {
    if let Some(path) = std::env::var_os(Settings::USAGE_LOG) {
        let _ = File::options().append(true).open(path).and_then(|mut log| log.write_all(line.as_bytes()));
    }
}
