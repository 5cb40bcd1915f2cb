//! The ledger as its readers and its machine meet it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::server::Server;
use crate::sites::{BANK, HOLDER, Lines, Sites, id};

const MAIN_FILE: &str = "bank/ledger/bank/coordinator/runs.ledger";

fn trained() -> Sites {
    let sites = Sites::new(300, 2);
    sites.agree(Lines { rest: "[train]\nsteps = 4\n[privacy]\nids = 'shared'", ..Lines::default() });
    sites.succeed("--out @/model");
    sites
}

#[test]
fn it_says_in_words_who_got_what_and_lists_the_ids_that_were_scored() {
    let sites = trained();
    sites.succeed("--predict @/model --out @/scores");
    let text = sites.folder.run("ledger --ledger bank/ledger").succeeded().stdout;
    let digest = sites.digest_at_bank("model");
    for part in [
        "What bank has opened to coordinator",
        "of the 10,000 that its `sums` allowed",
        "coordinator.label = y",
        "share 300 of bank's 300 ids",
        "a score for 300 rows",
        &digest,
    ] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    let ids = sites.folder.run("ledger --ledger bank/ledger --ids").succeeded().stdout;
    assert!(ids.lines().skip(1).map(|line| line.rsplit(',').next().unwrap()).eq((0..300).map(id)));
    assert_eq!(fs::metadata(sites.folder.path(MAIN_FILE)).unwrap().permissions().mode() & 0o077, 0);
    assert!(sites.folder.run("ledger").succeeded().stdout.contains("no ledger"));
}

#[test]
fn with_hidden_ids_it_gives_bounds_and_only_the_label_holder_lists_them() {
    let sites = Sites::new(300, 2);
    sites.agree(Lines { rest: "[train]\nsteps = 4", ..Lines::default() });
    sites.succeed("--out @/model");
    sites.succeed("--predict @/model --out @/scores");
    let text = sites.folder.run("ledger --ledger bank/ledger").succeeded().stdout;
    for part in ["privacy.ids = hidden", "among bank's 300", "a score for up to 300 rows"] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    let listed = |site: &str| sites.folder.run(&format!("ledger --ledger {site}/ledger --ids")).succeeded().stdout;
    assert_eq!([BANK, HOLDER].map(|site| listed(site).matches(",C00").count()), [0, 300]);
}

#[test]
fn a_damaged_ledger_is_refused_and_left_as_it_is() {
    let sites = trained();
    let whole = sites.folder.read(MAIN_FILE);
    let without_last_line = whole[..=whole.trim_end().rfind('\n').unwrap()].to_owned();
    for (at, damaged) in
        [whole.replace("\"shared\":300", "\"shared\":200"), without_last_line, String::new()].iter().enumerate()
    {
        sites.folder.write(MAIN_FILE, damaged);
        sites.folder.run("ledger --ledger bank/ledger").failed(2, &["runs.ledger", "damaged"]);
        let _holder = sites.start(HOLDER, &format!("--out @/again{at}"));
        sites.start(BANK, &format!("--out @/again{at}")).wait().failed(2, &["runs.ledger", "damaged"]);
        sites.start(BANK, "--serve @/model --out @/counts").wait().failed(2, &["damaged"]);
        assert_eq!(&sites.folder.read(MAIN_FILE), damaged);
    }
}

/// A limit on the size of files stands in for a full disk.
#[test]
fn nothing_is_served_that_cannot_be_counted() {
    let sites = trained();
    let bank =
        sites.folder.start_after("trap '' XFSZ && ulimit -f 8", &Sites::line(BANK, "--serve @/model --out @/counts"));
    let server = Server::start(&sites.folder, &Sites::line(HOLDER, "--serve @/model --deadline-ms 10000"));
    server.await_partners(true);
    let statuses = Vec::from_iter((0..200).map(|row| server.status(&id(row))));
    let served = statuses.iter().take_while(|status| *status == "ok").count();
    assert!(
        (20..150).contains(&served) && statuses[served..].iter().all(|status| status == "unavailable"),
        "{statuses:?}"
    );
    drop(bank);
    assert_eq!(sites.opened()[1], served as u64);
}

#[test]
fn a_stored_ledger_and_its_pins_still_bind() {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/stored/ledger");
    let sites = Sites::new(300, 2);
    let ledger = &sites.folder.json(&format!("ledger --ledger {stored}/ledger"))["ledgers"][0];
    assert_eq!([&ledger["runs"][0]["sums"], &ledger["runs"][1]["scored"]], [809, 120]);
    assert_eq!(ledger["days"].as_object().unwrap().values().next().unwrap()["served"], 120);

    // This run's coordinator is not the one that the stored run was pinned to.
    sites.agree(Lines { rest: "[train]\nsteps = 4", ..Lines::default() });
    sites.folder.write("bank/model/bank.run", fs::read(format!("{stored}/bank.run")).unwrap());
    let [_, bank] = sites.run("--out @/model --resume");
    bank.failed(2, &["other inputs"]);
}
