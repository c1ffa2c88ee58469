//! Kerberos: SASL's GSSAPI mechanism (RFC 4752), over the system's library.

use std::collections::HashSet;

use bytes::Bytes;
use fancy_regex::Regex;
use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext, ServerCtx};
use libgssapi::credential::{Cred, CredUsage};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE, GSS_NT_KRB5_PRINCIPAL, Oid, OidSet};

use super::freed_later::FreedLater;
use super::mechanism::{Acceptor, BUFFER, Established, Initiator, Layer, Mechanism, ServerName, Step, Terms};
use super::message::Offer;
use super::{AuthMethod, Protection, host, unauthorized};
use crate::user::User;
use crate::{Error, ErrorKind, Result};

/// The library's codes for a KDC that is away: `KRB5_KDC_UNREACH`, `KRB5_REALM_CANT_RESOLVE` and
/// `KRB5KDC_ERR_SVC_UNAVAILABLE`.
const KDC_IS_AWAY: [i32; 3] = [-1_765_328_228, -1_765_328_164, -1_765_328_355];

/// The process's ticket, and whom it may be shown to.
#[derive(Clone, Debug)]
pub(super) struct Ticket {
    /// At least one. An HBase cluster may have one for its masters, and one for its region servers.
    pub(super) server_principals: Vec<String>,
    /// The key of Hadoop's configuration that would allow other principals.
    pub(super) pattern_key: Option<String>,
}

impl Initiator for Ticket {
    fn method(&self) -> AuthMethod {
        AuthMethod::Kerberos
    }

    fn start(&self, terms: Terms, server: &ServerName, offer: &Offer) -> Result<Box<dyn Mechanism>> {
        let claimed = offer.service.clone().zip(offer.host.clone());
        Ok(Box::new(Client { terms, ticket: self.clone(), server: server.clone(), claimed, context: None }))
    }

    fn needs_introduction(&self) -> bool {
        !matches!(&self.server_principals[..], [only] if !only.contains('*'))
    }

    fn principal(&self) -> Result<Option<String>> {
        let Ok(ticket) = acquire(None, CredUsage::Initiate) else { return Ok(None) };
        if let Ok(principal) = text_of(ticket.name()) {
            return Ok(Some(principal));
        }
        // The library says why there is no ticket only to those who try to use it.
        match initiate(self.server_principals.first().map_or("host", String::as_str)) {
            Err(error) if error.kind() == ErrorKind::Connect => Err(error),
            _ => Ok(text_of(ticket.name()).ok()),
        }
    }
}

struct Client {
    terms: Terms,
    ticket: Ticket,
    server: ServerName,
    /// The service and host that the server says it is.
    claimed: Option<(String, String)>,
    context: Option<FreedLater<ClientCtx>>,
}

impl Mechanism for Client {
    fn step(&mut self, token: &[u8]) -> Result<Step> {
        let Some(mut context) = self.context.take() else { return self.request() };
        if !context.is_complete() {
            let reply = context.step(Some(token), None).map_err(failed("the server's proof is wrong"))?;
            self.context = Some(context);
            return Ok(Step::Continue(reply.map_or_else(Vec::new, |reply| reply.to_vec())));
        }
        if !flags(&*context)?.contains(CtxFlags::GSS_C_MUTUAL_FLAG) {
            return Err(unauthorized("the server did not prove who it is"));
        }
        let offer = context.unwrap(token).map_err(failed("the server's offer of protection is damaged"))?;
        let (offered, peer_buffer, _) = read_levels(&offer)?;
        let protection = self.terms.choose(&offered)?;
        let choice = write_levels(&mut *context, &[protection])?;
        Ok(Step::Done(Some(choice), establish(context, protection, peer_buffer)?))
    }
}

impl Client {
    fn request(&mut self) -> Result<Step> {
        let patterns = &self.ticket.server_principals;
        let expected = patterns.iter().flat_map(|pattern| principals(pattern, &self.server));
        let (context, request) = match &self.claimed {
            Some((service, host)) => {
                let check = |expected: String| self.check_claim(&expected, service, host);
                // The usual case needs no look-up.
                let as_dialled = |pattern: &String| host::fill(pattern, || Some(host::plain(&self.server.host)));
                let target = patterns.iter().filter_map(as_dialled).find_map(|expected| check(expected).ok());
                initiate(&target.map_or_else(|| first_success(expected.map(check)), Ok)?)?
            }
            None if patterns.iter().any(|pattern| pattern.contains('*')) => {
                return Err(unauthorized(format_args!(
                    "this dialect needs a whole principal, not the pattern {}",
                    patterns.join(" or ")
                )));
            }
            None => first_success(expected.map(|target| initiate(&target)))?,
        };
        self.context = Some(context);
        Ok(Step::Continue(request))
    }

    /// The principal to ask a ticket for. The server's own word counts only as far as `expected` allows.
    fn check_claim(&self, expected: &str, service: &str, host: &str) -> Result<String> {
        let (name, realm) = expected.split_once('@').map_or((expected, None), |(name, realm)| (name, Some(realm)));
        let claimed = if host.is_empty() { service.to_owned() } else { format!("{service}/{host}") };
        if !claimed.contains(['@', '\\']) && matches(name, &claimed) {
            let target = match realm {
                Some(realm) if !realm.contains('*') => format!("{claimed}@{realm}"),
                None if !name.contains('*') => claimed.clone(),
                _ => format!("{claimed}@{}", realm_of(host)?),
            };
            if realm.is_none() || matches(expected, &target) {
                return Ok(target);
            }
        }
        let way = match &self.ticket.pattern_key {
            Some(key) => format!("set {key}"),
            None => "give `Credentials::kerberos` a pattern with *".to_owned(),
        };
        Err(unauthorized(format_args!(
            "the server says that it is {claimed}, but the client expects {expected}; \
             to allow the principal of a Router or a load balancer, {way}"
        )))
    }
}

/// A context for the principal `target`, and its first token.
fn initiate(target: &str) -> Result<(FreedLater<ClientCtx>, Vec<u8>)> {
    // Acquired anew each time, which is what notices a new `kinit` and logs in again from a client keytab.
    let ticket = acquire(None, CredUsage::Initiate).map_err(failed("no Kerberos ticket (run kinit)"))?;
    let flags = CtxFlags::GSS_C_MUTUAL_FLAG
        | CtxFlags::GSS_C_REPLAY_FLAG
        | CtxFlags::GSS_C_SEQUENCE_FLAG
        | CtxFlags::GSS_C_INTEG_FLAG
        | CtxFlags::GSS_C_CONF_FLAG;
    let mut context = FreedLater::new(ClientCtx::new(Some(ticket), principal(target)?, flags, Some(GSS_MECH_KRB5)));
    let request = context.step(None, None).map_err(failed(format!("no Kerberos ticket for {target}")))?;
    Ok((context, request.map_or_else(Vec::new, |request| request.to_vec())))
}

/// A server's own principal, whose key is in the keytab.
pub(super) struct Keytab {
    principal: String,
}

impl Keytab {
    pub(super) fn open(pattern: &str) -> Result<Self> {
        let open = |principal| {
            let keytab = Self { principal };
            keytab.key().map(|_| keytab).map_err(|error| error.with_kind(ErrorKind::Config))
        };
        let host = dns_lookup::get_hostname().map_err(|error| Error::of(ErrorKind::Config, error))?;
        first_success(principals(pattern, &ServerName { host, ..ServerName::default() }).map(open))
    }

    fn key(&self) -> Result<Cred> {
        let missing = format!("no key for {} in the keytab (set KRB5_KTNAME)", self.principal);
        acquire(Some(&principal(&self.principal)?), CredUsage::Accept).map_err(failed(missing))
    }
}

impl Acceptor for Keytab {
    fn offer(&self) -> Offer {
        Offer::of_principal(&self.principal)
    }

    fn start(&self, terms: Terms, _: Option<&mut Option<Bytes>>) -> Result<Box<dyn Mechanism>> {
        let keytab = Self { principal: self.principal.clone() };
        Ok(Box::new(Server { terms, keytab, context: None, has_offered: false }))
    }
}

struct Server {
    terms: Terms,
    keytab: Keytab,
    context: Option<FreedLater<ServerCtx>>,
    has_offered: bool,
}

impl Mechanism for Server {
    fn step(&mut self, token: &[u8]) -> Result<Step> {
        let mut context = match self.context.take() {
            Some(context) => context,
            None => {
                // The keytab's path is no business of a stranger's.
                let key = self.keytab.key().map_err(|_| unauthorized("the server has lost its key"))?;
                FreedLater::new(ServerCtx::new(Some(key)))
            }
        };
        if self.has_offered {
            let choice = context.unwrap(token).map_err(failed("the client's choice of protection is damaged"))?;
            let (chosen, peer_buffer, acts_as) = read_levels(&choice)?;
            let established = establish(context, self.terms.confirm(&chosen)?, peer_buffer)?;
            if !acts_as.is_empty() && established.user.as_ref().is_none_or(|user| user.name().as_bytes() != acts_as) {
                return Err(unauthorized("the authorization id is not the client's principal"));
            }
            return Ok(Step::Done(None, established));
        }
        if context.is_complete() && !token.is_empty() {
            return Err(Error::dialect("the client's answer to the server's proof is not empty"));
        }
        // There is no reply for a client that asks for no proof, nor to the empty token that follows a proof.
        let reply = match context.step(token, None).map_err(failed("the Kerberos ticket is refused"))? {
            Some(reply) => reply.to_vec(),
            None => {
                self.has_offered = true;
                write_levels(&mut *context, &self.terms.levels)?
            }
        };
        self.context = Some(context);
        Ok(Step::Continue(reply))
    }
}

struct GssLayer<C: Send + 'static> {
    context: FreedLater<C>,
    encrypts: bool,
    detects_replay: bool,
}

impl<C: SecurityContext + Send> Layer for GssLayer<C> {
    fn wrap(&mut self, plain: &[u8]) -> Result<Bytes> {
        let wrapped = self.context.wrap(self.encrypts, plain).map_err(failed("cannot wrap a message"))?;
        Ok(Bytes::copy_from_slice(&wrapped))
    }

    fn unwrap(&mut self, wrapped: &[u8]) -> Result<Bytes> {
        if !self.detects_replay {
            return Err(unauthorized("the peer's Kerberos context does not number its messages"));
        }
        let plain = self.context.unwrap(wrapped).map_err(failed("its signature or sequence number is wrong"))?;
        if self.encrypts && !is_encrypted(wrapped) {
            return Err(unauthorized("it is not encrypted"));
        }
        Ok(Bytes::copy_from_slice(&plain))
    }
}

/// The binding does not say whether a token was encrypted, but the token's signed header does.
fn is_encrypted(token: &[u8]) -> bool {
    // RC4 and DES keys make tokens of the older form, which follow a DER length and the mechanism's OID.
    let header = match token {
        [0x60, length, rest @ ..] => match rest.get(usize::from(length.saturating_sub(0x80))..) {
            Some([0x06, oid_length, rest @ ..]) => rest.get(usize::from(*oid_length)..),
            _ => None,
        },
        _ => Some(token),
    };
    match header {
        Some([5, 4, flags, ..]) => flags & 2 != 0,
        Some([2, 1, _, _, sealing, ..]) => *sealing != 0xff,
        _ => false,
    }
}

fn establish<C>(context: FreedLater<C>, protection: Protection, peer_buffer: usize) -> Result<Established>
where
    C: SecurityContext + Send + 'static,
{
    let detects_replay = flags(&*context)?.contains(CtxFlags::GSS_C_SEQUENCE_FLAG);
    let user = User::new(text_of(context.source_name())?);
    let layer = Box::new(GssLayer { context, encrypts: protection == Protection::Privacy, detects_replay });
    Ok(Established { user: Some(user), protection, layer, peer_buffer })
}

/// A ticket that has only just expired passes for clock skew with the KDC and the server, and first fails here.
fn flags(context: &impl SecurityContext) -> Result<CtxFlags> {
    context.flags().map_err(failed("the Kerberos ticket is no longer valid (run kinit)"))
}

fn bit(level: Protection) -> u8 {
    1 << level as u8
}

/// An offer or a choice: a mask of levels and a 24-bit buffer size, signed.
fn write_levels(context: &mut impl SecurityContext, levels: &[Protection]) -> Result<Vec<u8>> {
    let mask = levels.iter().fold(0, |mask, level| mask | bit(*level));
    let [_, a, b, c] = if mask == bit(Protection::Authentication) { 0 } else { BUFFER as u32 }.to_be_bytes();
    Ok(context.wrap(false, &[mask, a, b, c]).map_err(failed("cannot sign a message"))?.to_vec())
}

/// The levels, the buffer size, and the authorization id that may follow a choice.
fn read_levels(message: &[u8]) -> Result<(Vec<Protection>, usize, &[u8])> {
    let [mask, a, b, c, rest @ ..] = message else {
        return Err(Error::dialect("GSSAPI's list of protection levels is cut off"));
    };
    let levels = Protection::ALL.into_iter().filter(|level| mask & bit(*level) != 0).collect();
    Ok((levels, u32::from_be_bytes([0, *a, *b, *c]) as usize, rest))
}

/// The realm that `krb5.conf` calls the default.
pub(super) fn default_realm() -> Option<String> {
    Some(canonical("user", GSS_NT_KRB5_PRINCIPAL).ok()?.rsplit_once('@')?.1.to_owned())
}

fn realm_of(host: &str) -> Result<String> {
    let mapped = host_and_realm(host)?.1;
    let realm = Some(mapped).filter(|realm| !realm.is_empty()).or_else(default_realm);
    realm.ok_or_else(|| unauthorized(format_args!("krb5.conf has no realm for {host}")))
}

/// `pattern`, with each name of `server` in place of `_HOST`: Hadoop's, the one that was given, and Kerberos's own.
///
/// A name is looked up only when it is needed. There is at least one principal.
fn principals<'a>(pattern: &'a str, server: &'a ServerName) -> impl Iterator<Item = String> + 'a {
    let names: [fn(&ServerName) -> Option<String>; 3] = [
        |server| host::canonical_name(&server.host, server.address.map(|address| address.ip())),
        |server| Some(host::plain(&server.host)),
        |server| Some(host_and_realm(&server.host).ok()?.0),
    ];
    let mut seen = HashSet::new();
    let all = names.into_iter().filter_map(move |name| host::fill(pattern, || name(server)));
    all.filter(move |principal| seen.insert(principal.clone()))
}

/// Stops at the first outcome that is not a final refusal. If there is none, the first refusal says the most.
fn first_success<T>(mut outcomes: impl Iterator<Item = Result<T>>) -> Result<T> {
    let is_refusal = |outcome: &Result<T>| outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Connect);
    let first = outcomes.next().expect("`principals` gives at least one");
    if is_refusal(&first) { outcomes.find(|outcome| !is_refusal(outcome)).unwrap_or(first) } else { first }
}

/// The name that Kerberos knows a host by, and its realm if `krb5.conf` maps it to one. That file also decides
/// whether DNS is asked.
fn host_and_realm(host: &str) -> Result<(String, String)> {
    let name = canonical(&format!("host@{host}"), GSS_NT_HOSTBASED_SERVICE)?;
    let rest = name.strip_prefix("host/").unwrap_or(&name);
    let (host, realm) = rest.rsplit_once('@').unwrap_or((rest, ""));
    Ok((host.to_owned(), realm.to_owned()))
}

fn canonical(name: &str, kind: Oid<'_>) -> Result<String> {
    text_of(Name::new(name.as_bytes(), Some(kind)).and_then(|name| name.canonicalize(Some(GSS_MECH_KRB5))))
}

fn text_of(name: Result<Name, libgssapi::error::Error>) -> Result<String> {
    let text = name.and_then(|name| name.display_name()).map_err(failed("cannot read a Kerberos name"))?;
    String::from_utf8(text.to_vec()).map_err(|_| unauthorized("a Kerberos name is not UTF-8"))
}

fn principal(name: &str) -> Result<Name> {
    Name::new(name.as_bytes(), Some(GSS_NT_KRB5_PRINCIPAL)).map_err(failed(format!("{name} is no principal")))
}

fn acquire(name: Option<&Name>, usage: CredUsage) -> Result<Cred, libgssapi::error::Error> {
    Cred::acquire(name, None, usage, Some(&OidSet::singleton(GSS_MECH_KRB5)?))
}

fn matches(pattern: &str, name: &str) -> bool {
    let parts: Vec<_> = pattern.split('*').map(fancy_regex::escape).collect();
    Regex::new(&format!("^{}$", parts.join(".*"))).is_ok_and(|regex| regex.is_match(name).unwrap_or(false))
}

/// The library keeps an error's details for the thread that got it, so they are put into words at once.
fn failed(what: impl std::fmt::Display) -> impl FnOnce(libgssapi::error::Error) -> Error {
    move |error| {
        let is_transient = KDC_IS_AWAY.contains(&error.minor.cast_signed());
        let kind = if is_transient { ErrorKind::Connect } else { ErrorKind::Unauthorized };
        Error::of(kind, format_args!("{what}: {error}"))
    }
}
