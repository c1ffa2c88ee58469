//! Whom a client calls as.

use std::io;
use std::sync::OnceLock;

use hrpc_core::security::Credentials;
use hrpc_core::user::User;
use hrpc_core::{Error, ErrorKind, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    /// `None` stands for the process's user, whose name could not be read when the client was built.
    user: Option<User>,
    /// Whether the program named the user. If not, credentials speak for themselves.
    pub is_chosen: bool,
    pub credentials: Option<Credentials>,
}

impl Identity {
    pub(super) fn new(user: Option<User>, credentials: Option<Credentials>) -> Self {
        Self { is_chosen: user.is_some(), user: user.or_else(|| login_user().ok()), credentials }
    }

    #[inline]
    pub(super) fn user(&self) -> Result<&User> {
        static FOUND_LATER: OnceLock<User> = OnceLock::new();
        match self.user.as_ref().or_else(|| FOUND_LATER.get()) {
            Some(user) => Ok(user),
            None => login_user().map(|user| FOUND_LATER.get_or_init(|| user)),
        }
    }
}

/// `HADOOP_USER_NAME`, or else the process's user.
pub(crate) fn login_user() -> Result<User> {
    /// `EMFILE`, `ENFILE` and `ENOMEM` have these numbers on every Unix.
    const SHORTAGES: [i32; 3] = [24, 23, 12];
    let is_shortage = |error: &io::Error| error.raw_os_error().is_some_and(|code| SHORTAGES.contains(&code));
    let chosen = std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
    match chosen.map_or_else(whoami::fallible::username, Ok) {
        Ok(name) => Ok(User::new(name)),
        Err(error) if is_shortage(&error) => {
            let message = format_args!("cannot read the name of the process's user: {error}");
            Err(Error::of(ErrorKind::Connect, message).with_source(error))
        }
        // A container's uid often has no name.
        Err(_) => Ok(User::new("nobody")),
    }
}
