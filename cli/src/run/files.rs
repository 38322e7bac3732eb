//! The files behind buffers: NumPy arrays or raw bytes.

use super::arguments::{Argument, Direction, FileArgument};
use anyhow::{Context, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, TypeChar, WriteOptions, WriterBuilder};
use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tachylite_compute::Buffer;
use tempfile::NamedTempFile;

/// The room for an array's header.
const MOST_HEADER_BYTES: usize = 1 << 20;

pub struct Files(Vec<Entry>);

struct Entry {
    contents: Contents,
    /// Where it is saved, with links followed.
    target: Option<PathBuf>,
}

struct Contents {
    header: Vec<u8>,
    buffer: Buffer,
    /// The size of the elements, if the file has them big-endian.
    swapped: Option<usize>,
}

impl Files {
    /// Reads the inputs, and makes sure that the outputs can be written, without touching them.
    pub fn open<'a>(arguments: impl Iterator<Item = &'a Argument>) -> anyhow::Result<Self> {
        let mut entries: Vec<Entry> = Vec::new();
        for argument in arguments {
            let Argument::File(file) = argument else { continue };
            let entry = Entry::open(file).with_context(|| file.path.display().to_string())?;
            let is_taken = entry.target.is_some() && entries.iter().any(|other| other.target == entry.target);
            ensure!(!is_taken, "{} is the output of two arguments", file.path.display());
            entries.push(entry);
        }
        Ok(Self(entries))
    }

    /// A buffer for each argument that is a file.
    pub fn buffers(&mut self) -> impl Iterator<Item = &mut Buffer> {
        self.0.iter_mut().map(|entry| &mut entry.contents.buffer)
    }

    /// Writes every output beside its file before it replaces any, so that a full disk loses nothing.
    pub fn save(self) -> anyhow::Result<()> {
        let mut drafts = Vec::new();
        for Entry { contents, target } in self.0 {
            let Some(target) = target else { continue };
            drafts
                .extend(contents.write(&target).with_context(|| target.display().to_string())?.map(|it| (it, target)));
        }
        for (draft, target) in drafts {
            draft.persist(&target).map_err(|error| error.error).with_context(|| target.display().to_string())?;
        }
        Ok(())
    }
}

impl Entry {
    fn open(&FileArgument { ref path, direction }: &FileArgument) -> anyhow::Result<Self> {
        let is_array = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"));
        let contents = match direction {
            Direction::In | Direction::InOut => Contents::read(path, is_array)?,
            Direction::Out(number, count) => {
                let buffer = Buffer::zeroed(count.saturating_mul(number.ty.bytes().into()) as usize)?;
                let mut header = Vec::new();
                if is_array {
                    let order = if number.ty.bytes() == 1 { '|' } else { '<' };
                    let dtype = DType::Plain(format!("{order}{}{}", number.letter, number.ty.bytes()).parse()?);
                    WriteOptions::new_header_only()
                        .dtype(dtype)
                        .shape(&[count])
                        .writer(&mut header)
                        .write_header_only()?;
                }
                Contents { header, buffer, swapped: None }
            }
        };
        if let Direction::In = direction {
            return Ok(Self { contents, target: None });
        }
        let target = fs::canonicalize(path).or_else(|_| {
            let path = std::path::absolute(path)?;
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { bail!("it is not a file") };
            Ok(fs::canonicalize(folder)?.join(name))
        })?;
        draft_for(&target)?;
        Ok(Self { contents, target: Some(target) })
    }
}

/// The file that will replace `target`. A device or a pipe is not replaced, and has none.
fn draft_for(target: &Path) -> anyhow::Result<Option<NamedTempFile>> {
    let existing = fs::metadata(target).ok();
    if let Some(existing) = &existing {
        ensure!(!existing.is_dir(), "it is a directory");
        ensure!(!existing.permissions().readonly(), "it is read-only");
        if !existing.is_file() {
            return Ok(None);
        }
    }
    let folder = target.parent().context("it is not a file")?;
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    existing.map_or(Ok(()), |existing| draft.as_file().set_permissions(existing.permissions()))?;
    Ok(Some(draft))
}

impl Contents {
    fn read(path: &Path, is_array: bool) -> anyhow::Result<Self> {
        let (file, most, mut bytes) = (File::open(path)?, (Buffer::MOST_BYTES + MOST_HEADER_BYTES) as u64, Vec::new());
        ensure!(file.metadata()?.len() <= most, "it passes the limit of {} bytes for a buffer", Buffer::MOST_BYTES);
        file.take(most).read_to_end(&mut bytes)?;
        let (header_len, swapped) = if is_array { inspect_array(&bytes)? } else { (0, None) };
        let (header, data) = bytes.split_at(header_len);
        let mut contents = Self { header: header.into(), buffer: Buffer::from_slice(data)?, swapped };
        contents.swap();
        Ok(contents)
    }

    fn swap(&mut self) {
        if let Some(size) = self.swapped {
            self.buffer.as_mut_slice::<u8>().chunks_mut(size).for_each(<[u8]>::reverse);
        }
    }

    fn write(mut self, target: &Path) -> anyhow::Result<Option<NamedTempFile>> {
        self.swap();
        let draft = draft_for(target)?;
        let mut file = draft.as_ref().map_or_else(|| File::create(target), |draft| draft.as_file().try_clone())?;
        file.write_all(&self.header)?;
        file.write_all(self.buffer.as_mut_slice())?;
        Ok(draft)
    }
}

/// Checks a `.npy` file. Gives the size of its header, and that of its elements if they are big-endian.
fn inspect_array(bytes: &[u8]) -> anyhow::Result<(usize, Option<usize>)> {
    let start = &bytes[..bytes.len().min(MOST_HEADER_BYTES)];
    let mut rest = start;
    let header = NpyHeader::from_reader(&mut rest).context("it is not a NumPy array")?;
    let (header_len, dtype) = (start.len() - rest.len(), header.dtype());
    let Some(size) = dtype.num_bytes().filter(|_| !dtype.uses_pickled_array()) else {
        bail!("the array holds Python objects, not numbers");
    };
    let needed = header.shape().iter().fold(size as u64, |bytes, &len| bytes.saturating_mul(len));
    let found = (bytes.len() - header_len) as u64;
    ensure!(found == needed, "the array's header promises {needed} bytes, but {found} follow it");
    let swapped = match &dtype {
        DType::Plain(plain) if plain.endianness() == Endianness::Big => match plain.type_char() {
            TypeChar::Complex => Some(size / 2),
            TypeChar::UnicodeStr => Some(4),
            _ => Some(size),
        },
        _ if dtype.descr().contains("'>") => bail!("the array has big-endian fields; save it as little-endian"),
        _ => None,
    };
    Ok((header_len, swapped.filter(|&size| size > 1)))
}
