//! Seeded synthetic tables, and jobs over them.

use crate::program::Folder;

pub const ROWS: usize = 400;
/// Settings for a test that does not look at the scores.
pub const BRIEF: &str = "[train]\nsteps = 20\n";

/// A label, from the one column of each party, the coordinator's first.
pub type Rule = fn(&[f64]) -> String;

pub fn two_classes(values: &[f64]) -> String {
    if values.iter().sum::<f64>() > 0.0 { "yes" } else { "no" }.into()
}

/// Names the party with the largest value.
pub fn many_classes(values: &[f64]) -> String {
    format!("class {}", (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap())
}

pub fn amount(values: &[f64]) -> String {
    format!("{:.2}", 500.0 + 100.0 * values.iter().sum::<f64>())
}

/// Whether the first two workers' signs differ, of which neither column alone says anything.
pub fn xor(values: &[f64]) -> String {
    (values[1] * values[2] < 0.0).to_string()
}

/// A folder with `labels.csv` (`id,x0,label`), `w1.csv` (`id,x1`) and so on, and `job.toml`, which ends in `settings`.
/// Ids run from `r000`, on line 2. Values are uniform on (-1, 1).
pub fn bare(workers: usize, rule: Rule, settings: &str) -> Folder {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    let mut draw = || (random.u64(..) % 2000) as f64 / 1000.0 - 0.9995;
    let rows: Vec<Vec<f64>> = (0..ROWS).map(|_| (0..=workers).map(|_| draw()).collect()).collect();
    let table = |header: &str, cells: &dyn Fn(&[f64]) -> String| {
        let lines = rows.iter().enumerate().map(|(row, values)| format!("r{row:03},{}\n", cells(values)));
        format!("id,{header}\n{}", lines.collect::<String>())
    };
    folder.write("labels.csv", table("x0,label", &|values| format!("{:.4},{}", values[0], rule(values))));
    let mut text = "[coordinator]\ndata = 'labels.csv'\nid = 'id'\nlabel = 'label'\n".to_owned();
    for n in 1..=workers {
        folder.write(&format!("w{n}.csv"), table(&format!("x{n}"), &|values| format!("{:.4}", values[n])));
        text += &format!("[[worker]]\nname = 'w{n}'\nrole = 'worker-feature'\ndata = 'w{n}.csv'\nid = 'id'\n");
    }
    folder.write("job.toml", text + settings);
    folder
}

/// Puts a `line` under the heading of a `table`, which is added at the start of the `settings` if they lack it.
fn with_line(settings: &str, table: &str, line: &str) -> String {
    match settings.split_once(table) {
        Some((before, after)) => format!("{before}{table}\n{line}{after}"),
        // Lines before the first heading are the last worker's.
        None => {
            let first_heading =
                if settings.starts_with('[') { 0 } else { settings.find("\n[").unwrap_or(settings.len()) };
            let (before, after) = settings.split_at(first_heading);
            format!("{before}\n{table}\n{line}\n{after}")
        }
    }
}

/// The same, unless the `settings` name a level: a network has `none`, and several workers have `labels`, which keeps that level tested.
pub fn strongest(workers: usize, rule: Rule, settings: &str) -> Folder {
    let has_network_optimizer = settings.contains("optimizer") && !settings.contains("lbfgs");
    let is_network =
        has_network_optimizer || ["'mlp'", "'rbf'", "'circuit'"].iter().any(|kind| settings.contains(kind));
    let has_several = workers + settings.matches("[[worker]]").count() > 1;
    match () {
        () if settings.contains("protect") => bare(workers, rule, settings),
        () if is_network => bare(workers, rule, &with_line(settings, "[privacy]", "protect = 'none'")),
        () if has_several => bare(workers, rule, &with_line(settings, "[privacy]", "protect = 'labels'")),
        () => bare(workers, rule, settings),
    }
}

/// The same for a network, which is quick to train: an `mlp`, unless the `settings` name another kind.
pub fn job(workers: usize, rule: Rule, settings: &str) -> Folder {
    match () {
        () if !settings.contains("kind") => strongest(workers, rule, &with_line(settings, "[model]", "kind = 'mlp'")),
        () if settings.contains("'linear'") && !settings.contains("optimizer") => {
            strongest(workers, rule, &with_line(settings, "[train]", "optimizer = 'adam'"))
        }
        () => strongest(workers, rule, settings),
    }
}

/// One column of a run's predictions, as numbers.
pub fn predicted(folder: &Folder, run: &str, column: &str) -> Vec<f64> {
    let rows = cells(folder, &format!("{run}/predictions.csv"));
    let place = rows[0].iter().position(|name| name == column).unwrap();
    rows[1..].iter().map(|row| row[place].parse().unwrap()).collect()
}

/// A CSV file's cells, the header first.
pub fn cells(folder: &Folder, name: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_path(folder.path(name)).unwrap();
    reader.records().map(|record| record.unwrap().iter().map(String::from).collect()).collect()
}

/// Changes a CSV file's cells. Row 0 is the header.
pub fn rewrite(folder: &Folder, name: &str, change: impl FnOnce(&mut Vec<Vec<String>>)) {
    let mut rows = cells(folder, name);
    change(&mut rows);
    let mut writer = csv::WriterBuilder::new().flexible(true).from_path(folder.path(name)).unwrap();
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    writer.flush().unwrap();
}

/// A parameter's values in a shard, row by row.
pub fn tensor(folder: &Folder, shard: &str, name: &str) -> Vec<f64> {
    let bytes = std::fs::read(folder.path(shard)).unwrap();
    let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let view = tensors.tensor(name).unwrap_or_else(|_| panic!("{shard} has {:?}, not {name}", tensors.names()));
    match view.dtype() {
        safetensors::Dtype::F64 => view.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect(),
        _ => view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
    }
}

/// Appends a column to a CSV file. `cell` is given each row's number, from 0.
pub fn add_column(folder: &Folder, table: &str, name: &str, cell: impl Fn(usize) -> String) {
    rewrite(folder, table, |rows| {
        rows[0].push(name.into());
        rows[1..].iter_mut().enumerate().for_each(|(at, row)| row.push(cell(at)));
    });
}

/// Gives the job a split column. `part` is given each row's number, from 0.
pub fn split(folder: &Folder, part: impl Fn(usize) -> &'static str) {
    add_column(folder, "labels.csv", "part", |row| part(row).into());
    folder.edit("job.toml", "label = 'label'", "label = 'label'\nsplit = 'part'");
}

/// A run's `predictions.csv`, without the columns that release 0.3.0 added at the end of each line.
pub fn released_columns(folder: &Folder, run: &str) -> String {
    let text = folder.read(&format!("{run}/predictions.csv"));
    let added = if text.contains(",split,status,") { 2 } else { 1 };
    text.lines().map(|line| line.rsplitn(added + 1, ',').last().unwrap().to_owned() + "\n").collect()
}
