//! Special codes and categories that tell the label keep their own bins, in every kind of model.

use crate::loans::{KINDS, Outcome, change, loans, set, train};
use crate::program::Folder;
use crate::tables::{add_column, cells, predicted, rewrite};

/// The shop has only a column `x`. A row's label is `is_late` of its number.
fn loans_by(kind: &str, cell: impl Fn(usize) -> String, is_late: impl Fn(usize) -> bool) -> Folder {
    let folder = loans(kind);
    rewrite(&folder, "shop.csv", |rows| rows.iter_mut().for_each(|row| row.truncate(1)));
    add_column(&folder, "shop.csv", "x", cell);
    change(&folder, "bank.csv", 1, |row, _| if is_late(row) { "yes" } else { "no" }.into());
    folder
}

fn months(row: usize) -> String {
    ["-9", "-8", "-7", ""].get(row % 11).map_or((row % 80).to_string(), |&code| code.into())
}

#[test]
fn a_label_that_follows_one_of_several_codes_is_learned() {
    for kind in KINDS {
        let folder = loans_by(kind, months, |row| row % 11 == 1);
        assert_eq!(train(&folder).warning(&["\"x\"", "-9, -8, -7"]).auc(), 1.0, "{kind}");
    }
}

#[test]
fn monotone_binds_a_columns_values_and_not_its_codes() {
    let folder = loans_by("trees", months, |row| row % 11 == 1 || row % 11 > 3 && (20..40).contains(&(row % 80)));
    rewrite(&folder, "bank.csv", |rows| rows.iter_mut().for_each(|row| row.truncate(3)));
    set(&folder, "monotone = { x = 1 }");
    train(&folder);
    let chances = predicted(&folder, "run", "p_yes");
    assert!(chances[1] > chances[0] + 0.3 && chances[1] > chances[2] + 0.3, "{:?}", &chances[..3]);
    let mut by_value = Vec::from_iter((0..600).filter(|row| row % 11 > 3).map(|row| (row % 80, chances[row])));
    by_value.sort_by_key(|&(value, _)| value);
    assert!(by_value.is_sorted_by(|a, b| a.1 <= b.1));
}

#[test]
fn a_label_that_follows_hundreds_of_districts_is_learned_and_explained_as_one_column() {
    for kind in ["scorecard", "linear", "trees"] {
        let folder = loans(kind);
        let mut bank = String::from("id,late,part\n");
        let mut shop = String::from("id,district\n");
        for row in 0..9000 {
            // Only the last districts, which are the rarest, tell anything.
            let district = if row < 300 { row % 260 } else { row % 270 };
            let part = if row < 7800 { "train" } else { "test" };
            bank += &format!("L{row},{},{part}\n", district >= 262);
            shop += &format!("L{row},d{district}\n");
        }
        folder.write("bank.csv", bank);
        folder.write("shop.csv", shop);
        set(&folder, "explain = true");
        assert_eq!(train(&folder).auc(), 1.0, "{kind}");
        folder.run("predict job.toml --model run --explain --out new").succeeded();
        assert_eq!(cells(&folder, "new/contributions.csv")[0], ["id", "base", "shop.district"]);
    }
}

#[test]
fn a_small_partner_whose_rows_all_match_is_no_poor_overlap() {
    let folder = loans("linear");
    rewrite(&folder, "shop.csv", |rows| rows.truncate(201));
    assert!(!train(&folder).warns(&["overlap"]));
    change(&folder, "shop.csv", 0, |row, id| if row < 100 { id.to_lowercase() } else { id.into() });
    Outcome::of(folder.run("train job.toml --json")).warning(&["overlap is poor"]);
}
