//! A token that is replaced while clients use it.

use std::sync::{Arc, PoisonError, RwLock};

use super::Token;

/// A token that the program replaces as it runs, as YARN does with an ApplicationMaster's.
///
/// Clones hold the same token. A client reads it each time that it connects, so its proxies go on working, and a
/// connection that is open stays open. Give it to `Credentials::shared_token`.
#[derive(Clone, Debug)]
pub struct SharedToken(Arc<RwLock<Token>>);

impl SharedToken {
    /// Holds `token` until it is [`set`](Self::set).
    pub fn new(token: Token) -> Self {
        Self(Arc::new(RwLock::new(token)))
    }

    /// The token that the next connection will present.
    pub fn get(&self) -> Token {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Replaces the token for all clones. It should be the same user's, as open connections stay with the old one.
    pub fn set(&self, token: Token) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = token;
    }
}
