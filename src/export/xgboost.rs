//! Trees in XGBoost's JSON model format.

use base::error::{Error, Result};
use serde::Serialize;
use serde_json::{Map, Value, json};
use table::{PlainColumn, first_above};

use super::format::{VERSION, VERSION_KEY};
use crate::family::plain::{PlainNode, PlainPart, PlainSplit, PlainTrees};
use crate::job::WholeModel;

const NO_PARENT: i32 = i32::MAX;

/// A tree, as lists that go by node.
#[derive(Default, Serialize)]
struct Tree {
    id: usize,
    tree_param: Value,
    parents: Vec<i32>,
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    base_weights: Vec<f32>,
    sum_hessian: Vec<f32>,
    loss_changes: Vec<f32>,
    split_indices: Vec<usize>,
    /// A value below it goes left. A leaf has its value here.
    split_conditions: Vec<f32>,
    default_left: Vec<u8>,
    /// 1 for a split on categories.
    split_type: Vec<u8>,
    /// For those splits only: each one's node, and the start and the length of its list among the `categories`.
    categories_nodes: Vec<usize>,
    categories_segments: Vec<usize>,
    categories_sizes: Vec<usize>,
    /// These go right.
    categories: Vec<usize>,
}

/// The category that stands for all those without a name in the model. Real ones are in lower case, so the second
/// choice is always free.
fn other(column: &PlainColumn) -> &'static str {
    let is_taken = column.bins.iter().flat_map(|(_, bin)| &bin.categories).any(|name| name == "(other)");
    if is_taken { "(OTHER)" } else { "(other)" }
}

/// A column's categories in the order of their codes, each with its bin. Unseen ones may be in none. A column of
/// numbers has no categories.
fn categories(column: &PlainColumn) -> Vec<(&str, Option<usize>)> {
    let bins = || column.bins.iter().map(|(_, bin)| bin);
    if bins().any(|bin| bin.range.is_some()) {
        return Vec::new();
    }
    let named =
        bins().enumerate().flat_map(|(place, bin)| bin.categories.iter().map(move |name| (&name[..], Some(place))));
    let mut all = Vec::from_iter(named.chain([(other(column), bins().position(|bin| bin.other))]));
    all.sort_unstable();
    all
}

/// By bin of a column: whether one of these `inputs` sends it left.
pub(super) fn bins_to_left(column: &PlainColumn, inputs: &[usize]) -> Vec<bool> {
    column.bins.iter().map(|(own, _)| own.iter().any(|input| inputs.contains(input))).collect()
}

/// The edge of a split on numbers, unless all of them go left.
fn edge(column: &PlainColumn, go_left: &[bool]) -> Option<f64> {
    let mut ranges =
        column.bins.iter().zip(go_left).filter(|(_, is_left)| **is_left).filter_map(|((_, bin), _)| bin.range);
    ranges.next_back()?.up_to
}

/// Refuses trees that XGBoost would score otherwise, since it rounds every cell to single precision.
pub(super) fn check_precision(model: &WholeModel) -> Result<()> {
    for (party, shard) in &model.parties {
        let PlainPart::Trees(forest) = &shard.part else { continue };
        for (column, inputs) in forest.trees.iter().flatten().filter_map(|node| node.split.as_ref()?.condition.as_ref())
        {
            let Some(column) = shard.columns.get(*column) else { continue };
            if let Some(edge) =
                edge(column, &bins_to_left(column, inputs)).filter(|&edge| !column.keeps_in_single_precision(edge))
            {
                return Err(Error::input(format!(
                    "the trees cut column {:?} of {party} at {edge}. XGBoost works in single precision, which cannot \
                     tell the values on the two sides apart, so it would give other scores. Train again with smaller \
                     numbers in that column: take a constant off them, or write dates as 2024-01-31.",
                    column.name
                )));
            }
        }
    }
    Ok(())
}

impl Tree {
    fn add_node(&mut self, parent: i32, node: &PlainNode, (factor, shift): (f64, f64)) -> usize {
        let value = (factor * node.value + shift) as f32;
        self.parents.push(parent);
        self.base_weights.push(value);
        self.split_conditions.push(value);
        self.sum_hessian.push(node.cover as f32);
        self.loss_changes.push((factor * factor * node.gain) as f32);
        [&mut self.left_children, &mut self.right_children].into_iter().for_each(|children| children.push(-1));
        [&mut self.default_left, &mut self.split_type].into_iter().for_each(|flags| flags.push(0));
        self.split_indices.push(0);
        self.parents.len() - 1
    }

    /// Gives node `at` a condition. It says whether the bins that `go_left` do so in XGBoost too.
    fn split(&mut self, at: usize, column: &PlainColumn, go_left: &[bool]) -> bool {
        let missing_go_left = column.bins.iter().zip(go_left).any(|((_, bin), &is_left)| is_left && bin.missing);
        let categories = categories(column);
        if categories.is_empty() {
            self.split_conditions[at] = edge(column, go_left).map_or(f32::MAX, first_above);
            self.default_left[at] = missing_go_left.into();
            return true;
        }
        let codes = |side: bool| {
            Vec::from_iter(
                (0..)
                    .zip(&categories)
                    .filter(|(_, (_, bin))| bin.is_some_and(|bin| go_left[bin]) == side)
                    .map(|(code, _)| code),
            )
        };
        // The list may not be empty, as it would be where only missing values go left.
        let keeps_sides = codes(true).is_empty();
        let listed = codes(!keeps_sides);
        (self.split_type[at], self.split_conditions[at]) = (1, 0.0);
        self.default_left[at] = (missing_go_left == keeps_sides).into();
        self.categories_nodes.push(at);
        self.categories_segments.push(self.categories.len());
        self.categories_sizes.push(listed.len());
        self.categories.extend(listed);
        keeps_sides
    }
}

/// The parties' forests, by node.
struct Forests<'a> {
    model: &'a WholeModel,
    parts: Vec<&'a PlainTrees>,
    features: usize,
}

impl Forests<'_> {
    /// The tree with this `id`, with its values on this `scale`. A margin that has no tree gets a leaf.
    fn tree(&self, id: usize, scale: (f64, f64)) -> Option<Tree> {
        let only_leaf = [PlainNode { split: None, value: 0.0, cover: 1.0, gain: 0.0 }];
        let nodes = self.parts[0].trees.get(id).map_or(&only_leaf[..], |nodes| nodes);
        let (mut tree, mut places) = (Tree { id, ..Tree::default() }, vec![0]);
        tree.add_node(NO_PARENT, nodes.first()?, scale);
        let mut at = 0;
        while let Some(&place) = places.get(at) {
            if let Some(PlainSplit { owner, mut children, .. }) = nodes[place].split {
                let owners = self.parts.get(owner.index())?.trees.get(id)?.get(place)?;
                let (column, inputs) = owners.split.as_ref()?.condition.as_ref()?;
                let (before, [(_, shard), ..]) = self.model.parties.split_at(owner.index()) else { return None };
                tree.split_indices[at] = column + before.iter().map(|(_, shard)| shard.columns.len()).sum::<usize>();
                let column = shard.columns.get(*column)?;
                if !tree.split(at, column, &bins_to_left(column, inputs)) {
                    children.reverse();
                }
                tree.left_children[at] = tree.add_node(at as i32, nodes.get(children[0])?, scale) as i32;
                tree.right_children[at] = tree.add_node(at as i32, nodes.get(children[1])?, scale) as i32;
                places.extend(children);
            }
            at += 1;
        }
        let (features, count) = (self.features.to_string(), places.len().to_string());
        tree.tree_param =
            json!({"num_deleted": "0", "num_feature": features, "num_nodes": count, "size_leaf_vector": "1"});
        Some(tree)
    }
}

/// Whether XGBoost can find the codes of a data frame's categories by their names. It cuts other names than ASCII
/// short.
fn has_names(model: &WholeModel) -> bool {
    model.columns().flat_map(|(_, column)| categories(column)).all(|(name, _)| name.is_ascii())
}

/// The names that it finds them by. Without any, it takes a frame's codes as they are.
fn category_names(model: &WholeModel) -> Value {
    let (mut encodings, mut segments, mut order) = (Vec::new(), vec![0], Vec::new());
    for names in model.columns().map(|(_, column)| categories(column)) {
        let (mut offsets, mut bytes) = (Vec::from_iter(names.first().map(|_| 0)), Vec::new());
        for (name, _) in &names {
            bytes.extend(name.bytes());
            offsets.push(bytes.len());
        }
        encodings.push(json!({"offsets": offsets, "values": bytes}));
        order.extend(0..names.len());
        segments.push(order.len());
    }
    if order.is_empty() || !has_names(model) {
        (encodings, segments, order) = Default::default();
    }
    json!({"enc": encodings, "feature_segments": segments, "sorted_idx": order})
}

/// What XGBoost keeps as text: the run, the classes, and how the columns are to be read.
fn attributes(model: &WholeModel) -> Value {
    let by_column = |values: &dyn Fn(&PlainColumn) -> Vec<Value>| {
        let listed = model.columns().map(|(name, column)| (name, values(column))).filter(|(_, list)| !list.is_empty());
        json!(Map::from_iter(listed.map(|(name, list)| (name, list.into())))).to_string()
    };
    let of_categories = model.columns().filter(|(_, column)| !categories(column).is_empty());
    json!({
        VERSION_KEY: VERSION.to_string(),
        "model": model.run,
        "classes": json!(Vec::from_iter(model.margin_classes().into_iter().flatten())).to_string(),
        "categories": by_column(&|column| categories(column).iter().map(|(name, _)| json!(name)).collect()),
        "markers": by_column(&|column| column.markers.iter().map(|marker| json!(marker)).collect()),
        "other": json!(Map::from_iter(of_categories.map(|(name, column)| (name, other(column).into())))).to_string(),
        "missing": by_column(&|column| column.missing.iter().map(|cell| json!(cell)).collect()),
        "durations": json!(Vec::from_iter(model.columns().filter(|(_, it)| it.is_duration).map(|(name, _)| name))).to_string(),
        "dates": json!(Vec::from_iter(model.columns().filter(|(_, it)| it.is_date).map(|(name, _)| name))).to_string(),
    })
}

/// None if the shards do not fit together.
pub(super) fn document(model: &WholeModel) -> Option<Value> {
    let parts =
        model.parties.iter().map(|(_, shard)| if let PlainPart::Trees(it) = &shard.part { Some(it) } else { None });
    let forests = Forests { model, parts: parts.collect::<Option<_>>()?, features: model.columns().count() };
    let (margins, (factor, shift)) = (model.margin_classes().len(), model.target.margin_scale(model.positive));
    let PlainTrees { first_margins, trees } = forests.parts.first().filter(|it| it.first_margins.len() == margins)?;
    // XGBoost keeps a first margin as a probability in single precision, so each goes into its first tree instead.
    let scale = |id: usize| (factor, first_margins.get(id).map_or(0.0, |first| factor * first + shift));
    let count = trees.len().max(1).next_multiple_of(margins);
    let trees = (0..count).map(|id| forests.tree(id, scale(id))).collect::<Option<Vec<_>>>()?;
    let [name, base] = model.target.loss().in_xgboost;
    let objective = match (name, model.target.power()) {
        ("count:poisson", _) => json!({"name": name, "poisson_regression_param": {"max_delta_step": "0.7"}}),
        ("reg:tweedie", Some(power)) => {
            json!({"name": name, "tweedie_regression_param": {"tweedie_variance_power": power.to_string()}})
        }
        _ => json!({"name": name, "reg_loss_param": {"scale_pos_weight": "1"}}),
    };
    let kind = |(_, column): (String, &PlainColumn)| if categories(column).is_empty() { "float" } else { "c" };
    Some(json!({"version": [3, 2, 0], "learner": {
        "attributes": attributes(model),
        "feature_names": Vec::from_iter(model.columns().map(|(name, _)| name)),
        "feature_types": Vec::from_iter(model.columns().map(kind)),
        "gradient_booster": {"name": "gbtree", "model": {
            "cats": category_names(model),
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": count.to_string()},
            "iteration_indptr": Vec::from_iter((0..=count).step_by(margins)),
            "tree_info": Vec::from_iter((0..count).map(|id| id % margins)),
            "trees": trees,
        }},
        "learner_model_param": {
            // One number serves every margin. Before 3.1, XGBoost takes a list for none, and starts from 0.5.
            "base_score": base,
            "boost_from_average": "0",
            "num_class": "0",
            "num_feature": forests.features.to_string(),
            "num_target": margins.to_string(),
        },
        "objective": objective,
    }}))
}

/// What XGBoost does not do of itself.
pub(super) fn notes(model: &WholeModel) -> Vec<String> {
    let any = |test: fn(&PlainColumn) -> bool| model.columns().any(|(_, column)| test(column));
    let notes = [
        (
            any(|column| !categories(column).is_empty()),
            "Give categories as its attribute `categories` spells and orders them.",
        ),
        (any(|column| !column.markers.is_empty()), "Give the values in its attribute `markers` as missing."),
        (any(|column| column.is_date), "Give dates as days since 1970."),
        (any(|column| column.is_duration), "Give durations as days."),
        (model.target.outputs() > 2, "Each class has a probability against the rest; divide them by their sum."),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
}
