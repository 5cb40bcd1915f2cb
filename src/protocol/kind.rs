//! The first byte of a message.

pub(super) const COMPUTATION: u8 = 0;
pub(super) const CONTROL: u8 = 1;
pub(super) const ALIGNMENT: u8 = 2;
/// Their bytes depend on the level of protection, and on secrets. A second byte names the conversation.
pub(super) const PROTECTED: u8 = 3;
pub(super) const TURN: u8 = 4;
pub(super) const SERVING: u8 = 5;
