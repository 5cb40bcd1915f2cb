//! Links that come back by themselves. When one fails, its node drops them all and begins again.

use std::time::Duration;

use base::cause::Cause;
use base::context::RunContext;
use base::error::Error;
use link::{Recovery, Settings, Timeouts};

/// A new link costs little, so a lost one is not waited for.
const PATIENCE: Duration = Duration::from_millis(200);
const FOR_EVER: Duration = Duration::from_secs(1_000_000_000);
/// The pause after a failure that may well come again at once.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn for_serving(settings: Settings) -> Settings {
    let timeouts = Timeouts { startup: FOR_EVER, patience: PATIENCE, ..settings.timeouts };
    Settings { timeouts, recovery: Recovery::Resuming, ..settings }
}

/// Reports why links ended, but not the same thing over and over.
#[derive(Default)]
pub(super) struct Failures {
    last: String,
}

impl Failures {
    /// It returns when it is time to begin again.
    pub(super) fn note(&mut self, name: &str, error: &Error, context: &RunContext) {
        let is_usual = matches!(error.cause(), Cause::NewAttempt | Cause::Lost(_) | Cause::LeftEarly(_));
        let message = error.to_string();
        if is_usual {
            tracing::info!("{name}: a link has ended, and is opened again");
        } else if message != self.last {
            context.warn(format_args!("{message}. It goes on trying"));
        } else {
            std::thread::sleep(PAUSE);
        }
        self.last = message;
    }
}
