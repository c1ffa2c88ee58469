//! What a client asks before it authenticates, on a connection of its own. HBase's SASL offers nothing, so this is how
//! it learns which token to show and whose ticket to get.
//!
//! ```text
//! client:  "Securi"     server:  frame( D(ResponseHeader, id -1) D({ 1 principal }) )
//! client:  "Regist"     server:  frame( D(ResponseHeader, id -1) D({ 1 cluster id }) ), and closes
//! ```

use bytes::BufMut;

use super::exception::SECURITY_OFF;
use super::header::ResponseHeader;
use super::preamble::{REGISTRY, SECURITY};
use crate::dialect::frame::{Frame, sole_message};
use crate::dialect::{ClientCodec, ClientEvent, Opening, OutgoingCall, Session};
use crate::fields::Fields;
use crate::format::Limits;
use crate::security::mechanism::Introduction;
use crate::security::{AuthMethod, Login};
use crate::wire::{Output, Wire};
use crate::{Error, ErrorKind, Result};

pub(super) struct Preflight {
    /// Those without an answer yet. The last has been sent.
    questions: Vec<&'static [u8; 6]>,
    answers: Introduction,
}

impl Preflight {
    /// `None` if `login` can do without the answers.
    pub(super) fn start(login: &Login, output: &mut Output) -> Option<Self> {
        let all = [(AuthMethod::Token, REGISTRY), (AuthMethod::Kerberos, SECURITY)];
        let questions = Vec::from_iter(all.into_iter().filter(|it| login.needs_introduction(it.0)).map(|it| it.1));
        output.tail().put_slice(*questions.last()?);
        Some(Self { questions, answers: Introduction::default() })
    }

    fn note(&mut self, question: &[u8; 6], frame: &Frame) -> Result<()> {
        let (header, rest) = frame.split()?;
        match ResponseHeader::read(header)?.exception.map(|exception| exception.to_refusal()) {
            None if question == SECURITY => self.answers.principal = first_text(rest?)?,
            None => self.answers.cluster_id = first_text(rest?)?,
            Some(error) if error.class() == SECURITY_OFF => self.answers.is_security_off = true,
            // An older server does not know the question, and closes. The handshake will say what it then lacks.
            Some(error) if error.kind() == ErrorKind::Dialect => self.questions.clear(),
            Some(error) => return Err(error.with_may_have_run(false)),
        }
        Ok(())
    }
}

impl ClientCodec for Preflight {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>> {
        let Some(frame) = Frame::read(&mut wire.input, Limits::HANDSHAKE_FRAME)? else { return Ok(None) };
        if let Some(question) = self.questions.pop() {
            self.note(question, &frame)?;
        }
        let Some(next) = self.questions.last() else { return Ok(Some(ClientEvent::Ready(Session::default()))) };
        wire.output.tail().put_slice(*next);
        Ok(Some(ClientEvent::Handled))
    }

    fn conclude_preflight(&mut self, opening: &mut Opening) {
        if let Some(login) = &mut opening.login {
            login.server.introduction = std::mem::take(&mut self.answers);
        }
    }

    fn write_call(&mut self, _: &mut Output, _: u64, _: OutgoingCall<'_>) -> Result<()> {
        Err(Error::of(ErrorKind::Config, "a preflight carries no calls"))
    }

    fn write_ping(&mut self, _: &mut Output) {}

    fn explain_eof(&self) -> Option<&'static str> {
        Some("the server was asked for its principal or its cluster's id; it may demand TLS, or not be HBase 2")
    }
}

fn first_text(rest: &[u8]) -> Result<Option<String>> {
    Fields(sole_message(rest)?).find(1)?.map(|field| field.text().map(str::to_owned)).transpose()
}
