//! What comes before the hello and its answer on a keyed connection, and what keeps them from coming in the clear.

use crate::dial::Leg;
use std::time::Duration;

use base::cause::Cause;
use base::error::Error;

use super::Endpoint;
use crate::connection::{ConnectionId, Security, State};
use crate::fault::Fault;
use crate::handshake::{self, Answer, Call, Refusal};
use crate::noise::Handshake;

const OUT_OF_TURN: Fault = Fault::Malformed("it is not the greeting that was due");

impl Endpoint {
    /// The coordinator's side. A link is touched only by a hello, which with keys must come sealed.
    pub(super) fn read_call(&mut self, id: ConnectionId, call: Call, now: Duration) -> Result<(), Fault> {
        let Some(connection) = self.connections.get_mut(&id) else { return Ok(()) };
        match (call, &self.settings.keys, connection.take_handshake(), connection.key()) {
            (Call::Hello(hello), None, ..) | (Call::Hello(hello), _, _, Some(_)) => self.read_hello(id, &hello, now)?,
            (Call::Standing(hello, standing), None, ..) | (Call::Standing(hello, standing), _, _, Some(_)) => {
                self.read_standing(id, &hello, standing, now);
            }
            (Call::Hello(hello) | Call::Standing(hello, _), Some(_), ..) => {
                self.refuse(id, Some(&hello), Refusal::KeyNeeded, now)
            }
            (Call::First(_), None, ..) => self.refuse(id, None, Refusal::NoKeys, now),
            (Call::First(first), Some(keys), None, None) => {
                let (handshake, second) = Handshake::respond(&keys.secret, &first)?;
                handshake::write(&Answer::Second(second), &mut connection.writer);
                connection.security = Security::Shaking(handshake);
            }
            (Call::Third(third), _, Some(handshake), _) => {
                let (cipher, key) = handshake.accept(&third)?;
                connection.seal(cipher, key);
            }
            (Call::Distrust, _, Some(_), _) => {
                let reason = "this node's key is not the coordinator's key in its job. Give every node the same job";
                self.remember_refusal(None, reason, Cause::Misconfigured);
                self.handle_loss(id, reason, now);
            }
            _ => return Err(OUT_OF_TURN),
        }
        Ok(())
    }

    /// The worker's side.
    pub(super) fn read_reply(
        &mut self,
        id: ConnectionId,
        worker: usize,
        answer: Answer,
        now: Duration,
    ) -> Result<(), Fault> {
        let hello = self.hello(worker);
        let Some(connection) = self.connections.get_mut(&id) else { return Ok(()) };
        let (Some(keys), Some(handshake)) = (&self.settings.keys, connection.take_handshake()) else {
            return self.read_answer(id, worker, answer, now);
        };
        // Anyone on the path can say these things, so they end nothing once the true coordinator has been met.
        let has_met = self.links[0].incarnation.is_some();
        match answer {
            Answer::Second(second) => {
                let (third, cipher, key) = handshake.conclude(&second)?;
                if key == keys.listed[0] {
                    handshake::write(&Call::Third(third), &mut connection.writer);
                    connection.seal(cipher, key);
                    handshake::write(&hello, &mut connection.writer);
                    return Ok(());
                }
                let problem = format!("holds the key {key}, not the coordinator's key in the job");
                if has_met {
                    self.distrust(id, &format!("it {problem}"), now);
                    return Ok(());
                }
                handshake::write(&Call::Distrust, &mut connection.writer);
                connection.state = State::Draining;
                let message =
                    format!("the server at {} {problem}. Check the address and the key", self.settings.address);
                self.abandon(0);
                self.fail(Error::new(Cause::Misconfigured, Leg::Key.failed(message)));
            }
            Answer::Refused(refusal @ (Refusal::NoKeys | Refusal::Version)) if has_met => {
                self.distrust(id, &format!("it says, without proof, that {refusal}"), now);
            }
            Answer::Refused(Refusal::NoKeys | Refusal::Version) => self.read_answer(id, worker, answer, now)?,
            _ => return Err(OUT_OF_TURN),
        }
        Ok(())
    }

    /// Drops a worker's unfinished connection. It will dial again.
    pub(super) fn distrust(&mut self, id: ConnectionId, reason: &str, now: Duration) {
        self.warnings.turned_away(&self.settings.address, reason, now);
        self.handle_loss(id, reason, now);
    }
}
