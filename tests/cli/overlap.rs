//! `overlap`: a count of shared ids, before there is a label or a contract.

use serde_json::Value;

use crate::program::Folder;
use crate::sites::{BANK, HOLDER, Lines, Sites};

fn ids(range: std::ops::Range<usize>, spell: fn(usize) -> String) -> String {
    format!("id\n{}", String::from_iter(range.map(|id| spell(id) + "\n")))
}

/// The noise and the collisions pass this less than once in a million runs.
#[track_caller]
fn assert_near(found: &Value, truth: u64) {
    let [shared, low, high] =
        [&found["shared"], &found["interval"][0], &found["interval"][1]].map(|it| it.as_u64().unwrap());
    assert!(shared.abs_diff(truth) <= 40 && low <= shared && shared <= high && high - low < 40, "{found}");
}

#[test]
fn each_partner_is_counted_without_a_label_or_a_column() {
    let folder = Folder::new();
    folder.write("own.csv", ids(0..3000, |id| format!("c{id}")));
    folder.write("half.csv", ids(1500..5000, |id| format!("C{id}")));
    folder.write("none.csv", ids(0..900, |id| format!("{id:07}")));
    let worker = |name: &str, more: &str| {
        format!("[[worker]]\nname = '{name}'\nrole = 'worker-feature'\ndata = '{name}.csv'\nid = 'id'\n{more}\n")
    };
    let own = "[coordinator]\ndata = 'own.csv'\nid = 'id'\n";
    folder.write("job.toml", [own, &worker("half", "id_form = 'caseless'"), &worker("none", "")].concat());
    let found = folder.json("overlap job.toml --out run");
    assert_near(&found["partners"]["half"], 1500);
    assert_near(&found["partners"]["none"], 0);
    folder.run("verify run").succeeded();
    assert!(folder.run("overlap job.toml").succeeded().stdout.contains("half holds about 1,"));
    folder.run("train job.toml").failed(2, &["`label` is missing"]);
    folder.write("job.toml", own);
    folder.run("overlap job.toml").failed(2, &["no partner's table"]);
}

#[test]
fn both_sites_learn_one_count_which_their_ledgers_record_and_their_terms_can_refuse() {
    let sites = Sites::new(2000, 1);
    let [holder, bank] = sites.succeed("--overlap --json --out @/first");
    let found: Value = holder.stdout.parse().unwrap();
    assert_near(&found["partners"][BANK], 2000);
    assert!(bank.stderr.contains("of its 2,000 rows are shared"), "{}", bank.stderr);
    for site in [HOLDER, BANK] {
        assert_eq!(
            (&sites.ledger(site)["runs"][0]["work"], &sites.ledger(site)["sums"]),
            (&"overlap".into(), &1.into())
        );
    }
    sites.write_job(BANK, Lines { worker: "max_ids = 500", ..Lines::default() });
    sites.refuse("--overlap --out @/second", BANK, "max_ids");
    assert_eq!(sites.opened(), [1, 0]);
}
