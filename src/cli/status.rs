//! Exit statuses.

use base::error::Error;

pub(super) const FAILED: u8 = 1;
pub(super) const BAD_INPUT: u8 = 2;

#[derive(clap::Args, Clone, Copy, Debug)]
pub(super) struct Statuses {
    /// The exit status if training diverges, so that a supervisor can tell that a restart would not help
    #[arg(long, value_name = "STATUS", default_value_t = FAILED, value_parser = clap::value_parser!(u8).range(1..=125))]
    diverged_status: u8,
}

impl Statuses {
    pub(super) const USUAL: Self = Self { diverged_status: FAILED };

    pub(super) fn of(self, error: &Error) -> u8 {
        if error.is_bad_input() {
            BAD_INPUT
        } else if error.cause().is_divergence() {
            self.diverged_status
        } else {
            FAILED
        }
    }
}
