//! What boosted trees learn, and what their settings do.

use std::collections::BTreeSet;

use crate::program::Folder;
use crate::tables::{
    ROWS, Rule, add_column, amount, cells, predicted, rewrite, split, strongest, tensor, two_classes, xor,
};

const PLAIN: &str = "[privacy]\nprotect = 'none'\n";

fn distinct(values: Vec<f64>) -> usize {
    BTreeSet::from_iter(values.into_iter().map(f64::to_bits)).len()
}

#[test]
fn trees_learn_an_interaction_between_two_workers_and_stop_by_themselves() {
    let summary = strongest(2, xor, PLAIN).json("train job.toml");
    assert!(summary["test"]["auc"].as_f64().unwrap() > 0.95 && summary["steps"].as_u64().unwrap() < 1000, "{summary}");
}

#[test]
fn a_leaf_is_newtons_step_times_the_learning_rate() {
    let step: Rule = |values| if values[1] > 0.0 { "100.5" } else { "36.5" }.into();
    for (rate, penalty) in [(1.0, 0.0), (0.5, 100.0)] {
        let settings = format!("[model]\ndepth = 1\n[train]\nsteps = 1\nlearning_rate = {rate}\npenalty = {penalty}\n");
        let folder = strongest(1, step, &(settings + PLAIN));
        folder.edit("job.toml", "label = 'label'", "label = 'label'\ntask = 'regression'");
        rewrite(&folder, "w1.csv", |rows| {
            rows[1..].iter_mut().for_each(|row| row[1] = row[1].starts_with('-').to_string())
        });
        split(&folder, |_| "train");
        folder.run("train job.toml --out run").succeeded();
        let labels: Vec<f64> = cells(&folder, "labels.csv")[1..].iter().map(|row| row[2].parse().unwrap()).collect();
        let mean = labels.iter().sum::<f64>() / ROWS as f64;
        for (label, prediction) in labels.iter().zip(predicted(&folder, "run", "prediction")) {
            let rows = labels.iter().filter(|other| *other == label).count() as f64;
            let expected = mean + rate * (label - mean) * rows / (rows + penalty);
            // A residual is rounded to a whole unit here, at random, so a mean of 200 strays by about 0.03.
            assert!((prediction - expected).abs() < 0.15, "{prediction}, not {expected}");
        }
    }
}

#[test]
fn missing_values_go_to_either_side_and_a_category_splits_from_the_rest() {
    for side_of_missing in [false, true] {
        let folder =
            strongest(1, two_classes, &format!("[model]\ndepth = 2\n[train]\nsteps = 1\nlearning_rate = 1\n{PLAIN}"));
        let (number, city) =
            (|row: usize| Some(row % 7).filter(|&value| value < 6), |row: usize| ["Lima", "Oslo", "Pune"][row % 3]);
        add_column(&folder, "w1.csv", "number", |row| number(row).map(|value| value.to_string()).unwrap_or_default());
        add_column(&folder, "w1.csv", "city", |row| city(row).into());
        let label = |row| number(row).map_or(side_of_missing, |value| value > 2) && city(row) != "Oslo";
        rewrite(&folder, "labels.csv", |rows| {
            rows[1..].iter_mut().enumerate().for_each(|(row, cells)| cells[2] = label(row).to_string())
        });
        assert_eq!(folder.json("train job.toml --out run")["test"]["accuracy"], 1.0);

        // A city that training never saw is not Oslo.
        folder.write("w1.csv", folder.read("w1.csv").replace("Pune", "Kyiv"));
        folder.run("predict job.toml --model run --out new").succeeded();
        assert_eq!(predicted(&folder, "new", "p_true"), predicted(&folder, "run", "p_true"));
    }
}

#[test]
fn depth_bins_and_columns_bound_a_tree() {
    // With equal slopes, opposite corners would have the same mean.
    let skewed = |values: &[f64]| amount(&[values[0], 1.6 * values[1]]);
    let run = |model: &str, steps: u32| {
        let folder = strongest(1, skewed, &format!("[model]\n{model}\n[train]\nsteps = {steps}\n{PLAIN}"));
        folder.run("train job.toml --out run").succeeded();
        folder
    };
    let values = |folder: &Folder| distinct(predicted(folder, "run", "prediction"));
    assert_eq!([values(&run("depth = 1", 1)), values(&run("depth = 3", 1))], [2, 8]);
    assert_eq!(values(&run("bins = 3", 20)), 9);
    // A stored node is its tree, its owner, and five more numbers.
    let nodes = tensor(&run("columns = 1", 20), "run/coordinator.safetensors", "nodes");
    let owners =
        BTreeSet::from_iter(nodes.chunks(7).filter(|node| node[1] >= 0.0).map(|node| (node[0] as u32, node[1] as u32)));
    assert!(owners.len() == 20 && (1..20).contains(&owners.iter().filter(|(_, owner)| *owner == 1).count()));
}

#[test]
fn a_tree_takes_at_most_two_round_trips_a_level() {
    let traffic = |steps: u32| {
        let summary = strongest(
            1,
            two_classes,
            &format!("[model]\ndepth = 3\nbins = 4\n[train]\nsteps = {steps}\n[privacy]\nprotect = 'labels'"),
        )
        .json("train job.toml");
        ["round_trips", "bytes"].map(|field| summary["traffic"][field].as_u64().unwrap())
    };
    let (short, long) = (traffic(1), traffic(11));
    assert!((30..=60).contains(&(long[0] - short[0])), "{short:?} {long:?}");
    // Each tree has four sealed vectors, of a first block and 280 rows. A number takes the 29 bits of a sum, and 10 or 11 for
    // the noise.
    let sealed = 10 * 4 * (4096 + 280) * 39 / 8;
    assert!((sealed..sealed + 130_000).contains(&(long[1] - short[1])), "{short:?} {long:?}");
}

#[test]
fn a_shard_holds_only_its_partys_conditions() {
    let folder = strongest(2, two_classes, &format!("[train]\nsteps = 5\n{PLAIN}"));
    folder.run("train job.toml --out run").succeeded();
    for (node, party) in ["coordinator", "w1", "w2"].into_iter().enumerate() {
        let shard = format!("run/{party}.safetensors");
        for row in tensor(&folder, &shard, "nodes").chunks(7) {
            assert!(row[1] == node as f64 || row[2..5] == [0.0; 3], "{party}: {row:?}");
            assert!(node == 0 || row[5..] == [0.0; 2], "{party}: {row:?}");
        }
        let text = String::from_utf8_lossy(&std::fs::read(folder.path(&shard)).unwrap()).into_owned();
        assert!((0..3).all(|other| text.contains(&format!("\"x{other}\\\"")) == (other == node)), "{party}");
    }
}

#[test]
fn a_few_amounts_at_either_end_of_the_range_are_fitted_at_every_level() {
    for (usual, rare, level) in [(100.5, 0.5, "none"), (0.5, 100.5, "none"), (100.5, 0.5, "both")] {
        let settings =
            format!("[model]\ndepth = 1\n[train]\nsteps = 12\nlearning_rate = 0.5\n[privacy]\nprotect = '{level}'\n");
        let (folder, is_rare) = (strongest(1, amount, &settings), |row: usize| row.is_multiple_of(200));
        let table = |header: &str, cell: &dyn Fn(usize) -> f64| {
            (0..2400).fold(format!("id,{header}\n"), |text, row| format!("{text}r{row:04},{}\n", cell(row)))
        };
        folder.write("labels.csv", table("label", &|row| if is_rare(row) { rare } else { usual }));
        folder.edit("job.toml", "label = 'label'", "label = 'label'\ntask = 'regression'");
        folder.write("w1.csv", table("x1", &|row| f64::from(u8::from(is_rare(row)))));
        folder.run("train job.toml --out run").succeeded();
        folder.run("predict job.toml --model run --out new").succeeded();
        let fitted = predicted(&folder, "new", "prediction");
        assert!((fitted[0] - rare).abs() < 5.0 && (fitted[1] - usual).abs() < 1.0, "{level}: {:?}", &fitted[..2]);
    }
}

#[test]
fn the_trees_of_a_round_start_from_one_gradient_and_steps_still_count_trees() {
    let run = |model: &str, train: &str| {
        let folder = strongest(1, amount, &format!("[model]\ndepth = 2\n{model}\n[train]\n{train}\n{PLAIN}"));
        let curve = folder.json("train job.toml --out run")["curve"].clone();
        (folder, Vec::from_iter(curve.as_array().unwrap().iter().map(|point| point["step"].as_u64().unwrap())))
    };
    // Each of a tree's nodes is its number, and then six more that say how it splits and what it adds.
    let alike = |folder: &Folder| {
        let nodes = tensor(folder, "run/coordinator.safetensors", "nodes");
        let trees = Vec::from_iter(
            nodes.chunks(7 * 7).map(|tree| Vec::from_iter(tree.chunks(7).map(|node| node[1..].to_vec()))),
        );
        Vec::from_iter(trees.chunk_by(|a, b| a == b).map(<[_]>::len))
    };
    let (folder, steps) = run("thresholds = 'all'", "steps = 10");
    assert_eq!((alike(&folder), steps), (vec![4, 4, 2], vec![8, 10]));
    assert_eq!(alike(&run("thresholds = 'all'", "steps = 4\nlearning_rate = 0.2").0), [2, 2]);
    assert_eq!(alike(&run("thresholds = 'all'\nparallel_trees = 1", "steps = 3").0), [1, 1, 1]);
    assert_eq!(alike(&run("", "steps = 4").0), [1; 4]);
}

#[test]
fn a_wrong_search_is_refused_by_its_key() {
    for (model, words) in [
        ("thresholds = 0", "from 1 to 255, or \"all\""),
        ("thresholds = 'some'", "from 1 to 255, or \"all\""),
        ("parallel_trees = 0", "`parallel_trees` is 0"),
        ("parallel_trees = 11", "`parallel_trees` times `learning_rate` must be at most 1"),
        ("kind = 'scorecard'\nthresholds = 3", "`thresholds`"),
    ] {
        strongest(1, amount, &format!("[model]\n{model}")).run("train job.toml").failed(2, &[words]);
    }
}
