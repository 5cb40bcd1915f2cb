//! The study's results in the terminal.

use super::table::aligned;
use crate::study::Summary;

pub(crate) fn text(summary: &Summary) -> String {
    let mut rows =
        vec![["workload", "optimizer", "accuracy", "log loss", "bytes", "seconds"].map(String::from).to_vec()];
    rows.extend(summary.results.iter().map(|cell| {
        vec![
            cell.workload.clone(),
            cell.optimizer.name().into(),
            format!("{:.2}%", 100.0 * cell.accuracy),
            format!("{:.4}", cell.nll),
            cell.bytes.to_string(),
            format!("{:.3}", cell.seconds),
        ]
    }));
    let Summary { max_derivative_error, digest, .. } = summary;
    format!("{}\nLargest derivative error: {max_derivative_error:.2e}\nDigest: {digest}\n", aligned(&rows, 2))
}
