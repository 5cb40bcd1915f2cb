//! Both parties in one thread, for tests of computations on shares.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use fastrand::Rng;
use smol::future::zip;

use super::*;

/// One end of two queues.
struct Queues<'a>(Side, &'a RefCell<[VecDeque<Vec<u8>>; 2]>);

#[async_trait(?Send)]
impl Link for Queues<'_> {
    fn send_bytes(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.1.borrow_mut()[self.0.other() as usize].push_back(bytes);
        Ok(())
    }

    async fn receive_bytes(&mut self) -> Result<Vec<u8>> {
        let mut waits = 0;
        poll_fn(|context| {
            waits += 1;
            assert!(waits < 100, "both parties wait");
            context.waker().wake_by_ref();
            self.1.borrow_mut()[self.0 as usize].pop_front().map_or(Poll::Pending, |bytes| Poll::Ready(Ok(bytes)))
        })
        .await
    }

    fn refuse(&self, Malformed(what): Malformed) -> Error {
        Error::failed(what)
    }
}

/// Runs `work` at both parties, and gives the sums of the shares that it returns.
pub fn computed(work: impl AsyncFn(&mut Pair<'_>) -> Result<Vec<Share>>) -> Vec<i64> {
    let queues = RefCell::default();
    let party = async |side| {
        let link = &mut Queues(side, &queues);
        work(&mut Pair::new(&mut Supply::start(side, link).await.unwrap(), link)).await.unwrap()
    };
    let (ours, theirs) = smol::block_on(zip(party(Side::Coordinator), party(Side::Worker)));
    assert!(ours.len() == theirs.len() && queues.borrow().iter().all(VecDeque::is_empty));
    ours.into_iter().zip(theirs).map(|(a, b)| (a + b).0 as i64).collect()
}

/// This party's shares of some values. A few are the extremes, where carries go wrong.
pub fn split(pair: &Pair<'_>, values: &[i64]) -> Vec<Share> {
    let mut draws = Rng::with_seed(values.len() as u64);
    let share = |&value: &i64| {
        let theirs = Share::own([0, -1, value, draws.i64(..), draws.i64(..), draws.i64(..)][draws.usize(..6)]);
        if pair.side() == Side::Worker { theirs } else { Share::own(value) - theirs }
    };
    values.iter().map(share).collect()
}

#[track_caller]
pub fn assert_congruent(found: &[i64], expected: impl IntoIterator<Item = i64>, bits: u32) {
    let expected = Vec::from_iter(expected);
    assert_eq!(found.len(), expected.len());
    let wrong = found.iter().zip(&expected).position(|(a, b)| a.wrapping_sub(*b) << (64 - bits) != 0);
    assert_eq!(wrong.map(|at| (at, found[at], expected[at])), None);
}
