//! Every loss. A new one is a file here that implements [`Objective`], and a line in the table below.

mod log_link;
mod logistic;
mod squared;
#[cfg(test)]
mod tests;

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use table::listed;

use super::interface::Objective;
use super::{LabelTask, Labels, Loss, labels};

macro_rules! losses {
    ($($variant:ident: $module:ident::$type:ident as $loss:ident,)*) => {
        /// What a model predicts: its loss, as fitted to the training labels. The coordinator's shard stores it under
        /// the variant's name.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub(crate) enum Target {
            $($variant($module::$type),)*
        }

        const ALL: &[&Loss] = &[$(&$module::$loss),*];

        impl Target {
            pub(crate) fn loss(&self) -> &'static Loss {
                match self {
                    $(Self::$variant(_) => &$module::$loss,)*
                }
            }

            pub(crate) fn weigh_decisions(&mut self, class_weights: &[f64]) {
                match self {
                    $(Self::$variant(objective) => objective.weigh_decisions(class_weights),)*
                }
            }

            fn fit_as(loss: &Loss, power: Option<f64>, labels: &Labels, training: &[u32]) -> Result<Self, String> {
                $(if loss.name == $module::$loss.name {
                    return $module::$type::fit(labels, training, power.or(loss.power)).map(Self::$variant);
                })*
                unreachable!("every loss is in the table")
            }
        }

        impl Deref for Target {
            type Target = dyn Objective;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(objective) => objective,)*
                }
            }
        }
    };
}

// The first for each task is its default.
losses! {
    Classes: logistic::Logistic as LOSS,
    Amount: squared::Squared as LOSS,
    Poisson: log_link::LogLink as POISSON,
    Gamma: log_link::LogLink as GAMMA,
    Tweedie: log_link::LogLink as TWEEDIE,
}

impl Loss {
    pub(crate) fn named(name: &str) -> Result<&'static Self, String> {
        let refuse = || format!("`loss` is {name:?}; expected one of {}", listed(ALL.iter().map(|loss| loss.name)));
        ALL.iter().copied().find(|loss| loss.name == name).ok_or_else(refuse)
    }

    /// What stands for it in a message.
    pub(crate) fn number(&self) -> u8 {
        ALL.iter().position(|loss| loss.name == self.name).expect("every loss is in the table") as u8
    }

    pub(crate) fn numbered(number: u8) -> Option<&'static Self> {
        ALL.get(usize::from(number)).copied()
    }

    /// The loss of a job that names none.
    pub(crate) fn usual(task: LabelTask) -> &'static Self {
        ALL.iter().find(|loss| loss.task == task).expect("each task has a loss")
    }
}

impl Target {
    /// `power` is the job's. A refusal completes "the label ...".
    pub(crate) fn fit(loss: &Loss, power: Option<f64>, labels: &Labels, training: &[u32]) -> Result<Self, String> {
        labels.check_varied(training)?;
        Self::fit_as(loss, power, labels, training)
    }

    /// One for each class, or one for regression.
    pub(crate) fn outputs(&self) -> usize {
        self.classes().len().max(1)
    }

    /// The place of the class that a job calls `positive`.
    pub(crate) fn find_positive(&self, name: &str) -> Result<usize, String> {
        if self.loss().is_regression() {
            return Err("`positive` does not apply to regression".into());
        }
        labels::find_class(self.classes(), name).ok_or_else(|| {
            format!("`positive` is {name:?}, but the classes are {}", listed(self.classes().iter().map(String::as_str)))
        })
    }
}
