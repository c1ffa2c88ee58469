//! Native, our own dialect. `docs/native.md` specifies it.

mod call;
mod channel;
mod client;
mod failure;
mod frame;
mod handshake;
mod sasl;
mod server;

use super::{
    Accepting, CacheScope, ClientCodec, ClientSasl, Dialect, Opening, Rules, ServerCodec, secured, starts_with,
};
use crate::engine::EngineKind;
use crate::wire::{Input, Wire};
use crate::{Error, Result};

/// What each side sends first. The empty line makes an HTTP server answer at once.
const PREAMBLE: &[u8; 9] = b"hrpcN\r\n\r\n";
const SASL: ClientSasl = ClientSasl { preamble: sasl::write_preamble, framing: &sasl::Sasl::Client };

struct Native;

impl Dialect {
    /// hrpc's own dialect, for the `msgpack`, `postcard` and `json` engines. It alone carries deadlines,
    /// cancels and metadata.
    pub const NATIVE: Self = Self::built_in(&Native);
}

impl Rules for Native {
    fn name(&self) -> &'static str {
        "Native"
    }

    fn carries(&self, engine: EngineKind) -> bool {
        engine_named(engine.name()).is_some()
    }

    fn frames_replies(&self) -> bool {
        true
    }

    fn sasl(&self) -> Option<ClientSasl> {
        Some(SASL)
    }

    fn retry_cache(&self) -> CacheScope {
        CacheScope::SameServer
    }

    fn answers_pings(&self) -> bool {
        true
    }

    fn open(&self, opening: &Opening, wire: &mut Wire) -> Result<Box<dyn ClientCodec>> {
        secured::open(opening, wire, SASL, |opening, user, output| {
            Ok(Box::new(client::Client::open(opening, user, output)?))
        })
    }

    fn recognises(&self, first: &[u8]) -> Option<bool> {
        starts_with(first, &PREAMBLE[..5])
    }

    fn accept(&self, accepting: Accepting) -> Box<dyn ServerCodec> {
        Box::new(server::Server::new(accepting))
    }
}

/// Says whether it has all arrived.
fn read_servers_preamble(input: &mut Input) -> Result<bool> {
    match starts_with(input.bytes(), PREAMBLE) {
        None => Ok(false),
        Some(false) => Err(Error::dialect(
            "the server does not speak Native; a Java server needs a protocol with engine `writable` or `protobuf`",
        )),
        Some(true) => {
            input.discard(PREAMBLE.len());
            Ok(true)
        }
    }
}

fn engine_named(name: &str) -> Option<EngineKind> {
    [EngineKind::Msgpack, EngineKind::Postcard, EngineKind::Json].into_iter().find(|engine| engine.name() == name)
}
