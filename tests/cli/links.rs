//! Keys, and what crosses real sockets with and without them.

use std::collections::HashSet;
use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256, Sha512};

use crate::loans::loans;
use crate::program::{Background, Folder, eventually, free_address};
use crate::relay::{Meddler, Relay};
use crate::tables::{BRIEF, cells, job, rewrite, two_classes};

const PARTIES: [(&str, &str); 3] = [("coordinator", "labels.csv"), ("w1", "w1.csv"), ("w2", "w2.csv")];

fn keygen(folder: &Folder, name: &str) -> String {
    folder.run(&format!("keygen {name}.key")).succeeded().stdout.trim().to_owned()
}

/// A job of two workers, as `job.toml` and, with keys, as `keyed.toml`. Also gives the public keys.
fn keyed_job(settings: &str) -> (Folder, [String; 3]) {
    let folder = job(2, two_classes, settings);
    folder.write("keyed.toml", folder.read("job.toml"));
    let keys = PARTIES.map(|(name, table)| {
        let key = keygen(&folder, name);
        folder.edit("keyed.toml", &format!("{table}'\n"), &format!("{table}'\nkey = '{key}'\n"));
        key
    });
    (folder, keys)
}

fn node(folder: &Folder, name: &str, address: &str, options: &str) -> Background {
    let role = if name == "coordinator" { name } else { "worker-feature" };
    folder.start(&format!("node --role {role} --name {name} --address {address} {options}"))
}

/// Trains through a relay. Gives the recording and the coordinator's diagnostics.
fn relayed(folder: &Folder, options: &str, meddler: Meddler) -> (Vec<u8>, String) {
    let address = free_address();
    let relay = Relay::new(&address, meddler);
    let coordinator = node(folder, "coordinator", &address, options);
    for worker in ["w1", "w2"].map(|name| node(folder, name, &relay.address, options)) {
        worker.wait().succeeded();
    }
    let said = coordinator.wait().succeeded().stderr;
    (relay.recording(), said)
}

fn digest(folder: &Folder, run: &str) -> String {
    let summary: serde_json::Value = serde_json::from_str(&folder.read(&format!("{run}/summary.json"))).unwrap();
    summary["digest"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_equals_a_plain_run(folder: &Folder, run: &str) {
    folder.run("train job.toml --out plain").succeeded();
    assert_eq!(digest(folder, run), digest(folder, "plain"));
    folder.run(&format!("verify plain {run}")).succeeded();
}

/// How many of the needles occur, by their first `width` bytes.
fn found(haystack: &[u8], width: usize, needles: impl IntoIterator<Item = impl AsRef<[u8]>>) -> usize {
    let windows: HashSet<&[u8]> = haystack.windows(width).collect();
    needles.into_iter().filter(|needle| windows.contains(&needle.as_ref()[..width])).count()
}

#[test]
fn a_secret_key_is_private_and_never_overwritten() {
    let folder = Folder::new();
    let made = folder.run("keygen --out a.key").succeeded();
    assert!(made.stderr.contains(&format!("\n  key = \"{}\"\n", made.stdout.trim())));
    assert_eq!(folder.path("a.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    folder.run("keygen a.key").failed(2, &["a.key exists"]);
    assert_eq!(folder.run("keygen --show a.key").succeeded().stdout, made.stdout);
    assert_ne!(folder.run("keygen").succeeded().stdout, made.stdout);

    fs::set_permissions(folder.path("a.key"), PermissionsExt::from_mode(0o640)).unwrap();
    folder.run("keygen --show a.key").failed(2, &["chmod 600 'a.key'"]);
    folder.edit("a.key", " 1 ", " 2 ");
    folder.run("keygen --show a.key").failed(2, &["version 2"]);
    folder.write("a.key", made.stdout);
    folder.run("keygen --show a.key").failed(2, &["not a secret key"]);
}

#[test]
fn a_mistake_in_the_keys_is_named() {
    let (folder, [_, first, second]) = keyed_job(BRIEF);
    let line = format!("key = '{first}'");
    for (new, saying) in [
        (String::new(), "w1 has no `key`"),
        (format!("key = '{second}'"), "w1 and w2 have the same `key`"),
        ("key = 'abc'".into(), "64 hex digits"),
        (format!("key = '{:064}'", 0), "would let anyone in"),
        (format!("{line}\nsecret_key = 'lost.key'"), "w1's secret key is missing: there is no lost.key"),
        (format!("{line}\nsecret_key = 'w2.key'"), "w2.key is not the key that the job lists for w1"),
    ] {
        folder.write("wrong.toml", folder.read("keyed.toml").replace(&line, &new));
        folder.run("train wrong.toml --out run").failed(2, &[saying]);
    }
    node(&folder, "coordinator", "127.0.0.1:0", "--config job.toml --key w1.key").wait().failed(2, &["no keys"]);
}

#[test]
fn init_lists_keys_that_train_and_predict_use() {
    let folder = job(2, two_classes, "");
    let [_, first, _] = ["coordinator", "w1", "vault/other"].map(|name| keygen(&folder, name));
    folder.run("init labels.csv w1.csv --job new.toml --key coordinator.key").failed(2, &["once for each table"]);
    folder.run(&format!("init labels.csv w1.csv --job new.toml --key coordinator.key --key {first}")).succeeded();
    folder.run("init --add w2.csv --job new.toml --key lost.key").failed(2, &["names no file"]);
    folder.run("init --add w2.csv --job new.toml --key vault/other.key").succeeded();

    folder.run("train new.toml --out model").succeeded();
    folder.run("predict new.toml --model model --out scores").succeeded();
    fs::remove_file(folder.path("vault/other.key")).unwrap();
    folder.run("predict new.toml --model model --out again").failed(2, &["w2's secret key is missing"]);
}

#[test]
fn keys_hide_the_traffic_and_change_no_result() {
    let (folder, _) = keyed_job(BRIEF);
    for (config, is_clear) in [("job", true), ("keyed", false)] {
        let (recording, _) = relayed(&folder, &format!("--config {config}.toml --out {config}"), Box::new(|_, _| true));
        assert_eq!(found(&recording, 10, [b"\x02\0\0\0\0\0\0\0w1"]) == 1, is_clear, "the name in the hello");
        assert_eq!(found(&recording, 8, [[0; 8]]) == 1, is_clear);
    }
    assert_eq!(digest(&folder, "job"), digest(&folder, "keyed"));
    folder.run("verify job keyed").succeeded();
}

/// Every party's features, raw and standardised, and its stored parameters.
fn private_numbers(folder: &Folder) -> [Vec<f64>; 3] {
    let predictions = cells(folder, "run/predictions.csv");
    let training: HashSet<_> =
        predictions.iter().filter(|row| row.contains(&"train".into())).map(|row| &row[0]).collect();
    let [mut raw, mut standardised, mut parameters] = [const { Vec::new() }; 3];
    for (name, table) in PARTIES {
        let rows = &cells(folder, table)[1..];
        let value = |row: &Vec<String>| row[1].parse::<f64>().unwrap();
        let fitted: Vec<f64> = rows.iter().filter(|row| training.contains(&row[0])).map(value).collect();
        let mean = fitted.iter().sum::<f64>() / fitted.len() as f64;
        let deviation = (fitted.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / fitted.len() as f64).sqrt();
        assert!(deviation > 0.0);
        raw.extend(rows.iter().map(value));
        standardised.extend(rows.iter().map(|row| (value(row) - mean) / deviation));
        let shard = fs::read(folder.path(&format!("run/{name}.safetensors"))).unwrap();
        for (_, tensor) in safetensors::SafeTensors::deserialize(&shard).unwrap().tensors() {
            match tensor.dtype() {
                safetensors::Dtype::F32 => {
                    parameters.extend(tensor.data().as_chunks().0.iter().map(|it| f64::from(f32::from_le_bytes(*it))))
                }
                _ => parameters.extend(tensor.data().as_chunks().0.iter().map(|it| f64::from_le_bytes(*it))),
            }
        }
    }
    parameters.retain(|&value| value != 0.0);
    [raw, standardised, parameters]
}

#[test]
fn no_id_value_or_parameter_crosses_even_a_plaintext_link() {
    for precision in ["f64", "f32"] {
        let folder = job(2, two_classes, &format!("[model]\nprecision = '{precision}'\n{BRIEF}"));
        for (_, table) in PARTIES {
            // Long enough not to turn up by chance, as the mostly zero bytes of 0.0625 would.
            rewrite(&folder, table, |rows| {
                for row in &mut rows[1..] {
                    row[0] += "-customer";
                    row[1] += "137";
                }
            });
        }
        let (recording, _) = relayed(&folder, "--config job.toml --out run", Box::new(|_, _| true));
        assert!(recording.len() > 20_000);
        let logs = PARTIES.map(|(name, _)| folder.read(&format!("run/{name}.log"))).concat();

        let rows: Vec<_> = PARTIES.iter().flat_map(|(_, table)| cells(&folder, table).split_off(1)).collect();
        let forms = rows.iter().map(|row| row[0].as_bytes()).flat_map(|id| {
            [
                id.to_vec(),
                Sha256::digest(id).to_vec(),
                Sha512::digest(id).to_vec(),
                blake3::hash(id).as_bytes().to_vec(),
            ]
        });
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into_bytes();
        let (plain, spelled): (Vec<_>, Vec<_>) = forms.map(|form| (form.clone(), hex(&form))).unzip();
        for bytes in [&recording, logs.as_bytes()] {
            assert_eq!(found(bytes, 8, &plain) + found(bytes, 16, &spelled), 0, "ids");
        }
        assert_eq!(found(&recording, 6, rows.iter().map(|row| &row[1])), 0, "values as text");

        for (values, what) in private_numbers(&folder).iter().zip(["raw", "standardised", "parameters"]) {
            // The upper six bytes, so that another order of rounding could not hide a value.
            assert_eq!(found(&recording, 6, values.iter().map(|x| x.to_le_bytes()[2..].to_vec())), 0, "{what}");
            // Four bytes do match by chance, now and then. A batch or a layer would match by the dozen.
            let narrow: HashSet<_> = values.iter().map(|&x| (x as f32).to_le_bytes()).collect();
            let matches = found(&recording, 4, &narrow);
            assert!(narrow.len() > 20 && matches < 8, "{what}: {matches} of {}", narrow.len());
        }
    }
}

#[test]
fn changed_replayed_and_cut_ciphertext_is_refused_and_the_run_ends_the_same() {
    let (folder, _) = keyed_job(BRIEF);
    let mut damages = 0..3;
    let meddler = move |number, frame: &mut Vec<u8>| {
        let damage = (number == 6).then(|| damages.next()).flatten();
        match damage {
            Some(0) => frame[14] ^= 1,
            Some(1) => frame.extend_from_within(..),
            Some(_) => frame.truncate(20),
            None => {}
        }
        damage != Some(2)
    };
    let (_, said) = relayed(&folder, "--config keyed.toml --out run", Box::new(meddler));
    assert_eq!(said.matches("fails authentication").count(), 2, "{said}");
    assert!(said.contains("a truncated frame"), "{said}");
    assert_equals_a_plain_run(&folder, "run");
}

/// Runs both nodes of a job of loans, while bits are flipped both ways: one in each of the first two greetings, and
/// then one in every tenth frame or so, of which a quarter are in a length.
fn run_with_flips(folder: &Folder, options: &str, seed: u64) {
    let (address, mut random, mut greetings) = (free_address(), fastrand::Rng::with_seed(seed), 0..2);
    let flip = move |number, frame: &mut Vec<u8>| {
        let places = match number {
            0 => greetings.next().map(|_| 4..frame.len()),
            _ => (random.u8(..10) == 0).then(|| 0..if random.u8(..4) == 0 { 4 } else { frame.len() }),
        };
        places.into_iter().for_each(|places| frame[random.usize(places)] ^= 1 << random.u8(..8));
        true
    };
    let relay = Relay::both_ways(&address, Box::new(flip));
    let options = format!("--config job.toml {options}");
    let nodes = [node(folder, "coordinator", &address, &options), node(folder, "shop", &relay.address, &options)];
    let said = nodes.map(|node| node.wait().succeeded().stderr).concat();
    assert!(said.contains("fails its checksum"), "{said}");
}

#[test]
fn flipped_bits_without_keys_change_no_result_of_training_or_predicting() {
    for (kind, seed) in [("mlp", 1), ("trees", 2), ("linear", 3)] {
        let folder = loans(kind);
        // If the very last acknowledgement is damaged, its sender has left, and the other node waits for so long.
        folder.edit("job.toml", "[model]", "[timeouts]\npatience = 10\n[model]");
        folder.run("train job.toml --out plain").succeeded();
        folder.run("predict job.toml --model plain --out plain-scores").succeeded();
        run_with_flips(&folder, "--out run", seed);
        folder.run("verify plain run").succeeded();
        assert_eq!(folder.read("run/predictions.csv"), folder.read("plain/predictions.csv"));
        for again in 0..4 {
            run_with_flips(&folder, &format!("--predict run --out scores{again}"), 10 * seed + again);
            let scores = folder.read(&format!("scores{again}/predictions.csv"));
            assert_eq!(scores, folder.read("plain-scores/predictions.csv"));
        }
    }
}

#[test]
fn a_health_check_leaves_no_line() {
    let (folder, address) = (job(1, two_classes, BRIEF), free_address());
    let coordinator = node(&folder, "coordinator", &address, "--config job.toml");
    eventually(|| TcpStream::connect(&address).is_ok());
    // More than may wait to greet, so that some are evicted.
    let _lingering = Vec::from_iter((0..70).map(|_| TcpStream::connect(&address).unwrap()));
    let [mut closing, resetting] = [(); 2].map(|()| TcpStream::connect(&address).unwrap());
    rustix::net::sockopt::set_socket_linger(&resetting, Some(std::time::Duration::ZERO)).unwrap();
    drop(resetting);
    closing.shutdown(Shutdown::Write).unwrap();
    assert_eq!(closing.read(&mut [0]).unwrap(), 0);
    node(&folder, "w1", &address, "--config job.toml").wait().succeeded();
    let said = coordinator.wait().succeeded().stderr;
    assert!(!said.contains("127.0.0.1"), "{said}");
}

#[test]
fn strangers_are_refused_by_name_and_the_run_goes_on() {
    let (folder, [own, first, second]) = keyed_job(BRIEF);
    let (address, stranger, keyed) = (free_address(), keygen(&folder, "stranger"), folder.read("keyed.toml"));
    let start = |name| node(&folder, name, &address, "--config keyed.toml --out run");
    let coordinator = start("coordinator");
    eventually(|| TcpStream::connect(&address).is_ok());

    let swapped = keyed.replace(&first, "SWAP").replace(&second, &first).replace("SWAP", &second);
    let cases = [
        (keyed.replace(&first, &stranger), "--key stranger.key", "does not list that key"),
        (swapped, "--key w2.key", "lists that key for another party"),
        (keyed.replace(&own, &stranger), "", "not the coordinator's key"),
        (folder.read("job.toml"), "", "the coordinator's job lists keys"),
        (format!("seed = 9\n{keyed}"), "", "the jobs differ"),
    ];
    for (number, (config, key, reason)) in cases.iter().enumerate() {
        folder.write("wrong.toml", config);
        node(&folder, "w1", &address, &format!("--config wrong.toml --out wrong{number} {key}"))
            .wait()
            .failed(2, &[reason]);
    }
    let junk: [&[u8]; 4] = [b"", b"GET / HTTP/1.1\r\n", &[9, 0, 0, 0, 1], &[1, 0, 0, 0, 1]];
    let connect = |bytes: &&[u8]| {
        let mut stream = TcpStream::connect(&address).unwrap();
        let _ = stream.write_all(bytes);
        stream
    };
    let _held: Vec<_> = junk.iter().cycle().take(160).map(connect).collect();

    for worker in ["w1", "w2"].map(start) {
        worker.wait().succeeded();
    }
    let said = coordinator.wait().succeeded().stderr;
    for reason in cases.iter().map(|case| case.2).chain([stranger.as_str()]) {
        assert!(said.contains(reason), "no {reason:?} in: {said}");
    }
    assert_equals_a_plain_run(&folder, "run");
}
