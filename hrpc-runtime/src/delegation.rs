//! A ready secret manager.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hrpc_core::security::NameRules;
use hrpc_core::security::token::{Delegation, SecretManager, Token, invalid_token, random};
use hrpc_core::user::User;
use hrpc_core::{Error, ErrorKind, Result, class};
use tokio::time::Instant;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A [`SecretManager`] that issues, renews, cancels and expires delegation tokens in Hadoop's layout.
///
/// Share it, in an `Arc`, between the server's `Authenticator` and the handlers that give tokens out. It keeps
/// them in memory only, so they end with the process. A connection that is open outlives its token.
pub struct DelegationTokens {
    kind: String,
    renew_interval: Duration,
    max_lifetime: Duration,
    max_tokens: usize,
    /// One moment on both clocks. Time is counted on the second, which nobody sets back.
    start: (SystemTime, Instant),
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_identifier: HashMap<Vec<u8>, Issued>,
    sequence: i32,
    /// Expired tokens are dropped at this count, so that issuing stays cheap.
    sweep_at: usize,
    /// No token expires earlier, so there is nothing to sweep until then.
    first_expiry: i64,
    /// With `default_realm`, how the server turns principals into user names.
    rules: NameRules,
    default_realm: Option<String>,
}

struct Issued {
    delegation: Delegation,
    /// The renewer as it was named. The identifier has its short name.
    named_renewer: String,
    password: [u8; 20],
    expiry: i64,
}

impl DelegationTokens {
    /// A manager of tokens of `kind`, which is the label that clients choose them by.
    pub fn new(kind: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            renew_interval: DAY,
            max_lifetime: 7 * DAY,
            max_tokens: 1_000_000,
            start: (SystemTime::now(), Instant::now()),
            state: Mutex::default(),
        }
    }

    /// Sets how long a token lasts after it was issued or renewed. The default is a day.
    #[must_use]
    pub fn renew_interval(self, renew_interval: Duration) -> Self {
        Self { renew_interval, ..self }
    }

    /// Sets how long a token can last at most. The default is a week.
    #[must_use]
    pub fn max_lifetime(self, max_lifetime: Duration) -> Self {
        Self { max_lifetime, ..self }
    }

    /// Sets how many tokens may be valid at once. The default is a million.
    #[must_use]
    pub fn max_tokens(self, max_tokens: usize) -> Self {
        Self { max_tokens, ..self }
    }

    /// Issues a token for `owner`, which the user `renewer` may renew; nobody may, if that is empty.
    ///
    /// A principal such as `rm/host@REALM` stands for the user that the server's `auth_to_local` makes of it.
    ///
    /// Do not give tokens to a caller that came with one: it could keep its access for ever.
    pub fn issue(&self, owner: &User, renewer: &str) -> Result<Token> {
        let (now, password) = (self.now(), random()?);
        let mut state = self.lock();
        if state.by_identifier.len() >= state.sweep_at.min(self.max_tokens) && now >= state.first_expiry {
            state.by_identifier.retain(|_, issued| now < issued.expiry);
            state.sweep_at = 2 * state.by_identifier.len();
            state.first_expiry = state.by_identifier.values().map(|issued| issued.expiry).min().unwrap_or(i64::MAX);
        }
        if state.by_identifier.len() >= self.max_tokens {
            return Err(Error::of(
                ErrorKind::Limit,
                format_args!("the limit of {} tokens is reached (`max_tokens`)", self.max_tokens),
            ));
        }
        state.sequence = state.sequence.wrapping_add(1);
        let delegation = Delegation {
            owner: owner.name().into(),
            renewer: state.short_name(renewer),
            real_user: owner.real_name().unwrap_or_default().into(),
            issued: now,
            max_date: after(now, self.max_lifetime),
            sequence: state.sequence,
            key_id: 0,
        };
        let (identifier, expiry) = (delegation.identifier()?, self.expiry(&delegation, now));
        state.first_expiry = state.first_expiry.min(expiry);
        state
            .by_identifier
            .insert(identifier.clone(), Issued { delegation, named_renewer: renewer.into(), password, expiry });
        Ok(Token::new(&self.kind, identifier, password))
    }

    /// Renews `token` at the request of `user`, who must be its renewer, and returns when it now expires.
    pub fn renew(&self, token: &Token, user: &User) -> Result<SystemTime> {
        let mut state = self.lock();
        let issued = self.presented(&mut state, token)?;
        if !issued.is_renewer(user) {
            return Err(denied(user, "renew"));
        }
        issued.expiry = self.expiry(&issued.delegation, self.now());
        Ok(UNIX_EPOCH + Duration::from_millis(issued.expiry.unsigned_abs()))
    }

    /// Cancels `token` at the request of `user`, who must be its owner or its renewer.
    pub fn cancel(&self, token: &Token, user: &User) -> Result<()> {
        let mut state = self.lock();
        let issued = self.presented(&mut state, token)?;
        let (is_renewer, owner) = (issued.is_renewer(user), issued.delegation.owner.clone());
        let is_owner = !user.name().is_empty() && (user.name() == owner || user.name() == state.short_name(&owner));
        if !is_renewer && !is_owner {
            return Err(denied(user, "cancel"));
        }
        state.by_identifier.remove(token.identifier());
        Ok(())
    }

    fn valid<'a>(&self, state: &'a mut State, identifier: &[u8]) -> Result<&'a mut Issued> {
        match state.by_identifier.get_mut(identifier) {
            Some(issued) if self.now() < issued.expiry => Ok(issued),
            Some(_) => Err(invalid_token("the token has expired")),
            None => Err(invalid_token("the token is unknown: it was cancelled, has expired or is another server's")),
        }
    }

    fn presented<'a>(&self, state: &'a mut State, token: &Token) -> Result<&'a mut Issued> {
        let issued = self.valid(state, token.identifier())?;
        if token.has_password(&issued.password) {
            Ok(issued)
        } else {
            Err(invalid_token("the token's password is wrong"))
        }
    }

    fn expiry(&self, delegation: &Delegation, now: i64) -> i64 {
        after(now, self.renew_interval).min(delegation.max_date)
    }

    /// Milliseconds since 1970.
    fn now(&self) -> i64 {
        after(0, self.start.0.duration_since(UNIX_EPOCH).unwrap_or_default() + self.start.1.elapsed())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SecretManager for DelegationTokens {
    fn password(&self, identifier: &[u8]) -> Result<Vec<u8>> {
        Ok(self.valid(&mut self.lock(), identifier)?.password.into())
    }

    fn user(&self, identifier: &[u8]) -> Result<User> {
        Ok(self.valid(&mut self.lock(), identifier)?.delegation.user())
    }

    fn set_name_rules(&self, rules: &NameRules, default_realm: Option<&str>) {
        let mut state = self.lock();
        (state.rules, state.default_realm) = (rules.clone(), default_realm.map(str::to_owned));
    }
}

impl State {
    /// A principal that the rules refuse stays as it is, and so is no name that a caller can prove.
    fn short_name(&self, principal: &str) -> String {
        let short = match &self.default_realm {
            Some(realm) => self.rules.short_name(principal, Some(realm)),
            None => self.rules.short_name_in_own_realm(principal),
        };
        short.unwrap_or_else(|_| principal.to_owned())
    }
}

impl Issued {
    fn is_renewer(&self, user: &User) -> bool {
        !user.name().is_empty() && (user.name() == self.delegation.renewer || user.name() == self.named_renewer)
    }
}

impl fmt::Debug for DelegationTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DelegationTokens").field("kind", &self.kind).finish_non_exhaustive()
    }
}

fn after(time: i64, duration: Duration) -> i64 {
    time.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX))
}

fn denied(user: &User, action: &str) -> Error {
    Error::new(class::ACCESS_CONTROL, format!("{} may not {action} this token", user.name()))
}
