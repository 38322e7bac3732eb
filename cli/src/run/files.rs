//! The files behind buffers: NumPy arrays or raw bytes.

use super::arguments::{Argument, Direction, FileArgument};
use super::npy::{Array, MAX_HEADER_BYTES};
use anyhow::{Context, bail, ensure};
use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tachylite_compute::{Buffer, NumberType};
use tachylite_runtime::escape_controls;
use tempfile::NamedTempFile;

pub struct Files(Vec<Entry>);

struct Entry {
    contents: Contents,
    /// Where it is saved, with links followed.
    target: Option<PathBuf>,
}

struct Contents {
    /// None for raw bytes.
    array: Option<Array>,
    buffer: Buffer,
}

impl Files {
    /// Reads the inputs, and makes sure that the outputs can be written, without touching them. Each argument comes
    /// with the types of the numbers that the code expects there.
    pub fn open<'a>(arguments: impl Iterator<Item = (&'a Argument, Vec<NumberType>)>) -> anyhow::Result<Self> {
        let mut entries: Vec<Entry> = Vec::new();
        for (argument, wanted) in arguments {
            let Argument::File(file) = argument else { continue };
            let entry = Entry::open(file, &wanted).with_context(|| file.path.display().to_string())?;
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
    fn open(file @ FileArgument { path, direction }: &FileArgument, wanted: &[NumberType]) -> anyhow::Result<Self> {
        let contents = Contents::open(file, wanted)?;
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
    fn open(FileArgument { path, direction }: &FileArgument, wanted: &[NumberType]) -> anyhow::Result<Self> {
        let has_extension = |name| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(name));
        ensure!(!has_extension("npz"), "it is a ZIP archive of arrays; each needs a .npy file of its own");
        let raw = |buffer| Self { array: None, buffer };
        let array = |(array, buffer)| Self { array: Some(array), buffer };
        Ok(match (*direction, has_extension("npy")) {
            (Direction::Out(number, count), true) => array(Array::zeros(number, count, wanted)?),
            (Direction::Out(number, count), false) => {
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
        let draft = draft_for(target)?;
        let mut file = draft.as_ref().map_or_else(|| File::create(target), |draft| draft.as_file().try_clone())?;
        file.write_all(&header)?;
        file.write_all(buffer.as_mut_slice())?;
        Ok(draft)
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let (file, most, mut bytes) = (File::open(path)?, (Buffer::MAX_BYTES + MAX_HEADER_BYTES) as u64, Vec::new());
    ensure!(file.metadata()?.len() <= most, "it passes the limit of {} bytes for a buffer", Buffer::MAX_BYTES);
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
