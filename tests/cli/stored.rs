//! Files that version 0.1.0 stored, which every later version must open.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::program::Folder;

/// A copy, with the keys as private as git cannot keep them.
fn fixture() -> Folder {
    let (folder, source) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/stored/1"));
    for part in ["", "finished", "stopped"] {
        for file in
            source.join(part).read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
        {
            let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
            folder.write(name, fs::read(&file).unwrap());
            fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o600)).unwrap();
        }
    }
    folder
}

fn scores(folder: &Folder, run: &str) -> Vec<String> {
    let text = folder.read(&format!("{run}/predictions.csv"));
    text.lines().map(|line| line.rsplit_once(',').unwrap().0.to_owned()).collect()
}

#[test]
fn a_stored_log_verifies_and_its_job_and_secret_replay_it() {
    fixture().run("verify finished --replay --job job.toml").succeeded();
}

#[test]
fn a_stored_key_has_the_public_half_that_its_job_lists() {
    let folder = fixture();
    let public = folder.run("keygen --show partner.key").succeeded().stdout;
    assert!(folder.read("job.toml").contains(&format!("\"{}\"", public.trim())));
}

#[test]
fn a_stored_model_gives_its_stored_predictions() {
    let folder = fixture();
    folder.run("predict job.toml --model finished --out again").succeeded();
    assert_eq!(scores(&folder, "again"), scores(&folder, "finished"));
}

#[test]
fn a_stored_checkpoint_resumes_to_the_stored_run() {
    let folder = fixture();
    folder.run("train job.toml --out stopped --resume").succeeded();
    assert_eq!(folder.json("verify stopped finished")["runs"][0]["resumed"], serde_json::json!([20]));
    assert_eq!(scores(&folder, "stopped"), scores(&folder, "finished"));
}
