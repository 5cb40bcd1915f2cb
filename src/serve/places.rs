//! Which HTTP connections may stay, and until when.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::Shutdown;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use smol::Timer;
use smol::future::FutureExt;
use smol::net::TcpStream;

pub(super) const CONNECTIONS: usize = 1024;
/// So many more may ask one thing, which for all but a probe is refused. One more displaces the oldest of them.
const EXTRAS: usize = 256;
/// So many more may be on their way out. Any beyond those wait to be accepted.
const LEAVING: usize = 32;
/// Descriptors that are left for links and files.
const OTHER_FILES: usize = 96;
/// The time for a connection's first request to show its headers, and that for an extra one's.
const FIRST_HEAD: Duration = Duration::from_secs(10);
const EXTRA_HEAD: Duration = Duration::from_secs(1);
/// The time from a request's headers until its response has gone out.
const TURN: Duration = Duration::from_secs(75);
/// A connection that has been idle for less is taken to be in use.
const DISPLACEABLE_AFTER: Duration = Duration::from_secs(1);

/// Every open connection, oldest first.
pub(super) struct Places {
    limit: usize,
    idle_time: Duration,
    taken: RefCell<BTreeMap<u64, Rc<Place>>>,
}

pub(super) struct Place {
    pub(super) stream: TcpStream,
    /// Whether it came when every place was taken.
    pub(super) is_extra: bool,
    number: u64,
    idle_time: Duration,
    due: Cell<Instant>,
    /// When its last response went out, unless a request has come since.
    idle_since: Cell<Option<Instant>>,
    is_leaving: Cell<bool>,
}

/// Lasts from a request's headers until its response has gone out.
pub(super) struct Turn(Rc<Place>);

/// The most connections, once the process has been allowed all the files that it may have.
fn connection_limit() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
    CONNECTIONS.min(files.saturating_sub(EXTRAS + LEAVING + OTHER_FILES).max(files / 4))
}

impl Places {
    /// A connection may stay for the `idle_time` between requests.
    pub(super) fn new(idle_time: Duration) -> Self {
        Self { limit: connection_limit(), idle_time, taken: RefCell::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.taken.borrow().is_empty()
    }

    /// If so, some connections are on their way out, and will soon be gone.
    pub(super) fn are_full(&self) -> bool {
        self.taken.borrow().len() >= self.limit + EXTRAS + LEAVING
    }

    /// The places must not be [full](Self::are_full). This one must be [given back](Self::give_back).
    pub(super) fn take(&self, stream: TcpStream) -> Rc<Place> {
        let count = self.taken.borrow().len();
        let is_extra = count >= self.limit && !self.make_room();
        let mut taken = self.taken.borrow_mut();
        let number = taken.last_key_value().map_or(0, |(last, _)| last + 1);
        let place = Rc::new(Place {
            stream,
            is_extra,
            number,
            idle_time: self.idle_time,
            due: Cell::new(Instant::now() + if is_extra { EXTRA_HEAD } else { FIRST_HEAD }),
            idle_since: None.into(),
            is_leaving: false.into(),
        });
        taken.insert(number, place.clone());
        place
    }

    pub(super) fn give_back(&self, place: &Place) {
        self.taken.borrow_mut().remove(&place.number);
    }

    /// Frees a place, if need be that of the connection which has been idle longest. Failing that it returns false,
    /// and there is room among the extra ones.
    fn make_room(&self) -> bool {
        let taken = self.taken.borrow();
        let staying = taken.values().filter(|place| !place.is_leaving.get());
        let (extras, usual): (Vec<_>, Vec<_>) = staying.partition(|place| place.is_extra);
        if usual.len() < self.limit {
            return true;
        }
        let idle = usual.into_iter().filter_map(|place| Some((place.idle_since.get()?, place)));
        let longest = idle.min_by_key(|(since, _)| *since).filter(|(since, _)| since.elapsed() >= DISPLACEABLE_AFTER);
        match longest {
            // This also ends a write that waits for a caller who does not read.
            Some((_, place)) => place.displace(Shutdown::Both),
            // A request that has arrived is still answered.
            None if extras.len() >= EXTRAS => extras[0].displace(Shutdown::Read),
            None => {}
        }
        longest.is_some()
    }
}

impl Place {
    /// The connection's task then finds its stream at an end, and leaves.
    fn displace(&self, sides: Shutdown) {
        self.is_leaving.set(true);
        let _ = self.stream.shutdown(sides);
    }

    pub(super) fn begin_turn(self: &Rc<Self>) -> Turn {
        self.idle_since.set(None);
        self.due.set(Instant::now() + TURN);
        Turn(self.clone())
    }

    /// Ends when the connection has had its time. The task that begins and ends its turns must poll this afterwards.
    pub(super) async fn overdue(&self) {
        let mut rings_at = self.due.get();
        let mut timer = Timer::at(rings_at);
        poll_fn(|context| {
            // Moving a timer wakes the reactor, so it is moved only to ring sooner, or when it has rung too soon.
            while self.due.get() < rings_at || timer.poll(context).is_ready() {
                rings_at = self.due.get();
                if rings_at <= Instant::now() {
                    return Poll::Ready(());
                }
                timer.set_at(rings_at);
            }
            Poll::Pending
        })
        .await;
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let now = Instant::now();
        self.0.idle_since.set(Some(now));
        self.0.due.set(now + self.0.idle_time);
    }
}
