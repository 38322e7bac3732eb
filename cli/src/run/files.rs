//! The files behind buffers: NumPy arrays or raw bytes.

use super::arguments::{Argument, FileArgument, FileDirection};
use super::npy::{Array, MAX_HEADER_BYTES};
use anyhow::{Context, bail, ensure};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use tachylite_compute::{Buffer, NumberType};
use tachylite_runtime::escape_controls;
use tempfile::NamedTempFile;

/// The file arguments of one run, in order.
pub struct Files(Vec<BufferFile>);

struct BufferFile {
    contents: FileContents,
    /// The path to save to, with symbolic links resolved, or `None` for an input.
    target: Option<PathBuf>,
}

struct FileContents {
    /// None for raw bytes.
    array: Option<Array>,
    buffer: Buffer,
}

impl Files {
    /// Reads the inputs, and checks that the outputs are writable without changing them. Each argument comes with the
    /// scalar types that the shader or kernel declares for it.
    pub fn open<'a>(arguments: impl Iterator<Item = (&'a Argument, Vec<NumberType>)>) -> anyhow::Result<Self> {
        let mut entries: Vec<BufferFile> = Vec::new();
        for (argument, wanted) in arguments {
            let Argument::File(file) = argument else { continue };
            let entry = BufferFile::open(file, &wanted).with_context(|| file.path.display().to_string())?;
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

    /// Writes every output to a temporary file before renaming any into place, so that a full disk loses nothing.
    pub fn save(self) -> anyhow::Result<()> {
        let mut temp_files = Vec::new();
        for BufferFile { contents, target } in self.0 {
            let Some(target) = target else { continue };
            temp_files
                .extend(contents.write(&target).with_context(|| target.display().to_string())?.map(|it| (it, target)));
        }
        for (temp_file, target) in temp_files {
            temp_file.persist(&target).map_err(|error| error.error).with_context(|| target.display().to_string())?;
        }
        Ok(())
    }
}

impl BufferFile {
    fn open(file @ FileArgument { path, direction }: &FileArgument, wanted: &[NumberType]) -> anyhow::Result<Self> {
        let contents = FileContents::open(file, wanted)?;
        if let FileDirection::In = direction {
            return Ok(Self { contents, target: None });
        }
        let target = fs::canonicalize(path).or_else(|_| {
            let path = std::path::absolute(path)?;
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { bail!("it is not a file") };
            Ok(fs::canonicalize(folder)?.join(name))
        })?;
        temp_file_for(&target)?;
        Ok(Self { contents, target: Some(target) })
    }
}

/// Creates the temporary file that will replace `target`. Returns `None` for a device or a pipe, which is written
/// directly.
fn temp_file_for(target: &Path) -> anyhow::Result<Option<NamedTempFile>> {
    let existing = fs::metadata(target).ok();
    if let Some(existing) = &existing {
        ensure!(!existing.is_dir(), "it is a directory");
        ensure!(!existing.permissions().readonly(), "it is read-only");
        if !existing.is_file() {
            return Ok(None);
        }
    }
    let folder = target.parent().context("it is not a file")?;
    let temp_file = crate::system::draft_in(folder, 0o666)?;
    existing.map_or(Ok(()), |existing| temp_file.as_file().set_permissions(existing.permissions()))?;
    Ok(Some(temp_file))
}

impl FileContents {
    fn open(FileArgument { path, direction }: &FileArgument, wanted: &[NumberType]) -> anyhow::Result<Self> {
        let has_extension = |name| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(name));
        ensure!(!has_extension("npz"), "it is a ZIP archive of arrays; each needs a .npy file of its own");
        let raw = |buffer| Self { array: None, buffer };
        let array = |(array, buffer)| Self { array: Some(array), buffer };
        Ok(match (*direction, has_extension("npy")) {
            (FileDirection::Out(number, count), true) => array(Array::zeros(number, count, wanted)?),
            (FileDirection::Out(number, count), false) => {
                raw(Buffer::zeroed(count.saturating_mul(number.ty.bytes().into()) as usize)?)
            }
            (_, true) => array(Array::read(&read(path)?, wanted)?),
            (_, false) => raw(Buffer::from_slice(&read(path)?)?),
        })
    }

    fn write(self, target: &Path) -> anyhow::Result<Option<NamedTempFile>> {
        let note = |note| eprintln!("tachylite: {}: {note}", escape_controls(&target.to_string_lossy()));
        let (header, mut buffer) = match self.array {
            Some(array) => array.write(self.buffer, note)?,
            None => (Vec::new(), self.buffer),
        };
        let temp_file = temp_file_for(target)?;
        let mut file =
            temp_file.as_ref().map_or_else(|| File::create(target), |temp_file| temp_file.as_file().try_clone())?;
        file.write_all(&header)?;
        file.write_all(buffer.as_mut_slice())?;
        Ok(temp_file)
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let (file, max_bytes, mut bytes) = (File::open(path)?, (Buffer::MAX_BYTES + MAX_HEADER_BYTES) as u64, Vec::new());
    ensure!(file.metadata()?.len() <= max_bytes, "it passes the limit of {} bytes for a buffer", Buffer::MAX_BYTES);
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
