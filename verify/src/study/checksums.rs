//! Ties each node's data to the definition, and the definition to the published tables.

use std::collections::BTreeMap;

use super::definition::Definition;
use crate::difference::Difference;
use crate::fault::Fault;
use crate::run::Run;

const PUBLISHED: &str = include_str!("../../../datasets/SHA256SUMS");

pub(super) fn check(run: &Run, definition: &Definition) -> Result<(), Fault> {
    let coordinator = run.coordinator();
    let fault = |what: String| coordinator.fault(coordinator.first_line(), what);
    let listed = |name: &str| {
        definition.checksums.get(name).ok_or_else(|| fault(format!("the definition has no checksum of {name}")))
    };
    for table in definition.workloads.iter().flat_map(|workload| workload.dataset.facts().tables) {
        let published = PUBLISHED.lines().filter_map(|line| line.split_once("  ")).find(|(_, name)| name == table);
        let (logged, published) = (listed(table)?, published.expect("every table is published").0);
        if logged != published {
            return Err(fault(format!(
                "the checksum of {table} is {logged:.64}, and the published one is {published}"
            )));
        }
    }
    for log in run.logs() {
        let mut due = BTreeMap::new();
        for workload in &definition.workloads {
            let file = format!("{}.shard", workload.name);
            let checksum = listed(&format!("{}/{file}", log.start().node))?;
            due.insert(file, checksum.clone());
        }
        if let Some(found) = Difference::between(&log.start().data, &due) {
            let what = format!("the node read other data: the checksum of {found} in the definition");
            return Err(log.fault(log.first_line(), what));
        }
    }
    Ok(())
}
