//! The messages of the negotiation, and the part that a dialect plays in it.

use bytes::{BufMut, Bytes};

use super::AuthMethod;
use crate::fields::{Fields, PutFields};
use crate::format::check_frame;
use crate::wire::{Input, Output};
use crate::{Error, Result};

/// No server has use for more, and each costs a client more memory than it took to send.
const MOST_OFFERS: usize = 32;

/// How one side of a dialect puts the negotiation on the wire.
pub trait Framing: Send + Sync {
    /// Whether the server lists its methods and announces success. If not, the client names its method in the
    /// preamble, and the messages are only `Response`, `Challenge` and `SwitchToSimple`.
    fn negotiates(&self) -> bool {
        true
    }

    /// Whether a server takes a caller that gives its own short name for itself. Java's takes it for a proxy user.
    fn takes_short_names(&self) -> bool {
        false
    }

    /// What DIGEST-MD5 calls the service.
    fn digest_uri(&self) -> &'static str {
        "/default"
    }

    /// Takes what a server sends before its first message, and says whether that has all arrived.
    fn read_preamble(&self, _input: &mut Input) -> Result<bool> {
        Ok(true)
    }

    /// Writes a message to the peer.
    fn write(&self, output: &mut Output, message: &Message);

    /// Takes the peer's next message off `input`. A server's refusal is an error.
    fn read(&self, input: &mut Input) -> Result<Option<Message>>;

    /// Writes a token of the security layer.
    fn write_wrapped(&self, output: &mut Output, token: &Bytes) {
        write_counted(output, token);
    }

    /// Takes the next thing that the peer sent after wrapping began, of at most `limit` bytes.
    fn read_wrapped(&self, input: &mut Input, limit: usize) -> Result<Option<Packet>> {
        Ok(read_counted(input, 0, limit)?.map(Packet::Wrapped))
    }
}

/// What arrives on a wrapped connection.
#[derive(Debug)]
pub enum Packet {
    /// A token of the security layer.
    Wrapped(Bytes),
    /// An ordinary frame, length included.
    Plain(Bytes),
}

/// One step of the negotiation. Its encoding is Hadoop's `RpcSaslProto`:
///
/// ```text
/// 2 state   3 token   4 offers { 1 method  2 mechanism  3 service  4 host  5 challenge }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// The server has finished, perhaps with a last token.
    Success(Option<Bytes>),
    /// The client asks for offers, or the server makes them.
    Negotiate(Vec<Offer>),
    /// The client's choice, and its first token.
    Initiate(Offer, Option<Bytes>),
    /// A token of the server's.
    Challenge(Bytes),
    /// A token of the client's.
    Response(Bytes),
    /// A token of the security layer.
    Wrap(Bytes),
    /// The server will not authenticate anyone. It is encoded as a success.
    SwitchToSimple,
}

/// A way to authenticate. A client repeats the one that it chooses exactly, apart from the challenge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offer {
    /// An [`AuthMethod`], or one that we do not know.
    pub method: String,
    /// The SASL mechanism's name.
    pub mechanism: String,
    /// The first part of the server's principal.
    pub service: Option<String>,
    /// The second part of the server's principal.
    pub host: Option<String>,
    /// The server's first token, to save a round trip.
    pub challenge: Option<Bytes>,
}

impl Message {
    /// Its name, for errors.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Success(_) | Self::SwitchToSimple => "SUCCESS",
            Self::Negotiate(_) => "NEGOTIATE",
            Self::Initiate(..) => "INITIATE",
            Self::Challenge(_) => "CHALLENGE",
            Self::Response(_) => "RESPONSE",
            Self::Wrap(_) => "WRAP",
        }
    }

    /// Its bytes.
    pub fn encode(&self) -> Vec<u8> {
        let (state, token, offers) = match self {
            Self::Success(token) => (0, token.as_ref(), &[][..]),
            Self::SwitchToSimple => (0, None, &[][..]),
            Self::Negotiate(offers) => (1, None, &offers[..]),
            Self::Initiate(offer, token) => (2, token.as_ref(), std::slice::from_ref(offer)),
            Self::Challenge(token) => (3, Some(token), &[][..]),
            Self::Response(token) => (4, Some(token), &[][..]),
            Self::Wrap(token) => (5, Some(token), &[][..]),
        };
        let mut bytes = Vec::new();
        bytes.put_number_field(2, state);
        if let Some(token) = token {
            bytes.put_bytes_field(3, token);
        }
        for offer in offers {
            bytes.put_bytes_field(4, offer.encode());
        }
        bytes
    }

    /// Reads all of `bytes`.
    pub fn decode(bytes: &Bytes) -> Result<Self> {
        let (mut state, mut token, mut offers) = (None, None, Vec::new());
        let mut fields = Fields(bytes);
        while let Some((number, field)) = fields.next_field()? {
            match number {
                2 => state = Some(field.number()?),
                3 => token = Some(bytes.slice_ref(field.bytes()?)),
                4 if offers.len() == MOST_OFFERS => {
                    return Err(Error::dialect(format_args!("a SASL message has more than {MOST_OFFERS} offers")));
                }
                4 => offers.push(Offer::decode(field.fields()?)?),
                _ => {}
            }
        }
        Ok(match (state, token) {
            (Some(0), token) => Self::Success(token),
            (Some(1), _) => Self::Negotiate(offers),
            (Some(2), token) if offers.len() == 1 => Self::Initiate(offers.remove(0), token),
            (Some(2), _) => return Err(Error::dialect("a SASL INITIATE must choose exactly one offer")),
            (Some(3), Some(token)) => Self::Challenge(token),
            (Some(4), Some(token)) => Self::Response(token),
            (Some(5), Some(token)) => Self::Wrap(token),
            (Some(3..=5), None) => return Err(Error::dialect("a SASL message lacks its token")),
            _ => return Err(Error::dialect("a SASL message has no known state")),
        })
    }

    pub(crate) fn out_of_turn(&self) -> Error {
        Error::dialect(format_args!("the SASL message {} came out of turn", self.name()))
    }
}

impl Offer {
    /// The offer of `method` that says no more than it must.
    pub fn of(method: AuthMethod) -> Self {
        let mechanism = match method {
            AuthMethod::Simple => "",
            AuthMethod::Token => "DIGEST-MD5",
            AuthMethod::Kerberos => "GSSAPI",
            AuthMethod::Certificate => "EXTERNAL",
        };
        Self { method: method.to_string(), mechanism: mechanism.into(), ..Self::default() }
    }

    /// The offer of Kerberos by a server that is `principal`.
    pub fn of_principal(principal: &str) -> Self {
        let name = principal.split('@').next().unwrap_or_default();
        let (service, host) = name.split_once('/').unwrap_or((name, ""));
        Self { service: Some(service.into()), host: Some(host.into()), ..Self::of(AuthMethod::Kerberos) }
    }

    /// Whether it offers `method`, by the mechanism that we have for it.
    pub fn is(&self, method: AuthMethod) -> bool {
        let ours = Self::of(method);
        self.method == ours.method && self.mechanism == ours.mechanism
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let texts = [Some(&self.method), Some(&self.mechanism), self.service.as_ref(), self.host.as_ref()];
        let values = texts.into_iter().map(|text| text.map(String::as_bytes)).chain([self.challenge.as_deref()]);
        for (number, value) in (1..).zip(values) {
            if let Some(value) = value {
                bytes.put_bytes_field(number, value);
            }
        }
        bytes
    }

    fn decode(mut fields: Fields<'_>) -> Result<Self> {
        let mut offer = Self::default();
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => offer.method = field.text()?.into(),
                2 => offer.mechanism = field.text()?.into(),
                3 => offer.service = Some(field.text()?.into()),
                4 => offer.host = Some(field.text()?.into()),
                5 => offer.challenge = Some(Bytes::copy_from_slice(field.bytes()?)),
                _ => {}
            }
        }
        Ok(offer)
    }
}

/// Writes a 32-bit length, then `token`.
pub fn write_counted(output: &mut Output, token: &Bytes) {
    output.tail().put_u32(token.len() as u32);
    output.append(token);
}

/// Passes over `skip` bytes, then takes a 32-bit length and that many bytes. It takes all of that or nothing.
pub fn read_counted(input: &mut Input, skip: usize, limit: usize) -> Result<Option<Bytes>> {
    let start = skip + 4;
    let Some(&[.., a, b, c, d]) = input.peek(start) else { return Ok(None) };
    let length = u32::from_be_bytes([a, b, c, d]) as usize;
    check_frame(length, limit)?;
    Ok(input.take(start.saturating_add(length)).map(|frame| frame.slice(start..)))
}
