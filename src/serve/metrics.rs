//! `/metrics`. No id or value of a request reaches it.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;
use table::Workers;

use hyper::StatusCode;
use prometheus::core::Collector;
use prometheus::{GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};

use crate::job::serving::{Answer, Row, ServedModel, Status};
use crate::protocol::channels::Channels;
use crate::protocol::traffic::Traffic;

const SECONDS: [f64; 14] = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
/// Drift is measured on the latest rows that were `ok`, once there are enough of them.
const RECENT_ROWS: usize = 2000;
const LEAST_ROWS: usize = 100;

/// Rows and their scores, from one model and table.
#[derive(Default)]
pub(super) struct Recent {
    model: Weak<ServedModel>,
    rows: VecDeque<(Row, Vec<f64>)>,
}

impl Recent {
    pub(super) fn of(&mut self, model: &Arc<ServedModel>) -> &mut VecDeque<(Row, Vec<f64>)> {
        if self.model.as_ptr() != Arc::as_ptr(model) {
            *self = Self { model: Arc::downgrade(model), rows: VecDeque::new() };
        }
        &mut self.rows
    }

    pub(super) fn add(&mut self, model: &Arc<ServedModel>, rows: &[Row], answers: &[Answer]) {
        let (recent, scored) = (self.of(model), rows.iter().zip(answers).filter(|(_, it)| it.status == Status::Ok));
        recent.extend(scored.filter_map(|(row, answer)| Some((row.clone(), answer.values.clone()?))));
        recent.drain(..recent.len().saturating_sub(RECENT_ROWS));
    }
}

pub(super) struct Metrics {
    registry: Registry,
    seconds: Histogram,
    responses: IntCounterVec,
    /// By status.
    rows: [IntCounter; 5],
    /// Batches, round trips and bytes.
    traffic: [IntCounter; 3],
    partner_drift: GaugeVec,
    pub(super) misfits: IntCounter,
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<C>) -> C {
    let metric = metric.expect("its name is well formed");
    registry.register(Box::new(metric.clone())).expect("its name is new");
    metric
}

fn gauges(registry: &Registry, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
    add(registry, GaugeVec::new(Opts::new(name, help), labels))
}

impl Metrics {
    pub(super) fn new() -> Self {
        let registry = Registry::new();
        let counters = |name, help, label| add(&registry, IntCounterVec::new(Opts::new(name, help), &[label]));
        let seconds = HistogramOpts::new("cotangent_request_seconds", "The time to answer a request for scores.");
        let rows = counters("cotangent_rows_total", "Rows answered, by status.", "status");
        let traffic = [
            ("cotangent_batches_total", "Batches of rows sent to the workers."),
            ("cotangent_round_trips_total", "Round trips for those, one after another."),
            ("cotangent_link_bytes_total", "Bytes for those, summed over links."),
        ];
        let drift = "1 if the rows that a worker served lately are unlike those of training.";
        Self {
            seconds: add(&registry, Histogram::with_opts(seconds.buckets(SECONDS.into()))),
            responses: counters("cotangent_responses_total", "HTTP responses, by code.", "code"),
            rows: Status::ALL.map(|status| rows.with_label_values(&[status.name()])),
            traffic: traffic.map(|(name, help)| add(&registry, IntCounter::new(name, help))),
            misfits: add(
                &registry,
                IntCounter::new("cotangent_misfit_ids_total", "Rows whose id does not fit its `id_form`."),
            ),
            partner_drift: gauges(&registry, "cotangent_partner_drift", drift, &["partner"]),
            registry,
        }
    }

    /// Only a request for scores has a time.
    pub(super) fn count_response(&self, code: StatusCode, time: Option<Duration>) {
        self.responses.with_label_values(&[code.as_str()]).inc();
        time.inspect(|time| self.seconds.observe(time.as_secs_f64()));
    }

    pub(super) fn count_rows(&self, answers: &[Answer]) {
        answers.iter().for_each(|answer| self.rows[answer.status as usize].inc());
    }

    /// The channels had this traffic `before` it.
    pub(super) fn count_batch(&self, channels: &mut Channels<'_>, before: Traffic) {
        let Traffic { bytes, round_trips } = channels.traffic;
        let counts = [1, round_trips - before.round_trips, bytes - before.bytes];
        self.traffic.iter().zip(counts).for_each(|(counter, count)| counter.inc_by(count));
        for worker in channels.peers() {
            let has_drifted = channels.notices(worker).has_drifted;
            self.partner_drift.with_label_values(&[channels.name(worker)]).set(has_drifted.into());
        }
    }

    /// Rows are scored without the `workers` that are `away`, or without all.
    pub(super) fn text(
        &self,
        model: &ServedModel,
        (workers, away): (&[String], Option<Workers>),
        recent: &mut VecDeque<(Row, Vec<f64>)>,
    ) -> String {
        // These describe this moment alone, so a model that is gone leaves no series behind.
        let now = Registry::new();
        let set = |gauges: &GaugeVec, labels: &[&str], value: f64| gauges.with_label_values(labels).set(value);
        set(
            &gauges(&now, "cotangent_partners_up", "1 if every worker is answering.", &[]),
            &[],
            (away == Some(0)).into(),
        );
        let help = "1 if rows are scored with this worker.";
        let each = gauges(&now, "cotangent_partner_up", help, &["partner"]);
        for (place, name) in workers.iter().enumerate() {
            set(&each, &[name], away.is_some_and(|away| away >> place & 1 == 0).into());
        }
        let info = gauges(&now, "cotangent_model_info", "The model that is served.", &["model", "kind"]);
        set(&info, &[model.digest(), model.kind()], 1.0);
        let help = "The rows that drift is measured on.";
        set(&gauges(&now, "cotangent_drift_rows", help, &[]), &[], recent.len() as f64);
        if recent.len() >= LEAST_ROWS {
            let (of_scores, of_columns) = model.stabilities(recent.make_contiguous());
            let help = "The population stability index of the latest scores, against the validation rows.";
            of_scores.inspect(|&index| set(&gauges(&now, "cotangent_score_drift", help, &[]), &[], index));
            let help =
                "The population stability index of the latest values of the coordinator's columns, against training.";
            let columns = gauges(&now, "cotangent_column_drift", help, &["column"]);
            of_columns.iter().for_each(|(name, index)| set(&columns, &[name], *index));
        }
        TextEncoder.encode_to_string(&[self.registry.gather(), now.gather()].concat()).expect("every family has a name")
    }
}
