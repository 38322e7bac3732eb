//! Under Wine, runs the Linux program that this executable is named after. `scripts/test-windows` uses it.
//!
//! Wine can start a Linux program itself, but gives it no pipes and never reports its exit status.

#[cfg(windows)]
fn main() -> Result<std::process::ExitCode, Box<dyn std::error::Error>> {
    use std::ffi::{CStr, CString, c_char};
    use std::io::{self, Write};
    use std::os::windows::ffi::OsStrExt;
    use std::path::Path;
    use std::{env, fs};

    #[link(name = "kernel32", kind = "raw-dylib")]
    unsafe extern "C" {
        fn wine_get_unix_file_name(path: *const u16) -> *const c_char;
    }
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "C" {
        fn __wine_unix_spawnvp(arguments: *const *const c_char, waits: i32) -> i32;
    }
    let on_linux = |path: &Path| {
        let wide = Vec::from_iter(path.as_os_str().encode_wide().chain([0]));
        // SAFETY: both strings end in zero. The result is null only if the file's folder is missing.
        unsafe { CStr::from_ptr(wine_get_unix_file_name(wide.as_ptr())) }.to_owned()
    };

    let folder = tempfile::tempdir()?;
    let streams = ["in", "out"].map(|name| folder.path().join(name));
    io::copy(&mut io::stdin(), &mut fs::File::create(&streams[0])?)?;
    let script = c"input=$1 output=$2; shift 2; \"$@\" <\"$input\" >\"$output\" 2>&1";
    let mut arguments = Vec::from([c"/bin/sh", c"-c", script, c"sh"].map(CString::from));
    arguments.extend(streams.iter().map(|path| on_linux(path)));
    arguments.push(CString::new(env::current_exe()?.file_stem().unwrap_or_default().as_encoded_bytes())?);
    for argument in env::args().skip(1) {
        let path = Path::new(&argument);
        arguments.push(if path.is_file() { on_linux(path) } else { CString::new(argument)? });
    }
    let pointers = Vec::from_iter(arguments.iter().map(|it| it.as_ptr()).chain([std::ptr::null()]));
    // SAFETY: the list is of C strings, and ends in null.
    let status = unsafe { __wine_unix_spawnvp(pointers.as_ptr(), true.into()) };
    io::stdout().write_all(&fs::read(&streams[1])?)?;
    Ok((status as u8).into())
}

#[cfg(not(windows))]
fn main() {}
