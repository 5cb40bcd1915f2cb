//! Packs a guest as a newc initramfs whose bytes depend only on the contents of its files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use cpio::newc;

use super::layout::{INIT, MANIFEST, MODULES, NODE_CONFIG, NODE_FOLDER};
use super::manifest::Manifest;
use crate::job::PartyFiles;

const FOLDER: u32 = 0o040_755;
const PROGRAM: u32 = 0o100_555;
const READ_ONLY: u32 = 0o100_444;
const PRIVATE: u32 = 0o100_400;

/// A guest's root file system.
pub(crate) struct Image {
    /// Mode and content by path. Sorting puts a folder before what it holds, as the kernel needs.
    entries: BTreeMap<String, (u32, Vec<u8>)>,
}

impl Image {
    /// Gathers the guest that the folder `guest` describes, taking the files that its manifest lists from `files`.
    pub(crate) fn gather(guest: &Path, files: &Path, init: &Path, modules: &[PathBuf]) -> Result<Self> {
        let manifest_path = guest.join("manifest.toml");
        let manifest = Manifest::read(&manifest_path)?;

        let mut image = Self::bootable(init, modules)?;
        image.add(MANIFEST.into(), READ_ONLY, &manifest_path)?;
        for pattern in &manifest.files {
            let names = names_matching(files, pattern)?;
            if names.is_empty() {
                let (manifest, files) = (manifest_path.display(), files.display());
                return Err(Error::input(format!(
                    "{manifest}: `files` lists {pattern:?}, but {files} has no such file."
                )));
            }
            for name in names {
                image.add(format!("{NODE_FOLDER}/{name}"), READ_ONLY, &files.join(name))?;
            }
        }
        // Last, so that it replaces a prepared config that names loopback.
        image.add(format!("{NODE_FOLDER}/{NODE_CONFIG}"), READ_ONLY, &guest.join(NODE_CONFIG))?;
        Ok(image)
    }

    /// The guest of one party of a job.
    pub(super) fn of_party(
        manifest: &Manifest,
        own_files: &PartyFiles,
        init: &Path,
        modules: &[PathBuf],
    ) -> Result<Self> {
        let mut image = Self::bootable(init, modules)?;
        let manifest = toml::to_string(manifest).map_err(Error::failed)?;
        image.entries.insert(MANIFEST.into(), (READ_ONLY, manifest.into()));
        image.entries.insert(format!("{NODE_FOLDER}/{NODE_CONFIG}"), (READ_ONLY, own_files.job.clone().into()));
        for (name, source) in &own_files.files {
            for (end, _) in name.match_indices('/') {
                image.entries.insert(format!("{NODE_FOLDER}/{}", &name[..end]), (FOLDER, Vec::new()));
            }
            image.add(format!("{NODE_FOLDER}/{name}"), PRIVATE, source)?;
        }
        Ok(image)
    }

    /// Just the files of one folder.
    pub(super) fn of_folder(folder: &Path) -> Result<Self> {
        let mut image = Self { entries: BTreeMap::new() };
        for name in names_matching(folder, "*")? {
            image.add(name.clone(), READ_ONLY, &folder.join(name))?;
        }
        Ok(image)
    }

    /// What every guest holds.
    fn bootable(init: &Path, modules: &[PathBuf]) -> Result<Self> {
        let folders = ["dev", "proc", "sys", MODULES, NODE_FOLDER];
        let mut image = Self { entries: folders.map(|name| (name.to_owned(), (FOLDER, Vec::new()))).into() };
        image.add(INIT.into(), PROGRAM, init)?;
        if is_static_elf(&image.entries[INIT].1) != Some(true) {
            return Err(Error::input(format!(
                "{}: a guest's init must be a static 64-bit Linux program. Build one with \
                 `cargo build --release --target x86_64-unknown-linux-musl`.",
                init.display()
            )));
        }
        for (index, module) in modules.iter().enumerate() {
            image.add(format!("{MODULES}/{index:04}.ko"), READ_ONLY, module)?;
        }
        Ok(image)
    }

    fn add(&mut self, name: String, mode: u32, source: &Path) -> Result<()> {
        let metadata = source.metadata().map_err(|error| Error::reading_failed(source, error))?;
        if !metadata.is_file() || u32::try_from(metadata.len()).is_err() {
            return Err(Error::input(format!("{}: an image holds only plain files under 4 GiB.", source.display())));
        }
        let content = std::fs::read(source).map_err(|error| Error::reading_failed(source, error))?;
        self.entries.insert(name, (mode, content));
        Ok(())
    }

    /// Writes a new file, which only its owner can read if it holds a party's own files.
    pub(crate) fn save(&self, out: &Path) -> Result<()> {
        if out.exists() {
            let out = out.display();
            return Err(Error::input(format!("{out}: it already exists. Remove it or choose another --out.")));
        }
        let mode = if self.entries.values().any(|(mode, _)| *mode == PRIVATE) { 0o600 } else { 0o666 };
        let file = File::options().write(true).create_new(true).mode(mode).open(out);
        self.write(BufWriter::new(file.map_err(|error| Error::writing(out, error))?)).map_err(|error| {
            // Half an image would boot and then fail obscurely.
            let _ = std::fs::remove_file(out);
            Error::writing(out, error)
        })
    }

    /// Writes the archive, with every owner and time zero.
    pub(super) fn write(&self, mut out: impl Write) -> io::Result<()> {
        for (inode, (name, (mode, content))) in (1..).zip(&self.entries) {
            let size = u32::try_from(content.len()).map_err(io::Error::other)?;
            let mut entry = newc::Builder::new(name).ino(inode).mode(*mode).nlink(1).write(&mut out, size);
            entry.write_all(content)?;
            entry.finish()?;
        }
        newc::trailer(out)?.flush()
    }
}

fn names_matching(folder: &Path, pattern: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir().map_err(|error| Error::reading_failed(folder, error))? {
        names.extend(entry.map_err(|error| Error::reading_failed(folder, error))?.file_name().into_string().ok());
    }
    names.retain(|name| pattern.strip_prefix('*').map_or(name == pattern, |ending| name.ends_with(ending)));
    Ok(names)
}

/// Whether a little-endian 64-bit ELF file runs without a loader, which a guest lacks. `None` for any other file.
fn is_static_elf(program: &[u8]) -> Option<bool> {
    const PT_INTERP: [u8; 4] = 3u32.to_le_bytes();
    const PROGRAM_HEADER_BYTES: usize = 56;
    program.strip_prefix(b"\x7fELF\x02\x01")?;
    let start = usize::try_from(u64::from_le_bytes(*program.get(0x20..)?.first_chunk()?)).ok()?;
    let count = usize::from(u16::from_le_bytes(*program.get(0x38..)?.first_chunk()?));
    let headers = program.get(start..)?.get(..count * PROGRAM_HEADER_BYTES)?;
    Some(!headers.chunks(PROGRAM_HEADER_BYTES).any(|header| header.starts_with(&PT_INTERP)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    const WORKER: &str = "version = 1\nrole = 'worker-model'\naddress = '192.0.2.2'\nfiles = ['*.toml', '*.shard']";

    /// An ELF file with one program header of the given type.
    fn elf(header_type: u8) -> Vec<u8> {
        let mut program = b"\x7fELF\x02\x01".to_vec();
        program.resize(64 + 56, 0);
        (program[0x20], program[0x38], program[64]) = (64, 1, header_type);
        program
    }

    fn pack(manifest: &str, init: &[u8], files: &[&str]) -> Result<Vec<u8>> {
        let (guest, prepared) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        fs::write(guest.path().join("manifest.toml"), manifest).unwrap();
        fs::write(guest.path().join("node.toml"), "the guest's").unwrap();
        fs::write(guest.path().join("binary"), init).unwrap();
        for name in files {
            fs::write(prepared.path().join(name), "prepared").unwrap();
        }
        let mut archive = Vec::new();
        Image::gather(guest.path(), prepared.path(), &guest.path().join("binary"), &[])?.write(&mut archive).unwrap();
        Ok(archive)
    }

    #[test]
    fn a_guest_holds_its_own_config_and_only_the_listed_files() {
        let archive = pack(WORKER, &elf(1), &["iris.shard", "labels.csv", "node.toml"]).unwrap();
        let (mut rest, mut held) = (archive.as_slice(), Vec::new());
        loop {
            let reader = newc::Reader::new(rest).unwrap();
            if reader.entry().is_trailer() {
                break;
            }
            let (name, mut content) = (reader.entry().name().to_owned(), Vec::new());
            rest = reader.to_writer(&mut content).unwrap();
            if let Some(name) = name.strip_prefix("node/") {
                held.push(format!("{name}: {}", String::from_utf8(content).unwrap()));
            }
        }
        assert_eq!(held, ["iris.shard: prepared", "node.toml: the guest's"]);
    }

    #[test]
    fn the_same_files_in_another_folder_give_the_same_bytes() {
        let first = pack(WORKER, &elf(1), &["a.shard", "b.shard", "study.toml"]).unwrap();
        assert_eq!(first, pack(WORKER, &elf(1), &["study.toml", "b.shard", "a.shard"]).unwrap());
    }

    #[test]
    fn a_guest_that_could_not_run_is_refused_with_the_cause() {
        let files = ["study.toml", "a.shard"];
        for (packed, cause) in [
            (pack(WORKER, &elf(3), &files), "must be a static"),
            (pack(WORKER, &elf(1)[..70], &files), "must be a static"),
            (pack(WORKER, &elf(1), &files[..1]), "lists \"*.shard\""),
            (pack(&WORKER.replace("worker-model", "boss"), &elf(1), &files), "`coordinator`, `worker-model`"),
            (pack(&WORKER.replace("version = 1", "version = 2"), &elf(1), &files), "`version` is 2"),
        ] {
            let message = packed.unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
