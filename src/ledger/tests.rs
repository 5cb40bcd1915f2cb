//! A ledger through crashes, damage, other processes and a wandering clock.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base::sync::lock;
use jiff::{SignedDuration, Timestamp};

use super::*;

const START: &str = "2030-03-01T12:00:00Z";

#[derive(Clone)]
struct Clock(Arc<Mutex<Timestamp>>);

impl Clock {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(START.parse().unwrap())))
    }

    fn move_by(&self, days: i64) {
        *lock(&self.0) += SignedDuration::from_hours(24 * days);
    }

    fn open(&self, root: &Path) -> base::error::Result<Ledger> {
        let holder = Holder { party: "bank".into(), peer: "coordinator".into(), key: None };
        let mut ledger = Ledger::open(root, &holder, &Default::default())?;
        let clock = self.clone();
        ledger.clock = Arc::new(move || *lock(&clock.0));
        Ok(ledger)
    }
}

fn run(ledger: &mut Ledger, name: &str, numbers: u64) {
    let began =
        Event::Began { attempt: name.into(), run: name.into(), work: Work::Train, is_resumed: false, job: [].into() };
    ledger.record(|_, _| Ok(vec![began, Event::Opening { attempt: name.into(), numbers, limit: 1000 }])).unwrap();
}

/// Gives how often the id had been scored today, and all of today's ids.
fn score(ledger: &mut Ledger, id: &str) -> [u64; 2] {
    let entry = DayEntry { scored: vec![id.into()], ..DayEntry::default() };
    ledger.count(|day, _| (entry, [day.times(id), day.counts().served])).unwrap()
}

/// The numbers of 30 days, and today's runs.
fn spent(ledger: &Ledger) -> [u64; 2] {
    [ledger.book().numbers_beside("", ledger.now()), ledger.book().runs(ledger.now())]
}

#[test]
fn counts_run_out_with_time_and_a_clock_that_moves_back_frees_nothing() {
    let (root, clock) = (tempfile::tempdir().unwrap(), Clock::new());
    let ledger = &mut clock.open(root.path()).unwrap();
    run(ledger, "a", 100);
    assert_eq!([score(ledger, "x"), score(ledger, "x")], [[0, 0], [1, 1]]);
    clock.move_by(1);
    run(ledger, "b", 10);
    assert_eq!([spent(ledger), score(ledger, "x")], [[110, 1], [0, 0]]);

    clock.move_by(-400);
    let ledger = &mut clock.open(root.path()).unwrap();
    run(ledger, "c", 1);
    assert_eq!([spent(ledger), score(ledger, "x")], [[111, 2], [1, 1]]);
    clock.move_by(429);
    assert_eq!(spent(ledger), [11, 0]);
    assert_eq!(Vec::from_iter(ledger.days().values().map(|counts| counts.served)), [2, 2]);
}

#[test]
fn several_keepers_of_one_ledger_lose_nothing_even_as_the_day_turns() {
    let (root, clock) = (tempfile::tempdir().unwrap(), Clock::new());
    std::thread::scope(|scope| {
        for keeper in 0..4 {
            let (root, clock) = (root.path(), &clock);
            scope.spawn(move || {
                let ledger = &mut clock.open(root).unwrap();
                for turn in 0..200 {
                    score(ledger, "x");
                    if turn % 50 == 0 {
                        run(ledger, &format!("{keeper} {turn}"), 1);
                        clock.move_by(1);
                    }
                }
            });
        }
    });
    let mut ids = 0;
    let reading = Reading::of(&all_in(root.path()).unwrap()[0], |_, _, _| ids += 1).unwrap();
    assert_eq!([ids, reading.days.values().map(|counts| counts.served).sum()], [800; 2]);
    assert_eq!(spent(&clock.open(root.path()).unwrap())[0], 16);
}

#[test]
fn any_changed_or_missing_byte_is_refused_and_a_torn_line_is_dropped() {
    let (root, clock) = (tempfile::tempdir().unwrap(), Clock::new());
    let mut ledger = clock.open(root.path()).unwrap();
    run(&mut ledger, "a", 100);
    score(&mut ledger, "x");
    ledger.day_sealer()().unwrap();
    let is_refused = || clock.open(root.path()).is_err() && Reading::of(ledger.folder(), |_, _, _| ()).is_err();
    for path in ledger.files() {
        let whole = fs::read(path).unwrap();
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for damaged in [&changed[..], &whole[..at]] {
                fs::write(path, damaged).unwrap();
                assert!(is_refused(), "byte {at} of {path:?}");
                assert_eq!(fs::read(path).unwrap(), damaged);
            }
        }
        fs::remove_file(path).unwrap();
        assert!(is_refused());
        fs::write(path, [&whole[..], &[b'7'; 900]].concat()).unwrap();
    }
    for (name, expected) in [("b", [[101, 2], [1, 1]]), ("c", [[102, 3], [2, 2]])] {
        let ledger = &mut clock.open(root.path()).unwrap();
        run(ledger, name, 1);
        assert_eq!([spent(ledger), score(ledger, "x")], expected);
    }
}

#[test]
fn the_counts_of_the_release_without_a_ledger_are_taken_over_once() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/stored/usage");
    let (root, clock) = (tempfile::tempdir().unwrap(), Clock::new());
    // The clock stands before the stored day, which then counts as today.
    clock.move_by(-10_000);
    for served in [3, 5] {
        for name in ["shop.served", "shop.usage.json"] {
            fs::copy(stored.join(name), root.path().join(name)).unwrap();
        }
        let ledger = &mut clock.open(&root.path().join("ledger")).unwrap();
        Billing::open(root.path(), "shop", ledger, &Default::default()).unwrap();
        let again = (served - 3) / 2;
        assert_eq!([score(ledger, "L001"), score(ledger, "L003")], [[2 + again, served], [again, served + 1]]);
        assert!(!root.path().join("shop.served").exists());
    }
}
