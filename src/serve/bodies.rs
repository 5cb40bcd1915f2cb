//! The bodies of requests and responses, within one limit on the memory of them all.

use std::cell::Cell;
use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use smol::Timer;
use smol::future::FutureExt;

use super::places::Turn;
use super::response::Refusal;

const REQUEST_BYTES: usize = 4 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(10);
/// The most bytes in all the bodies under way. A small one always has room, so large ones cannot crowd it out.
const ALL_BYTES: usize = 32 << 20;
const SMALL_BYTES: usize = 32 << 10;

/// Counts the bytes of the bodies under way.
#[derive(Clone, Default)]
pub(super) struct Bodies(Rc<Cell<usize>>);

/// A body that counts among those while it lives.
pub(super) struct Held {
    pub(super) bytes: Vec<u8>,
    /// How many have been handed to the connection.
    sent: usize,
    all: Bodies,
    /// The turn that ends once this response has gone out.
    pub(super) turn: Option<Turn>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.all.0.update(|all| all - self.bytes.len());
    }
}

impl Held {
    pub(super) fn check_room(&self) -> Result<(), Refusal> {
        if self.bytes.len() > SMALL_BYTES && self.all.0.get() - self.bytes.len() > ALL_BYTES {
            return Err(Refusal::overloaded("too many large requests are under way"));
        }
        Ok(())
    }
}

/// It goes out a piece at a time, so it counts for as long as its caller is slow to read it.
impl Body for Held {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let piece = self.bytes[self.sent..].chunks(SMALL_BYTES).next().map(Bytes::copy_from_slice);
        self.sent += piece.as_ref().map_or(0, Bytes::len);
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.sent == self.bytes.len()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact((self.bytes.len() - self.sent) as u64)
    }
}

impl Bodies {
    pub(super) fn hold(&self, bytes: Vec<u8>) -> Held {
        self.0.update(|all| all + bytes.len());
        Held { bytes, sent: 0, all: self.clone(), turn: None }
    }

    pub(super) async fn read(&self, mut body: Incoming) -> Result<Held, Refusal> {
        let whole = async {
            let mut held = self.hold(Vec::new());
            loop {
                if (held.bytes.len() as u64).saturating_add(body.size_hint().lower()) > REQUEST_BYTES as u64 {
                    let problem = format!("the body is over the limit of {REQUEST_BYTES} bytes.");
                    return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, problem));
                }
                held.check_room()?;
                let Some(frame) = body.frame().await else { return Ok(held) };
                let frame = frame.map_err(|error| Refusal::bad(format!("the body cannot be read: {error}")))?;
                let bytes = frame.into_data().unwrap_or_default();
                held.bytes.extend_from_slice(&bytes);
                self.0.update(|all| all + bytes.len());
            }
        };
        let late = async {
            Timer::after(REQUEST_TIME).await;
            Err(Refusal(
                StatusCode::REQUEST_TIMEOUT,
                format!("the body took over {} s to arrive.", REQUEST_TIME.as_secs()),
            ))
        };
        whole.or(late).await
    }
}
