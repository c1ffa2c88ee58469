//! The task of a connection: it dials, shakes hands, and then holds the conversation.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use hrpc_core::dialect::{ClientEvent, Dialect, Opening, Session};
use hrpc_core::security::first_part;
use hrpc_core::user::User;
use hrpc_core::wire::Wire;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::builder::Settings;
use super::calls::CallTable;
use super::connection::Connection;
use super::conversation::Conversation;
use super::dial_backoff::DialBackoff;
use super::link::Link;
use super::retry::{RetryBudget, is_transient};
use crate::alarm::Alarm;
use crate::transport::Stream;

pub(super) struct Dial {
    pub connection: Arc<Connection>,
    pub settings: Arc<Settings>,
    pub budget: Arc<RetryBudget>,
    pub backoff: Arc<DialBackoff>,
    pub dialect: Dialect,
    pub opening: Opening,
}

impl Dial {
    pub(super) async fn run(self) {
        let connection = &self.connection;
        let retire_when_removed = async {
            connection.removed().await;
            connection.retire();
            pending().await
        };
        tokio::select! {
            biased;
            () = retire_when_removed => {}
            () = self.open_and_converse() => {}
        }
    }

    async fn open_and_converse(&self) {
        let opened = tokio::select! {
            biased;
            () = self.expire_calls() => return,
            opened = self.open_with_retries() => opened,
        };
        let address = &self.connection.address;
        let (link, session) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                return self.connection.fail(&error.context(format_args!("cannot connect to {address}")), true);
            }
        };
        self.connection.set_serving(session.is_serving);
        self.connection.session.get_or_init(|| session);
        let mut conversation = Conversation::new(&self.connection, &self.settings, link, session, &self.dialect);
        if let Err(error) = poll_fn(|cx| conversation.poll(cx)).await {
            // Some handshakes wait for no answer, so a port that hangs up shows only here.
            if !conversation.has_had_reply {
                self.note_failure(&error);
            }
            self.connection.fail(&error.context(format_args!("lost the connection to {address}")), false);
        }
    }

    /// Keeps the deadlines of the calls that wait for the handshake. Ends if the connection is closed.
    async fn expire_calls(&self) {
        let mut alarm = Alarm::default();
        poll_fn(|cx| {
            let Some(watched) = self.connection.watch(cx.waker(), Instant::now()) else { return Poll::Ready(()) };
            self.connection.wake_finished(&mut Vec::new());
            alarm.wake_by(cx, watched.next_deadline);
            Poll::Pending
        })
        .await;
    }

    async fn open_with_retries(&self) -> Result<(Link, Session)> {
        let Settings { connect_timeout, connect_retries, connect_retry_interval, .. } = *self.settings;
        let mut retries = 0..connect_retries;
        loop {
            self.back_off().await;
            let opened = timeout(connect_timeout, self.open()).await.unwrap_or_else(|_| {
                let message = format_args!("no answer within the connect timeout of {connect_timeout:?}");
                Err(Error::of(ErrorKind::Connect, message)
                    .with_source(std::io::Error::from(std::io::ErrorKind::TimedOut)))
            });
            if let Err(error) = &opened {
                self.note_failure(error);
            }
            match opened {
                Err(error) if error.kind() == ErrorKind::Connect && retries.next().is_some() => {}
                _ => return opened,
            }
            sleep(connect_retry_interval).await;
            if self.connection.with_calls(CallTable::retire_if_unwanted) {
                return Err(Error::of(ErrorKind::Connect, "no call waits for it any more"));
            }
        }
    }

    async fn back_off(&self) {
        let address = &self.connection.address;
        if let Some((until, cause)) = self.backoff.next_dial(address, &self.budget) {
            self.connection.hold_back(Some(cause.context(format_args!("cannot connect to {address}"))));
            sleep_until(until).await;
            self.connection.hold_back(None);
        }
    }

    /// A refusal of one user or protocol must not slow the dials of others, so it does not count.
    fn note_failure(&self, error: &Error) {
        if (is_transient(error) || error.kind() == ErrorKind::Dialect) && !self.connection.address.is_stream() {
            self.backoff.failed(&self.connection.address, error);
        }
    }

    async fn open(&self) -> Result<(Link, Session)> {
        let (rules, mut opening) = (self.dialect.rules(), self.opening.clone());
        if rules.sasl().is_none()
            && let Some(login) = &opening.login
        {
            login.fall_back(format_args!("the {} dialect has no authentication", self.dialect))?;
            let (login, user) = (login.clone(), opening.user.clone());
            let unproved = spawn_blocking(move || login.unproved_user(&user)).await.map_err(Error::other)??;
            // These servers know nothing of Kerberos, and would not shorten a principal.
            if unproved.name() != opening.user.name() {
                opening.user = User::new(first_part(unproved.name()));
            }
        }
        let mut wire = Wire::default();
        if let Some(codec) = rules.preflight(&opening, &mut wire)? {
            let (mut link, _) = shake_hands(Link::new(self.connect().await?, std::mem::take(&mut wire), codec)).await?;
            link.codec.conclude_preflight(&mut opening);
        }
        let stream = self.connect().await?;
        if let Some(login) = &mut opening.login {
            // Tokens are filed under the IP address that the server's name came to.
            login.server.address = stream.peer().socket_addr();
        }
        let codec = rules.open(&opening, &mut wire)?;
        shake_hands(Link::new(stream, wire, codec)).await
    }

    async fn connect(&self) -> Result<Stream> {
        let stream = self.settings.connector.connect(&self.connection.address).await.map_err(|error| {
            error.downcast().unwrap_or_else(|error| Error::of(ErrorKind::Connect, &error).with_source(error))
        })?;
        // Where pings are answered they find a dead peer, and can tell it from one that is slow to read.
        let stream = if self.dialect.rules().answers_pings() { stream } else { stream.with_user_timeout() };
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.settings.tls {
            // Boxed, or every connection's task would have room for a handshake.
            return Box::pin(tls.secure(stream, &self.connection.address)).await;
        }
        Ok(stream)
    }
}

async fn shake_hands(mut link: Link) -> Result<(Link, Session)> {
    let error = loop {
        match poll_fn(|cx| poll_event(&mut link, cx)).await {
            Ok(ClientEvent::Ready(session)) => return Ok((link, session)),
            // The codec finds out by itself that a step has panicked.
            Ok(ClientEvent::Blocking(step)) => drop(spawn_blocking(|| step.run()).await),
            Ok(ClientEvent::Handled) => {}
            Ok(ClientEvent::Refused(error)) | Err(error) => break error,
            Ok(_) => break Error::dialect("the server replied before any call"),
        }
    };
    Err(if error.kind() == ErrorKind::Disconnected { error.with_kind(ErrorKind::Connect) } else { error })
}

fn poll_event(link: &mut Link, cx: &mut Context<'_>) -> Poll<Result<ClientEvent>> {
    loop {
        if let Some(event) = link.next_event()? {
            return Poll::Ready(Ok(event));
        }
        link.send(cx);
        ready!(link.poll_receive(cx))?;
    }
}

impl Drop for Dial {
    /// No call outlives the task, even if its runtime shuts down.
    fn drop(&mut self) {
        let message = format_args!("the connection to {} ended with its runtime", self.connection.address);
        self.connection.close(&Error::of(ErrorKind::Disconnected, message), false);
    }
}
