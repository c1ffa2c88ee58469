//! The client's side of the negotiation.

use bytes::Bytes;

use super::mechanism::{Established, Introduction, Mechanism, Pending, Progress, ServerName, Step, Stepping, Terms};
use super::message::{Framing, Message, Offer};
use super::{AuthMethod, Credentials, listed, unauthorized};
use crate::format::Limits;
use crate::user::User;
use crate::wire::Wire;
use crate::{Error, ErrorKind, Result};

/// What a client authenticates one connection with.
#[derive(Clone, Debug)]
pub struct Login {
    /// Its credentials.
    pub credentials: Credentials,
    /// Whom it has reached.
    pub server: ServerName,
    /// Whether the program chose the user. If not, calls run as whomever the credentials name.
    pub user_is_chosen: bool,
}

/// Authenticates a connection, between the preamble and the first message that names a user.
pub struct ClientHandshake {
    login: Login,
    user: User,
    limits: Limits,
    framing: &'static dyn Framing,
    method: AuthMethod,
    /// Our choice, until it is sent with the first token.
    initiate: Option<Offer>,
    state: State,
}

enum State {
    New,
    AwaitingPreamble,
    AwaitingOffers,
    Ready(Box<dyn Mechanism>, Bytes),
    Stepping(Stepping),
    /// As `Stepping`, on the token that came with the server's claim of success.
    Verifying(Stepping),
    AwaitingChallenge(Box<dyn Mechanism>),
    AwaitingSuccess(Established),
    Simple,
    /// It does without authentication, and is finding out whom to name.
    Naming(Pending<User>),
}

impl Login {
    /// Checks that the client may do without authentication, which `reason` leaves as the only way.
    pub fn fall_back(&self, reason: impl std::fmt::Display) -> Result<()> {
        if self.credentials.0.allow_simple {
            return Ok(());
        }
        Err(unauthorized(format_args!("{reason}, and this client does not allow simple authentication")))
    }

    /// Whether its means for `method` depend on an [`Introduction`].
    pub fn needs_introduction(&self, method: AuthMethod) -> bool {
        self.credentials.0.initiators.iter().any(|it| it.method() == method && it.needs_introduction())
    }

    /// Whom to name after falling back, in place of the client's `user`. It may block.
    ///
    /// As in Hadoop, a process that has a ticket is the ticket's principal, and not the system's user.
    pub fn unproved_user(&self, user: &User) -> Result<User> {
        let settings = &self.credentials.0;
        if self.user_is_chosen && !(settings.real_user_is_principal && user.real_name().is_some()) {
            return Ok(user.clone());
        }
        let principal = settings.initiators.iter().find_map(|initiator| initiator.principal().transpose());
        Ok(match principal.transpose()? {
            Some(principal) if self.user_is_chosen => user.clone().via(principal),
            Some(principal) => User::new(principal),
            None => user.clone(),
        })
    }
}

impl ClientHandshake {
    /// Prepares the handshake. Nothing is written until [`advance`](Self::advance).
    pub fn new(login: &Login, user: &User, limits: Limits, framing: &'static dyn Framing) -> Result<Self> {
        let (login, user, method) = (login.clone(), user.clone(), AuthMethod::Simple);
        let mut handshake = Self { login, user, limits, framing, method, initiate: None, state: State::New };
        let Introduction { principal, is_security_off, .. } = &handshake.login.server.introduction;
        if *is_security_off {
            handshake.login.fall_back("the server has security off")?;
            handshake.state = State::Simple;
        } else if !framing.negotiates() {
            let kerberos = principal.as_deref().map_or_else(|| Offer::of(AuthMethod::Kerberos), Offer::of_principal);
            let assumed = [Offer::of(AuthMethod::Token), kerberos, Offer::of(AuthMethod::Simple)];
            handshake.state = handshake.choose(&assumed)?;
            handshake.initiate = None;
        }
        Ok(handshake)
    }

    /// The method that was chosen, for the preamble of a dialect that does not negotiate.
    pub fn method(&self) -> AuthMethod {
        self.method
    }

    /// Goes on as far as it can. It ends with the user whom the dialect must name next, if any.
    pub fn advance(&mut self, wire: &mut Wire) -> Result<Progress<Option<User>>> {
        self.try_advance(wire).map_err(|error| {
            // A standby or busy server keeps its kind, so that the call moves on.
            let kind = if error.kind() == ErrorKind::Remote { ErrorKind::Unauthorized } else { error.kind() };
            error.with_kind(kind).with_may_have_run(false).context("cannot authenticate")
        })
    }

    fn try_advance(&mut self, wire: &mut Wire) -> Result<Progress<Option<User>>> {
        loop {
            self.state = match std::mem::replace(&mut self.state, State::New) {
                State::New => {
                    self.framing.write(&mut wire.output, &Message::Negotiate(Vec::new()));
                    State::AwaitingPreamble
                }
                State::AwaitingPreamble if self.framing.read_preamble(&mut wire.input)? => State::AwaitingOffers,
                State::AwaitingPreamble => {
                    self.state = State::AwaitingPreamble;
                    return Ok(Progress::Waiting);
                }
                State::Simple => {
                    let (login, user) = (self.login.clone(), self.user.clone());
                    let (naming, work) = Pending::of(move || login.unproved_user(&user));
                    self.state = State::Naming(naming);
                    return Ok(Progress::Blocked(work));
                }
                State::Naming(naming) => {
                    let user = naming.finish()?;
                    if let Some(offer) = self.initiate.take() {
                        self.framing.write(&mut wire.output, &Message::Initiate(offer, None));
                    }
                    return Ok(Progress::Done(Some(user)));
                }
                State::Ready(mechanism, token) => return Ok(self.step(State::Stepping, mechanism, token)),
                State::Stepping(stepping) => match stepping.finish()? {
                    (mechanism, Step::Continue(token)) => {
                        self.send(wire, token);
                        State::AwaitingChallenge(mechanism)
                    }
                    (_, Step::Done(last, established)) if self.framing.negotiates() => {
                        self.send(wire, last.unwrap_or_default());
                        State::AwaitingSuccess(established)
                    }
                    (_, Step::Done(last, established)) => {
                        if let Some(token) = last {
                            self.send(wire, token);
                        }
                        return self.finish(wire, established);
                    }
                },
                State::Verifying(stepping) => match stepping.finish()? {
                    (_, Step::Done(None, established)) => return self.finish(wire, established),
                    _ => return Err(early_success()),
                },
                waiting => match (waiting, self.framing.read(&mut wire.input)?) {
                    (waiting, None) => {
                        self.state = waiting;
                        return Ok(Progress::Waiting);
                    }
                    (State::AwaitingOffers, Some(Message::Negotiate(offers))) => self.choose(&offers)?,
                    (State::AwaitingOffers, Some(Message::Success(_))) | (_, Some(Message::SwitchToSimple)) => {
                        self.login.fall_back("the server has security off")?;
                        State::Simple
                    }
                    (State::AwaitingChallenge(mechanism), Some(Message::Challenge(token))) => {
                        State::Ready(mechanism, token)
                    }
                    (State::AwaitingChallenge(mechanism), Some(Message::Success(token))) => {
                        return Ok(self.step(State::Verifying, mechanism, token.ok_or_else(early_success)?));
                    }
                    (State::AwaitingSuccess(established), Some(Message::Success(_))) => {
                        return self.finish(wire, established);
                    }
                    (_, Some(message)) => return Err(message.out_of_turn()),
                },
            };
        }
    }

    /// Takes the first of our means that the server has an offer for.
    fn choose(&mut self, offers: &[Offer]) -> Result<State> {
        let settings = &self.login.credentials.0;
        let terms = Terms { levels: settings.levels.clone(), digest_uri: self.framing.digest_uri() };
        let mut reasons = Vec::new();
        for initiator in &settings.initiators {
            let Some(offer) = offers.iter().find(|offer| offer.is(initiator.method())) else { continue };
            match initiator.start(terms.clone(), &self.login.server, offer) {
                Ok(mechanism) => {
                    self.method = initiator.method();
                    self.initiate = Some(Offer { challenge: None, ..offer.clone() });
                    return Ok(State::Ready(mechanism, offer.challenge.clone().unwrap_or_default()));
                }
                Err(reason) => reasons.push(reason.to_string()),
            }
        }
        if reasons.is_empty() {
            let ours = listed(settings.initiators.iter().map(|initiator| initiator.method()));
            let theirs =
                listed(offers.iter().map(|offer| format!("{} {}", offer.method, offer.mechanism).trim().to_owned()));
            reasons.push(format!("the client has credentials for {ours}, the server offers {theirs}"));
        }
        let reason = reasons.join("; ");
        let simple = offers.iter().find(|offer| offer.is(AuthMethod::Simple)).ok_or_else(|| unauthorized(&reason))?;
        self.login.fall_back(reason)?;
        self.initiate = Some(simple.clone());
        Ok(State::Simple)
    }

    fn step<T>(&mut self, state: fn(Stepping) -> State, mechanism: Box<dyn Mechanism>, token: Bytes) -> Progress<T> {
        let (stepping, work) = Stepping::start(mechanism, token);
        self.state = state(stepping);
        Progress::Blocked(work)
    }

    fn send(&mut self, wire: &mut Wire, token: Vec<u8>) {
        let message = match self.initiate.take() {
            Some(offer) => Message::Initiate(offer, Some(token.into())),
            None => Message::Response(token.into()),
        };
        self.framing.write(&mut wire.output, &message);
    }

    fn finish(&self, wire: &mut Wire, mut established: Established) -> Result<Progress<Option<User>>> {
        let proved = established.user.take();
        wire.protect(established, self.framing, self.limits, false)?;
        // A chosen user is named, for the server to allow or refuse: calls must not run as someone else unnoticed.
        Ok(Progress::Done(
            if self.login.user_is_chosen && !proved.as_ref().is_some_and(|it| self.stands_for_user(it)) {
                Some(User::new(self.user.name()))
            } else {
                proved.filter(|_| self.method == AuthMethod::Kerberos)
            },
        ))
    }

    /// Whether the chosen user is the `proved` one, and must go unnamed for the server to see that.
    fn stands_for_user(&self, proved: &User) -> bool {
        let name = self.user.name();
        let impersonates = self.method == AuthMethod::Kerberos && self.user.real_name().is_some_and(|it| it != name);
        if impersonates || self.framing.takes_short_names() {
            return false;
        }
        proved.name() == name || self.login.credentials.short_name(proved.name()).is_some_and(|short| short == name)
    }
}

fn early_success() -> Error {
    unauthorized("the server claimed success before it had proved who it is")
}
