//! Asks a server what authentication it offers on one dialect, and goes no further.
//!
//! The question is a dialect itself, so the client's connectors and deadlines serve it as they do any other.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::hbase2::ACCESS_DENIED;
use super::{
    Accepting, ClientCodec, ClientEvent, ClientSasl, Dialect, Opening, OutgoingCall, Rules, ServerCodec, Session,
};
use crate::engine::EngineKind;
use crate::security::AuthMethod;
use crate::security::message::{Framing, Message, Offer};
use crate::wire::{Output, Wire};
use crate::{Error, ErrorKind, Result, class};

/// One question, for one connection.
#[derive(Clone)]
pub struct Inquiry {
    about: Dialect,
    asked: Arc<OnceLock<()>>,
    answer: Arc<OnceLock<Answer>>,
}

/// What a server said to an [`Inquiry`].
#[derive(Clone, Debug)]
pub enum Answer {
    /// It speaks the dialect, and takes these.
    Offers(Vec<Offer>),
    /// It speaks the dialect, and refused the connection.
    Refused(Error),
    /// It does not speak the dialect.
    Foreign(Error),
}

impl Inquiry {
    /// A question about a dialect that has SASL.
    pub fn about(dialect: Dialect) -> Self {
        Self { about: dialect, asked: Arc::default(), answer: Arc::default() }
    }

    /// The dialect that asks it. Its handshake ends with the answer, and it carries no calls.
    pub fn dialect(&self) -> Dialect {
        Dialect::custom(self.clone())
    }

    /// Whether a connection was opened for it.
    pub fn was_asked(&self) -> bool {
        self.asked.get().is_some()
    }

    /// The answer, once there is one.
    pub fn answer(&self) -> Option<&Answer> {
        self.answer.get()
    }
}

impl Rules for Inquiry {
    fn name(&self) -> &'static str {
        self.about.rules().name()
    }

    fn carries(&self, _: EngineKind) -> bool {
        true
    }

    fn frames_replies(&self) -> bool {
        true
    }

    fn open(&self, _: &Opening, wire: &mut Wire) -> Result<Box<dyn ClientCodec>> {
        let no_sasl = || Error::of(ErrorKind::Config, format_args!("the {} dialect has no authentication", self.about));
        let ClientSasl { preamble, framing } = self.about.rules().sasl().ok_or_else(no_sasl)?;
        preamble(&mut wire.output, Some(AuthMethod::Token));
        let first = if framing.negotiates() { Message::Negotiate(Vec::new()) } else { Message::Response(Bytes::new()) };
        framing.write(&mut wire.output, &first);
        self.asked.get_or_init(|| ());
        Ok(Box::new(Asking { framing, past_preamble: false, answer: self.answer.clone() }))
    }

    fn recognises(&self, _: &[u8]) -> Option<bool> {
        Some(false)
    }

    fn accept(&self, accepting: Accepting) -> Box<dyn ServerCodec> {
        self.about.rules().accept(accepting)
    }
}

struct Asking {
    framing: &'static dyn Framing,
    past_preamble: bool,
    answer: Arc<OnceLock<Answer>>,
}

impl Asking {
    fn read_offers(&mut self, wire: &mut Wire) -> Result<Option<Vec<Offer>>> {
        self.past_preamble = self.past_preamble || self.framing.read_preamble(&mut wire.input)?;
        if !self.past_preamble {
            return Ok(None);
        }
        let Some(message) = self.framing.read(&mut wire.input)? else { return Ok(None) };
        Ok(Some(match message {
            Message::Negotiate(offers) => offers,
            Message::Success(_) | Message::SwitchToSimple => vec![Offer::of(AuthMethod::Simple)],
            // Hadoop 1 and HBase list nothing, and have tokens only along with Kerberos.
            Message::Challenge(challenge) if !self.framing.negotiates() => {
                let token = Offer { challenge: Some(challenge), ..Offer::of(AuthMethod::Token) };
                vec![token, Offer::of(AuthMethod::Kerberos)]
            }
            other => return Err(other.out_of_turn()),
        }))
    }
}

impl ClientCodec for Asking {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>> {
        if self.answer.get().is_some() {
            return Ok(None);
        }
        let answer = match self.read_offers(wire) {
            Ok(None) => return Ok(None),
            Ok(Some(offers)) => Answer::Offers(offers),
            Err(error) if error.remote().is_none() || error.class() == class::VERSION_MISMATCH => {
                Answer::Foreign(error)
            }
            // This is how Hadoop 1 and HBase say that their security is on, in a service that has no tokens.
            Err(error)
                if !self.framing.negotiates() && [class::ACCESS_CONTROL, ACCESS_DENIED].contains(&error.class()) =>
            {
                Answer::Offers(vec![Offer::of(AuthMethod::Kerberos)])
            }
            Err(error) => Answer::Refused(error),
        };
        self.answer.get_or_init(|| answer);
        Ok(Some(ClientEvent::Ready(Session::default())))
    }

    fn write_call(&mut self, _: &mut Output, _: u64, _: OutgoingCall<'_>) -> Result<()> {
        Err(Error::of(ErrorKind::Config, "an inquiry carries no calls"))
    }

    fn write_ping(&mut self, _: &mut Output) {}
}
