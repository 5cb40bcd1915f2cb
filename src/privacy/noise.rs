//! Label differential privacy, by randomized response.

use base::context::RunContext;
use base::error::{Error, Result};
use base::random::Stream;
use cotangent_verify::record::{Outcome, Record};
use serde_json::json;
use table::fold_name;

use super::LabelSecret;
use crate::objective::{self, Labels};

/// A job's `label_epsilon`, and the coordinator's secret that keys the noise.
#[derive(Clone, Debug)]
pub(crate) struct LabelNoise {
    pub(crate) epsilon: f64,
    pub(crate) secret: LabelSecret,
}

/// How a row's noise follows from the secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Draw {
    /// Version 0.1.0's, which runs at two values of ε share. It is only for resuming that version's runs.
    First,
    /// Independent for each ε and set of classes, and the same however they are spelled.
    Second,
}

impl Draw {
    /// What a run with the second draw logs just after its start. A run with the first logged nothing there.
    pub(crate) fn record_of_second() -> Record {
        Record::Outcome(Outcome { name: "label-noise".into(), values: json!({"draw": 2}) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoisePlan {
    /// It takes the second draw, and makes the secret if there is none.
    Fresh,
    /// A run is resumed or replayed. It must find its secret, and writes nothing.
    Repeat(Draw),
}

impl LabelNoise {
    /// The chance that a label stays as it is. It is also the most that any guess can get right, class by class.
    pub(crate) fn kept(&self, classes: usize) -> f64 {
        1.0 / (1.0 + (classes - 1) as f64 * libm::exp(-self.epsilon))
    }

    /// The labels that may steer training. `ids` names the rows, and `column` the label.
    pub(crate) fn randomize<'a>(
        &self,
        labels: &Labels,
        column: &str,
        ids: impl Iterator<Item = &'a str>,
        noise_plan: NoisePlan,
        context: &RunContext,
    ) -> Result<Labels> {
        let Some(classes) = &labels.classes else {
            let problem = "`label_epsilon` protects classes, not the amounts of regression. \
                           Bin the label into classes, or remove it.";
            return Err(Error::input(problem));
        };
        if noise_plan == NoisePlan::Fresh {
            self.secret.create_if_absent()?;
        }
        let secret = self.secret.read(context)?;
        let rows = ids.zip(labels.values.iter().map(|&class| class as usize));
        let responses = if noise_plan == NoisePlan::Repeat(Draw::First) {
            let draws = |id, class: usize| Stream::secret(&secret, &json!([column, id, classes[class]]).to_string());
            rows.map(|(id, class)| self.respond(class, classes.len(), draws(id, class)) as f64).collect()
        } else {
            let (key, order) = self.key(&secret, column, classes);
            if noise_plan == NoisePlan::Fresh {
                self.secret.note_draw(&blake3::hash(&key).to_hex(), self.epsilon, context);
            }
            let mut ranks = vec![0; order.len()];
            order.iter().enumerate().for_each(|(rank, &class)| ranks[class] = rank);
            // One draw for each id and label, for ever: repeating a run tells nothing new.
            let draws = |id, rank: usize| Stream::secret(&key, &format!("{rank} {id}"));
            let respond = |id, rank| order[self.respond(rank, classes.len(), draws(id, rank))];
            rows.map(|(id, class)| respond(id, ranks[class]) as f64).collect()
        };
        Ok(Labels::new(Some(classes.clone()), responses))
    }

    /// The second draw's key, and the classes' places in an order that their spelling does not change.
    ///
    /// All that shapes the response is in the key. Two runs thus give the same responses or independent ones, and only
    /// for independent ones do the ε add up.
    fn key(&self, secret: &[u8; 32], column: &str, classes: &[String]) -> ([u8; 32], Vec<usize>) {
        let mut plain: Vec<(String, usize)> =
            classes.iter().map(|class| objective::plain_class(class)).zip(0..).collect();
        plain.sort();
        let (names, order): (Vec<String>, _) = plain.into_iter().unzip();
        let mechanism =
            json!({"draw": 2, "column": fold_name(column), "classes": names, "epsilon": self.epsilon.to_bits()});
        (blake3::keyed_hash(secret, mechanism.to_string().as_bytes()).into(), order)
    }

    fn respond(&self, class: usize, classes: usize, mut draws: Stream) -> usize {
        if classes == 1 || draws.uniform() < self.kept(classes) {
            class
        } else {
            (class + 1 + draws.below(classes - 1)) % classes
        }
    }
}
