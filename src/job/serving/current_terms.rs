//! A serving node takes up changed terms without a restart.

use crate::job::Job;
use crate::job::terms::Keeper;

/// Reads the file of the `job` again. Nothing else in it is taken up, since the links and the model rest on that.
pub(super) fn reread(keeper: &Keeper, job: &Job) {
    let own_terms = |new: Job| Ok(*new.terms(new.serving_roster().find(None, Some(&keeper.name))?));
    match Job::read(&job.path).and_then(own_terms) {
        Ok(terms) => keeper.change_terms(terms),
        Err(error) => keeper.context.warn(format_args!("it goes on with its old terms: {error}")),
    }
}
