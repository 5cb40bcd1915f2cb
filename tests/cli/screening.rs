//! `screen`, and the `use` that follows it.

use serde_json::Value;

use crate::program::Folder;
use crate::sites::{BANK, Lines, Sites, normal};

const ROWS: usize = 3000;

/// A label from a margin, with noise of its own.
type Rule = fn(f64, &mut fastrand::Rng) -> String;

/// The label needs `own`, `strong` and `bent`, and with a second partner `weak`. The first partner lacks a fifth of the rows.
fn tables(rule: Rule, settings: &str) -> Folder {
    let (folder, draws) = (Folder::new(), &mut fastrand::Rng::with_seed(3));
    let mut texts = ["id,y,own\n", "id,bent,copy,noise,region,strong\n", "id,static,weak\n"].map(String::from);
    for row in 0..ROWS {
        let [own, strong, bent, weak, noise, other] = [(); 6].map(|()| normal(draws));
        let label = rule(own + strong + 0.9 * (bent.abs() - 0.8) + 0.35 * weak, draws);
        texts[0] += &format!("r{row},{label},{own:.3}\n");
        if row % 5 > 0 {
            texts[1] += &format!("r{row},{bent:.3},{own:.3},{noise:.3},z{},{strong:.3}\n", draws.u8(..20));
        }
        texts[2] += &format!("r{row},{other:.3},{weak:.3}\n");
    }
    ["labels.csv", "bureau.csv", "shop.csv"].iter().zip(texts).for_each(|(name, text)| folder.write(name, text));
    let worker =
        |name: &str| format!("[[worker]]\nname = '{name}'\nrole = 'worker-feature'\ndata = '{name}.csv'\nid = 'id'\n");
    let own = "[coordinator]\ndata = 'labels.csv'\nid = 'id'\nlabel = 'y'\n";
    folder.write("job.toml", format!("{own}{}explain = true\n{}{settings}", worker("bureau"), worker("shop")));
    folder
}

fn two_classes(margin: f64, draws: &mut fastrand::Rng) -> String {
    (margin + normal(draws) > 1.0).to_string()
}

/// Those that beat chance, from the best.
fn useful(found: &Value) -> Vec<String> {
    let columns = found["columns"].as_array().unwrap();
    let figure = |column: &Value, name: &str| column[name].as_f64().unwrap();
    assert!(columns.is_sorted_by(|a, b| figure(a, "gain") >= figure(b, "gain")), "{found}");
    let useful = columns.iter().filter(|column| figure(column, "gain") > figure(column, "chance"));
    useful.map(|column| format!("{}.{}", column["party"], column["column"]).replace('"', "")).collect()
}

#[test]
fn a_copy_and_noise_stay_at_chance_under_every_loss() {
    let cases: [(Rule, &str); 4] = [
        (two_classes, ""),
        (
            |margin, draws| format!("{:.2}", 100.0 + 10.0 * margin + normal(draws)),
            "[privacy]\nids = 'shared'\nprotect = 'none'",
        ),
        (
            |margin, draws| format!("c{}", (margin + normal(draws)).clamp(-1.0, 2.9).floor()),
            "[model]\nkind = 'scorecard'",
        ),
        (
            |margin, draws| (0..40).filter(|_| draws.f64() < libm::exp(0.6 * margin) / 60.0).count().to_string(),
            "[model]\nloss = 'poisson'",
        ),
    ];
    for (rule, settings) in cases {
        let found = tables(rule, settings).json("screen job.toml");
        assert_eq!(useful(&found), ["bureau.strong", "bureau.bent", "shop.2"], "{settings}: {found}");
        assert_eq!(found["columns"].as_array().unwrap().len(), 7);
    }
}

#[test]
fn a_gain_is_what_the_column_explains_and_the_job_can_then_use_it() {
    let folder = tables(|margin, draws| format!("{:.2}", margin + normal(draws)), "[train]\nsteps = 8\n");
    let found = folder.json("screen job.toml --out screened");
    // Of the variance of 2.4 that the own column leaves, eight bins of `strong` take 0.94 in four rows of five.
    let gain = found["columns"][0]["gain"].as_f64().unwrap();
    assert!((0.26..0.36).contains(&gain), "{gain}");
    let again = folder.run("screen job.toml --out again").succeeded().stdout;
    assert_eq!(folder.read("screened/summary.json"), folder.read("again/summary.json"));
    let report = folder.read("screened/report.html");
    assert!(report.contains("<rect") && report.contains("bureau.strong") && !report.contains("weak"));
    folder.run("verify screened").succeeded();

    let line = again.lines().last().unwrap().trim();
    assert_eq!(line, r#"use = { bureau = ["strong", "bent"], shop = [2] }"#);
    folder.edit("job.toml", "[train]", &format!("[model]\n{line}\n[train]"));
    let said = folder.run("train job.toml --out chosen").succeeded().stderr;
    assert!(said.contains("weak: ") && !said.contains("static") && !said.contains("noise"), "{said}");
    folder.run("predict job.toml --model chosen").succeeded();
    for (old, new, error) in
        [("[2]", "[3]", "numbered from 1 to 2"), ("\"bent\"", "'id'", "is an id"), ("shop = [", "mall = [", "no party")]
    {
        folder.edit("job.toml", old, new);
        folder.run("train job.toml").failed(2, &[error]);
        folder.edit("job.toml", new, old);
    }
}

#[test]
fn two_sites_open_one_number_a_column_within_the_partners_terms() {
    let sites = Sites::new(1000, 6);
    let [holder, bank] = sites.succeed("--screen --json --out @/first");
    let found: Value = holder.stdout.parse().unwrap();
    let gain = |place: usize| found["columns"][place]["gain"].as_f64().unwrap();
    // The other five are noise, which passes `chance` now and then.
    assert!(useful(&found)[0] == "bank.1" && gain(0) > 5.0 * gain(1), "{found}");
    assert!(bank.stderr.contains("1: \"x0\"") && !sites.folder.read("holder/first/report.html").contains("x0"));
    assert_eq!((sites.opened(), &sites.ledger(BANK)["runs"][0]["work"]), ([6, 0], &"screen".into()));
    sites.write_job(BANK, Lines { worker: "sums = 11", ..Lines::default() });
    sites.refuse("--screen --out @/second", BANK, "sums");
    assert_eq!(sites.opened(), [6, 0]);
}
