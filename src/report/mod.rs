//! Results for people: terminal tables and HTML.

mod chart;
mod figures;
mod findings;
mod html;
pub(crate) mod job;
pub(crate) mod job_page;
mod learned;
pub(crate) mod ledger;
mod model_charts;
mod points;
mod provenance;
pub(crate) mod study;
pub(crate) mod study_page;
pub(crate) mod survey;
mod table;
mod worker_page;
