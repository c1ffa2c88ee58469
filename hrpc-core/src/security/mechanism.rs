//! What the negotiation asks of a SASL mechanism.

use std::fmt;
use std::net::SocketAddr;
use std::sync::mpsc;

use bytes::Bytes;

use super::message::Offer;
use super::{AuthMethod, Protection, listed, unauthorized};
use crate::Result;
use crate::user::User;

/// The largest wrapped message that we ask for, and that we send.
pub const BUFFER: usize = 64 << 10;

/// One side of one exchange.
pub trait Mechanism: Send {
    /// Takes the peer's next token, which is empty if the peer has not spoken yet. It may block.
    fn step(&mut self, token: &[u8]) -> Result<Step>;
}

/// What a step came to.
pub enum Step {
    /// Send this, and step again with the answer.
    Continue(Vec<u8>),
    /// The peer has proved itself. It may need one last token.
    Done(Option<Vec<u8>>, Established),
}

/// What an exchange settled.
pub struct Established {
    /// Who the client is, by full name. A client may not know.
    pub user: Option<User>,
    /// The agreed level.
    pub protection: Protection,
    /// What keeps that level; unused under [`Protection::Authentication`].
    pub layer: Box<dyn Layer>,
    /// The largest wrapped message that the peer asks for.
    pub peer_buffer: usize,
}

/// Signs, and perhaps encrypts, the messages of one connection. Their order matters.
pub trait Layer: Send {
    /// Protects the next message to be sent.
    fn wrap(&mut self, plain: &[u8]) -> Result<Bytes>;

    /// Checks the next message that was received. After an error, it must not be used again.
    fn unwrap(&mut self, wrapped: &[u8]) -> Result<Bytes>;
}

/// A client's means of proving who it is.
pub trait Initiator: Send + Sync + fmt::Debug {
    /// The method that it serves.
    fn method(&self) -> AuthMethod;

    /// Prepares an exchange, without blocking, or says why it has nothing for this server.
    fn start(&self, terms: Terms, server: &ServerName, offer: &Offer) -> Result<Box<dyn Mechanism>>;

    /// Whether it depends on what the server says of itself. A dialect whose server makes no offers must then ask.
    fn needs_introduction(&self) -> bool {
        false
    }

    /// Whom the process has logged in as by this means, if anyone. It may block.
    fn principal(&self) -> Result<Option<String>> {
        Ok(None)
    }
}

/// A server's means of checking a client.
pub trait Acceptor: Send + Sync {
    /// What clients are told of it.
    fn offer(&self) -> Offer;

    /// Prepares an exchange, without blocking. With `challenge`, a mechanism in which the server speaks first does
    /// so there.
    fn start(&self, terms: Terms, challenge: Option<&mut Option<Bytes>>) -> Result<Box<dyn Mechanism>>;
}

/// What one side brings to any mechanism.
#[derive(Clone, Debug)]
pub struct Terms {
    /// The levels that it takes, the preferred one first.
    pub levels: Vec<Protection>,
    /// What DIGEST-MD5 calls the service.
    pub digest_uri: &'static str,
}

impl Terms {
    /// The client's choice among the server's levels.
    pub fn choose(&self, offered: &[Protection]) -> Result<Protection> {
        self.levels.iter().copied().find(|level| offered.contains(level)).ok_or_else(|| {
            let (ours, theirs) = (listed(&self.levels), listed(offered));
            unauthorized(format_args!("no protection level in common: the client takes {ours}, the server {theirs}"))
        })
    }

    /// The server's check of the client's choice: the strongest of `chosen` that it takes.
    pub fn confirm(&self, chosen: &[Protection]) -> Result<Protection> {
        self.levels.iter().copied().filter(|level| chosen.contains(level)).max().ok_or_else(|| {
            let (ours, theirs) = (listed(&self.levels), listed(chosen));
            unauthorized(format_args!("no protection level in common: the client takes {theirs}, the server {ours}"))
        })
    }
}

/// The server that a client has reached.
#[derive(Clone, Debug, Default)]
pub struct ServerName {
    /// Its host, as it was dialled.
    pub host: String,
    /// What that came to, over TCP.
    pub address: Option<SocketAddr>,
    /// What it said when it was asked.
    pub introduction: Introduction,
}

/// What an HBase server says of itself before it has proved anything.
#[derive(Clone, Debug, Default)]
pub struct Introduction {
    /// Its cluster's id, which is the service of that cluster's tokens.
    pub cluster_id: Option<String>,
    /// Its Kerberos principal.
    pub principal: Option<String>,
    /// Whether it authenticates nobody.
    pub is_security_off: bool,
}

/// How far a handshake has got.
#[derive(Debug)]
pub enum Progress<T> {
    /// It takes more input.
    Waiting,
    /// Run this, then go on.
    Blocked(Blocking),
    /// It is over, and the connection is wrapped if that was agreed.
    Done(T),
}

/// Work that may block, which a codec hands to the runtime. The codec is not read until it has run.
pub struct Blocking(Box<dyn FnOnce() + Send>);

impl Blocking {
    /// Does the work, on this thread.
    pub fn run(self) {
        (self.0)();
    }
}

impl fmt::Debug for Blocking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Blocking")
    }
}

/// The outcome of work that is away, on a thread that may block.
pub(super) struct Pending<T>(mpsc::Receiver<Result<T>>);

impl<T: Send + 'static> Pending<T> {
    pub(super) fn of(work: impl FnOnce() -> Result<T> + Send + 'static) -> (Self, Blocking) {
        let (sender, receiver) = mpsc::sync_channel(1);
        // The connection may be gone by the time of the outcome.
        (Self(receiver), Blocking(Box::new(move || drop(sender.send(work())))))
    }

    pub(super) fn finish(self) -> Result<T> {
        self.0.try_recv().map_err(|_| unauthorized("an authentication step panicked"))?
    }
}

/// A mechanism that is away, taking a step.
pub(super) type Stepping = Pending<(Box<dyn Mechanism>, Step)>;

impl Stepping {
    pub(super) fn start(mut mechanism: Box<dyn Mechanism>, token: Bytes) -> (Self, Blocking) {
        Self::of(move || mechanism.step(&token).map(|step| (mechanism, step)))
    }
}
