//! Labels, the losses that training minimises, and the metrics that judge a model.

mod assessment;
mod bands;
mod circuit;
mod evaluation;
pub(crate) mod exposure;
mod grid;
mod interface;
mod labels;
mod losses;
mod margins;
pub(crate) mod metrics;
mod points;
mod ranking;
mod residuals;
pub(crate) mod row_weights;
mod scores;
pub(crate) mod tally;

pub(crate) use assessment::{Assessment, Gain};
pub(crate) use bands::{Bands, Decile, Threshold};
pub(crate) use circuit::{BatchLoss, LossCircuit};
pub(crate) use evaluation::Evaluation;
pub(crate) use grid::LossGrid;
pub(crate) use interface::{Loss, LossPoint, TrainingLabels};
pub(crate) use labels::{CLASS_LIMIT, ClassWeights, LabelTask, Labels, plain_class};
pub(crate) use losses::Target;
pub(crate) use margins::{margins_from_outputs, outputs_from_margins, separate_scores};
pub(crate) use points::{PointScale, Shown, WeightUnit};
pub(crate) use ranking::Ranking;
pub(crate) use row_weights::RowWeights;
pub(crate) use scores::Scores;
