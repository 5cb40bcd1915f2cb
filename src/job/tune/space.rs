//! The settings that a search tries, and the order in which it tries them.

use std::collections::BTreeSet;

use base::random::Stream;
use toml::{Table, Value};

use crate::family::FamilyKind;
use crate::job::Job;

/// So many draws may find nothing new before the search is taken to be complete.
const DRAW_LIMIT: usize = 2000;

/// A key under `[model]` or `[train]`, with the values that are tried. They ascend.
pub(super) struct Setting {
    section: &'static str,
    pub(super) key: &'static str,
    values: &'static [f64],
    is_whole: bool,
}

const fn whole(section: &'static str, key: &'static str, values: &'static [f64]) -> Setting {
    Setting { section, key, values, is_whole: true }
}

const fn real(key: &'static str, values: &'static [f64]) -> Setting {
    Setting { section: "train", key, values, is_whole: false }
}

// No list of bins goes past the default, since a partner's `max_inputs` might then end the search.
const TREES: [Setting; 4] = [
    whole("model", "depth", &[2.0, 3.0, 4.0, 5.0, 6.0, 7.0]),
    whole("model", "thresholds", &[1.0, 2.0, 4.0, 8.0]),
    real("learning_rate", &[0.05, 0.07, 0.1, 0.15, 0.2]),
    real("penalty", &[0.3, 1.0, 3.0, 10.0, 30.0, 100.0]),
];
const LINEAR: [Setting; 2] = [
    whole("model", "bins", &[4.0, 6.0, 8.0, 10.0, 12.0]),
    real("penalty", &[0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 20.0, 50.0, 100.0, 300.0]),
];
const NETWORKS: [Setting; 3] = [
    real("learning_rate", &[0.001, 0.003, 0.01, 0.03]),
    real("penalty", &[0.0, 1e-5, 1e-4, 1e-3, 1e-2]),
    whole("train", "batch", &[32.0, 64.0, 128.0, 256.0]),
];

/// For each setting: its place among the values, or none to leave it to the default.
pub(super) type Choice = Vec<Option<u8>>;

impl Setting {
    pub(super) fn value(&self, place: u8) -> Option<Value> {
        self.values
            .get(usize::from(place))
            .map(|&value| if self.is_whole { (value as i64).into() } else { value.into() })
    }

    fn set(&self, place: u8, shaping: &mut Table) -> Option<()> {
        let section = shaping.entry(self.section).or_insert(Table::new().into());
        section.as_table_mut()?.insert(self.key.into(), self.value(place)?);
        Some(())
    }
}

pub(super) struct Space<'a> {
    job: &'a Job,
    pub(super) settings: Vec<&'static Setting>,
}

impl<'a> Space<'a> {
    /// What the `job` sets is kept, and what its model does not take is left out.
    pub(super) fn of(job: &'a Job) -> Self {
        let all: &[Setting] = match job.model.family() {
            FamilyKind::Trees => &TREES,
            FamilyKind::Linear => &LINEAR,
            FamilyKind::Network => &NETWORKS,
        };
        let is_free = |setting: &&'static Setting| {
            let is_set = job.shaping.get(setting.section).is_some_and(|section| section.get(setting.key).is_some());
            !is_set && Self { job, settings: vec![setting] }.job_for(&[Some(0)]).is_some()
        };
        Self { job, settings: all.iter().filter(is_free).collect() }
    }

    /// None if the settings do not go together.
    pub(super) fn job_for(&self, choice: &[Option<u8>]) -> Option<Job> {
        let mut shaping = Some(self.job.shaping.clone()).filter(|_| choice.len() == self.settings.len())?;
        for (setting, place) in self.settings.iter().zip(choice) {
            place.map_or(Some(()), |place| setting.set(place, &mut shaping))?;
        }
        self.job.reshaped(shaping).ok()
    }

    /// The first run is the job as it stands. Up to half of all `runs` are then drawn at random (Bergstra and Bengio, 2012), and each of
    /// the rest changes a setting or two of the `best` so far.
    pub(super) fn next(&self, tried: &BTreeSet<Choice>, best: Option<&Choice>, runs: usize) -> Option<(Choice, Job)> {
        let mut draws = Stream::new(self.job.seed, &format!("tuning run {}", tried.len()));
        let near = best.filter(|_| 2 * tried.len() > runs);
        let mut draw = |attempt: usize| -> Choice {
            let Some(best) = near.filter(|_| attempt < DRAW_LIMIT / 2) else {
                return self
                    .settings
                    .iter()
                    .map(|it| (!tried.is_empty()).then(|| draws.below(it.values.len()) as u8))
                    .collect();
            };
            let mut choice = best.clone();
            for _ in 0..=draws.below(2) {
                let at = draws.below(choice.len());
                let count = self.settings[at].values.len();
                let step =
                    |place: u8, up: bool| if up { (place + 1).min(count as u8 - 1) } else { place.saturating_sub(1) };
                let drawn = draws.below(2 * count);
                choice[at] = Some(choice[at].map_or((drawn / 2) as u8, |place| step(place, drawn % 2 == 1)));
            }
            choice
        };
        let new = (0..DRAW_LIMIT).map(&mut draw).filter(|choice| !tried.contains(choice));
        new.into_iter().find_map(|choice| self.job_for(&choice).map(|job| (choice, job)))
    }
}
