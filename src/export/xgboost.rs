//! Trees in XGBoost's JSON model format.

use serde::Serialize;
use serde_json::{Map, Value, json};
use table::PlainColumn;

use super::format::{VERSION, VERSION_KEY};
use crate::family::plain::{PlainNode, PlainPart, PlainSplit, PlainTrees};
use crate::job::WholeModel;

/// The category that stands for all those without a name in the model.
const OTHER: &str = "(other)";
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

/// A column's categories in the order of their codes, each with its bin. A column of numbers has none.
fn categories(column: &PlainColumn) -> Vec<(&str, usize)> {
    let mut all = Vec::new();
    for (place, (_, bin)) in column.bins.iter().enumerate() {
        all.extend(
            bin.categories.iter().map(String::as_str).chain(bin.other.then_some(OTHER)).map(|name| (name, place)),
        );
    }
    all.sort_unstable();
    all
}

/// The least value that goes right of an edge, in XGBoost's single precision. Values that round as the edge does cannot
/// be told apart there, so they go where the shortest decimal among them does, which is the one that a table would
/// hold.
fn first_above(edge: f64) -> f32 {
    let rounded = edge as f32;
    let goes_right = rounded.to_string().parse().is_ok_and(|shortest: f64| shortest > edge);
    (if goes_right { rounded } else { rounded.next_up() }).clamp(f32::MIN, f32::MAX)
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
        let mut left_bins = column.bins.iter().zip(go_left).filter(|(_, is_left)| **is_left).map(|((_, bin), _)| bin);
        let (categories, missing_go_left) = (categories(column), left_bins.clone().any(|bin| bin.missing));
        if categories.is_empty() {
            let edge = left_bins.rfind(|bin| bin.range.is_some()).and_then(|bin| bin.range?.up_to);
            self.split_conditions[at] = edge.map_or(f32::MAX, first_above);
            self.default_left[at] = missing_go_left.into();
            return true;
        }
        let codes = |side: bool| {
            Vec::from_iter(
                (0..).zip(&categories).filter(|(_, (_, bin))| go_left.get(*bin) == Some(&side)).map(|(code, _)| code),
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
                let (column, go_left) = owners.split.as_ref()?.condition.as_ref()?;
                let (before, [(_, shard), ..]) = self.model.parties.split_at(owner.index()) else { return None };
                tree.split_indices[at] = column + before.iter().map(|(_, shard)| shard.columns.len()).sum::<usize>();
                if !tree.split(at, shard.columns.get(*column)?, go_left) {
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
    json!({
        VERSION_KEY: VERSION.to_string(),
        "model": model.run,
        "classes": json!(Vec::from_iter(model.margin_classes().into_iter().flatten())).to_string(),
        "categories": by_column(&|column| categories(column).iter().map(|(name, _)| json!(name)).collect()),
        "markers": by_column(&|column| column.markers.iter().map(|marker| json!(marker)).collect()),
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
    let [objective, base] = model.target.loss().in_xgboost;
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
            "base_score": format!("[{}]", vec![base; margins].join(",")),
            "boost_from_average": "0",
            "num_class": "0",
            "num_feature": forests.features.to_string(),
            "num_target": margins.to_string(),
        },
        "objective": {"name": objective, "reg_loss_param": {"scale_pos_weight": "1"}},
    }}))
}

/// What XGBoost does not do of itself.
pub(super) fn notes(model: &WholeModel) -> Vec<String> {
    let any = |test: fn(&PlainColumn) -> bool| model.columns().any(|(_, column)| test(column));
    let notes = [
        (any(|column| !categories(column).is_empty()), "Give categories as its attribute `categories` spells them."),
        (!has_names(model), "Keep their order too: XGBoost matches only ASCII categories by name."),
        (any(|column| !column.markers.is_empty()), "Give the values in its attribute `markers` as missing."),
        (any(|column| column.is_date), "Give dates as days since 1970."),
        (model.target.outputs() > 2, "Each class has a probability against the rest; divide them by their sum."),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_halfway_between_two_of_training_goes_to_the_same_side() {
        for cents in (1..5000).map(f64::from) {
            let (edge, value) = (((cents - 1.0) / 100.0).midpoint((cents + 1.0) / 100.0), cents / 100.0);
            assert_eq!((value as f32) < super::first_above(edge), value <= edge, "{value}");
        }
    }
}
