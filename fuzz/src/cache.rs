//! Reads damaged pipeline caches.
//!
//! An input is a byte and then a cache's data. If the byte is odd, the first entry's checksum is made right, so that
//! its value is decoded. Such a forged entry is never run: the checksum is all that guards against damage there.

use crate::compile::Compilation;
use std::convert::Infallible;
use std::sync::Arc;
use tachylite::PreparedShader;
use tachylite_runtime::{Backend, CodeCache, Compiler};
use xxhash_rust::xxh3::xxh3_128;

fn compilers(cache: &Arc<CodeCache>) -> impl Iterator<Item = Compiler> {
    Backend::available().map(|backend| Compiler::new(Default::default(), backend).with_cache(cache.clone(), b"fuzz"))
}

/// The inputs that hold what a compute shader leaves in a cache: each entry alone, and then all of them.
pub fn seeds(module: &[u32]) -> Vec<Vec<u8>> {
    let (cache, prepared) = (Arc::default(), Compilation::new(module).bind(module).expect("a seed compiles"));
    for compiler in compilers(&cache) {
        let Ok(_) = compiler.cached(|| Ok::<_, Infallible>(prepared.clone()));
        compiler.program((), || prepared.general()).unwrap();
    }
    let entries = cache.entries().unwrap();
    let forged = entries.iter().map(|entry| [&[1], &entry[..]].concat());
    forged.chain([[&[0], &entries.concat()[..]].concat()]).collect()
}

/// Reads an input, looks up what [`seeds`] would have put in it, and gives the number of entries.
pub fn read(input: &[u8]) -> usize {
    let Some((&choice, data)) = input.split_first() else { return 0 };
    let mut data = data.to_vec();
    if choice & 1 == 1 {
        forge(&mut data);
    }
    let cache = Arc::new(open(&data));
    let (entries, copy) = (cache.entries().unwrap(), CodeCache::default());
    copy.merge(&open(&entries.concat())).unwrap();
    assert!(copy.entries().unwrap() == entries && entries.concat().len() <= data.len());

    for compiler in compilers(&cache) {
        _ = compiler.cached::<PreparedShader, ()>(|| Err(()));
        _ = compiler.program((), || "return".parse().expect("it is a shader"));
    }
    entries.len()
}

#[expect(unsafe_code)]
fn open(data: &[u8]) -> CodeCache {
    // SAFETY: this module runs no program.
    unsafe { CodeCache::from_data(data) }.unwrap()
}

/// Makes all the data one entry, with the right length and checksum.
fn forge(data: &mut [u8]) -> Option<()> {
    let len = data.len() as u64;
    let (checksum, rest) = data.split_first_chunk_mut()?;
    *rest.first_chunk_mut()? = len.to_le_bytes();
    *checksum = xxh3_128(rest).to_le_bytes();
    Some(())
}
