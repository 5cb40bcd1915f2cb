//! A tunnel between two workers, whose bytes the coordinator carries.
//!
//! With keys, the Noise pattern is KK, since each worker's own copy of the job lists the other's key. Without keys it is NN, which
//! keeps out a coordinator that only looks, but not one that answers the handshake itself.

use base::error::Result;
use base::node::NodeId;
use base::secret;
use snow::{Builder, HandshakeState, TransportState};

use super::job_digest::JobDigest;
use super::noise::TAG_BYTES;
use super::settings::{Keys, Settings};
use super::version::preamble;

const MESSAGE_BYTES: usize = u16::MAX as usize;
/// Either message of the handshake fits.
const HANDSHAKE_BYTES: usize = 128;

/// What a worker brings to a handshake with another.
#[derive(Clone, Default)]
pub struct Credentials {
    keys: Option<Keys>,
    job: JobDigest,
}

/// The workers at the ends of a tunnel. The first opens it.
pub type Ends = [NodeId; 2];

/// A handshake that awaits its answer.
pub struct Opening(HandshakeState);

pub struct Tunnel {
    cipher: TransportState,
    masks: blake3::OutputReader,
}

impl Credentials {
    pub fn of(settings: &Settings) -> Self {
        Self { keys: settings.keys.clone(), job: settings.job.clone() }
    }

    /// The prologue has the job, so the two workers agree on it whatever the coordinator has admitted.
    fn handshake(&self, ends: Ends, is_initiator: bool) -> HandshakeState {
        let prologue = [&preamble(), &b"tunnel"[..], self.job.whole(), &ends.map(|end| end.index() as u8)].concat();
        let build = || {
            let builder = match &self.keys {
                None => Builder::new("Noise_NN_25519_AESGCM_SHA256".parse()?),
                Some(Keys { secret, listed }) => Builder::new("Noise_KK_25519_AESGCM_SHA256".parse()?)
                    .local_private_key(&secret.0)?
                    .remote_public_key(&listed[ends[usize::from(is_initiator)]].0)?,
            };
            let builder = builder.prologue(&prologue)?;
            if is_initiator { builder.build_initiator() } else { builder.build_responder() }
        };
        build().expect("the patterns' primitives are compiled in")
    }
}

fn write(handshake: &mut HandshakeState, payload: &[u8]) -> Vec<u8> {
    let mut message = vec![0; HANDSHAKE_BYTES];
    let length = handshake.write_message(payload, &mut message).expect("the system gave random numbers at the start");
    message.truncate(length);
    message
}

impl Opening {
    /// Also gives the message for the other end.
    pub fn new(credentials: &Credentials, ends: Ends) -> (Self, Vec<u8>) {
        let mut handshake = credentials.handshake(ends, true);
        let first = write(&mut handshake, &[]);
        (Self(handshake), first)
    }

    /// None unless the `answer` is the other end's.
    pub fn finish(mut self, answer: &[u8]) -> Option<Tunnel> {
        let mut seed = [0; 32];
        let length = self.0.read_message(answer, &mut seed).ok()?;
        (length == seed.len()).then(|| Tunnel::new(self.0, &seed))
    }
}

impl Tunnel {
    /// Gives the tunnel and the answer, or none unless the `first` message is the other end's.
    pub fn accept(credentials: &Credentials, ends: Ends, first: &[u8]) -> Result<Option<(Self, Vec<u8>)>> {
        let mut handshake = credentials.handshake(ends, false);
        if handshake.read_message(first, &mut []).is_err() {
            return Ok(None);
        }
        let seed = secret::random_bytes()?;
        let answer = write(&mut handshake, &seed);
        Ok(Some((Self::new(handshake, &seed), answer)))
    }

    fn new(handshake: HandshakeState, seed: &[u8; 32]) -> Self {
        let cipher = handshake.into_transport_mode().expect("both messages have passed");
        Self { cipher, masks: blake3::Hasher::new_keyed(seed).finalize_xof() }
    }

    pub fn seal(&mut self, body: &[u8]) -> Vec<u8> {
        let mut sealed = vec![0; body.len() + TAG_BYTES * body.len().div_ceil(MESSAGE_BYTES - TAG_BYTES)];
        for (piece, room) in body.chunks(MESSAGE_BYTES - TAG_BYTES).zip(sealed.chunks_mut(MESSAGE_BYTES)) {
            self.cipher.write_message(piece, room).expect("a piece fits one Noise message");
        }
        sealed
    }

    /// None unless it is the next that the other end has sealed.
    pub fn open(&mut self, sealed: &[u8]) -> Option<Vec<u8>> {
        let mut body = vec![0; sealed.len()];
        let mut length = 0;
        for piece in sealed.chunks(MESSAGE_BYTES) {
            length += self.cipher.read_message(piece, &mut body[length..]).ok()?;
        }
        body.truncate(length);
        Some(body)
    }

    /// Gives the next bytes of a stream that only the two ends know.
    pub fn fill(&mut self, masks: &mut [u8]) {
        self.masks.fill(masks);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::SecretKey;

    const ENDS: Ends = [NodeId::at(2), NodeId::at(1)];

    /// Those of a process that holds the key of this `node`.
    fn holding(node: u8) -> Credentials {
        let listed = (0..3).map(|node| SecretKey([node + 1; 32]).public()).collect();
        Credentials { keys: Some(Keys { secret: SecretKey([node + 1; 32]), listed }), job: JobDigest::default() }
    }

    fn meet(opener: &Credentials, acceptor: &Credentials) -> Option<[Tunnel; 2]> {
        let (opening, first) = Opening::new(opener, ENDS);
        let (accepted, answer) = Tunnel::accept(acceptor, ENDS, &first).unwrap()?;
        Some([opening.finish(&answer)?, accepted])
    }

    #[test]
    fn only_the_listed_workers_of_one_job_can_meet() {
        assert!(meet(&holding(2), &holding(1)).is_some());
        assert!(meet(&holding(0), &holding(1)).is_none(), "the coordinator posed as the lead");
        assert!(meet(&holding(2), &holding(0)).is_none(), "the coordinator posed as the other worker");
        assert!(meet(&Credentials::default(), &holding(1)).is_none());
        let job = JobDigest::new(&[("lead".into(), "another".into())].into());
        assert!(meet(&holding(2), &Credentials { job: job.clone(), ..holding(1) }).is_none());
        assert!(meet(&Credentials::default(), &Credentials { job, keys: None }).is_none());
    }

    #[test]
    fn what_is_sealed_cannot_be_read_changed_or_repeated_and_masks_are_fresh() {
        let body = vec![7; 200_000];
        let mut streams = Vec::new();
        for credentials in [[holding(2), holding(1)], Default::default(), Default::default()] {
            let [mut reader, mut writer] = meet(&credentials[0], &credentials[1]).unwrap();
            let sealed = writer.seal(&body);
            assert!(sealed.windows(8).all(|window| window != [7; 8]));
            assert_eq!(reader.open(&sealed).as_ref(), Some(&body));
            assert_eq!(reader.open(&sealed), None);
            let mut changed = writer.seal(&body);
            changed[100_000] ^= 1;
            assert_eq!(reader.open(&changed), None);

            let [mut ours, mut theirs] = [[0; 32]; 2];
            reader.fill(&mut ours);
            writer.fill(&mut theirs);
            assert!(ours == theirs && !streams.contains(&ours));
            streams.push(ours);
        }
    }
}
