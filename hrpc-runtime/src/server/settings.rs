//! A server's limits and their defaults.

use std::time::Duration;

use hrpc_core::dialect::Window;
use hrpc_core::format::Limits;
use hrpc_core::{Error, ErrorKind, Result};

use super::scheduler::Bounds;
use crate::transport::Binding;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub limits: Limits,
    pub handlers: usize,
    pub handler_threads: usize,
    pub queue_length: usize,
    pub answer_busy: bool,
    pub listing: bool,
    pub json: bool,
    pub http: bool,
    #[cfg(feature = "http")]
    pub http_hosts: Vec<String>,
    pub binding: Binding,
    #[cfg(feature = "tls")]
    pub tls: Option<crate::transport::tls::ServerTls>,
    pub max_connections: usize,
    pub max_connections_per_user: Option<usize>,
    pub input_budget: usize,
    pub expansion_budget: usize,
    pub output_budget: usize,
    pub retry_cache_size: usize,
    pub retry_cache_lifetime: Duration,
    pub handshake_timeout: Duration,
    pub stall_timeout: Duration,
    pub idle_timeout: Duration,
    pub shutdown_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            handlers: 32_768,
            handler_threads: 128,
            queue_length: 4096,
            answer_busy: false,
            listing: true,
            json: false,
            http: false,
            #[cfg(feature = "http")]
            http_hosts: Vec::new(),
            binding: Binding { backlog: 4096, mode: None },
            #[cfg(feature = "tls")]
            tls: None,
            max_connections: 16_384,
            max_connections_per_user: None,
            input_budget: 96 << 20,
            expansion_budget: 64 << 20,
            output_budget: 32 << 20,
            retry_cache_size: 32 << 20,
            retry_cache_lifetime: Duration::from_secs(600),
            handshake_timeout: Duration::from_secs(10),
            stall_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(300),
            shutdown_timeout: Duration::from_secs(30),
        }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        let counts = [("handlers", self.handlers), ("handler_threads", self.handler_threads)];
        match counts.into_iter().find(|(_, count)| *count == 0) {
            Some((setting, _)) => Err(Error::of(ErrorKind::Config, format!("`{setting}` must be at least 1"))),
            None => Ok(()),
        }
    }

    pub(super) fn bounds(&self) -> Bounds {
        Bounds {
            handlers: self.handlers,
            threads: self.handler_threads,
            queue: self.queue_length,
            answer_busy: self.answer_busy,
            input: self.input_budget,
            expansion: self.expansion_budget,
            output: self.output_budget,
            frame: self.limits.frame,
        }
    }

    /// What one connection can send without being held back, if it is the only one.
    pub(super) fn window(&self) -> Window {
        let calls = self.handlers.div_ceil(2) + self.queue_length / 2;
        // A client that kept to a number of calls would wait, and never hear that the server is busy.
        let calls = if self.answer_busy { Window::UNLIMITED.calls } else { calls };
        Window { calls, bytes: (self.input_budget / 4).max(1) }
    }
}
