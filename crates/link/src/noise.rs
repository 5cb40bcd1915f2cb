//! The Noise handshake and the cipher that it leaves behind.
//!
//! The pattern is XX: each end proves its key against the other's fresh ephemeral key, so no recorded message opens a
//! connection, and each end sees which key it was offered, so a refusal can name it.

use std::sync::Arc;

use snow::{Builder, HandshakeState, StatelessTransportState};

use super::fault::Fault;
use super::version::preamble;
use crate::keys::{PublicKey, SecretKey};

const PATTERN: &str = "Noise_XX_25519_AESGCM_SHA256";
/// What sealing adds to a body.
pub(super) const TAG_BYTES: usize = 16;

/// `-> e`
pub(super) type First = [u8; 32];
/// `<- e, ee, s, es`
pub(super) type Second = [u8; 96];
/// `-> s, se`
pub(super) type Third = [u8; 64];

pub(super) struct Handshake(Box<HandshakeState>);

/// One connection's keys, both ways. A nonce is the number of bodies that went that way before.
#[derive(Clone)]
pub(super) struct Cipher(Arc<StatelessTransportState>);

impl Handshake {
    pub(super) fn initiate(secret: &SecretKey) -> (Self, First) {
        let mut handshake = Self::new(secret, true);
        let first = handshake.write();
        (handshake, first)
    }

    pub(super) fn respond(secret: &SecretKey, first: &First) -> Result<(Self, Second), Fault> {
        let mut handshake = Self::new(secret, false);
        handshake.read(first)?;
        let second = handshake.write();
        Ok((handshake, second))
    }

    /// The worker's last step. It also gives the key that the other end has proved to hold.
    pub(super) fn conclude(mut self, second: &Second) -> Result<(Third, Cipher, PublicKey), Fault> {
        self.read(second)?;
        let third = self.write();
        let (cipher, key) = self.finish();
        Ok((third, cipher, key))
    }

    /// The coordinator's last step.
    pub(super) fn accept(mut self, third: &Third) -> Result<(Cipher, PublicKey), Fault> {
        self.read(third)?;
        Ok(self.finish())
    }

    fn new(secret: &SecretKey, initiator: bool) -> Self {
        let prologue = preamble();
        let build = || {
            let builder = Builder::new(PATTERN.parse()?).local_private_key(&secret.0)?.prologue(&prologue)?;
            if initiator { builder.build_initiator() } else { builder.build_responder() }
        };
        Self(Box::new(build().expect("the pattern's primitives are compiled in")))
    }

    fn write<const LENGTH: usize>(&mut self) -> [u8; LENGTH] {
        // snow asks for room for a tag even where it writes none.
        let mut message = [0; size_of::<Second>() + TAG_BYTES];
        let length = self.0.write_message(&[], &mut message).expect("the system gave random numbers at the start");
        message[..length].try_into().expect("the pattern fixes each length")
    }

    fn read(&mut self, message: &[u8]) -> Result<(), Fault> {
        self.0.read_message(message, &mut []).map(drop).map_err(|_| Fault::Forged)
    }

    fn finish(self) -> (Cipher, PublicKey) {
        let key = self.0.get_remote_static().and_then(|key| key.try_into().ok()).expect("XX carries both keys");
        let state = self.0.into_stateless_transport_mode().expect("all three messages have passed");
        (Cipher(Arc::new(state)), PublicKey(key))
    }
}

impl Cipher {
    pub(super) fn seal(&self, nonce: u64, body: &[u8], onto: &mut Vec<u8>) {
        let start = onto.len();
        onto.resize(start + body.len() + TAG_BYTES, 0);
        self.0.write_message(nonce, body, &mut onto[start..]).expect("a body fits one Noise message");
    }

    pub(super) fn open<'a>(&self, nonce: u64, sealed: &[u8], room: &'a mut Vec<u8>) -> Result<&'a [u8], Fault> {
        room.resize(room.len().max(sealed.len()), 0);
        let length = self.0.read_message(nonce, sealed, room).map_err(|_| Fault::Forged)?;
        Ok(&room[..length])
    }
}
