//! Tokens on the wire: DIGEST-MD5 (RFC 2831), with a token's identifier as the user name.

mod directives;
mod layer;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use bytes::Bytes;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use self::directives::{Directives, quoted};
use self::layer::{CLIENT, DigestLayer, SERVER};
use super::mechanism::{Acceptor, BUFFER, Established, Initiator, Mechanism, ServerName, Step, Terms};
use super::message::Offer;
use super::token::{SecretManager, SharedToken, Token, Tokens, invalid_token};
use super::{AuthMethod, Protection, unauthorized};
use crate::user::User;
use crate::{Error, Result, class};

const REALM: &str = "default";
/// The strongest that the RFC defines, and the one that it requires. The JDK prefers it too.
const CIPHER: &str = "3des";
const FIRST_USE: &str = "00000001";
const LONGEST_CHALLENGE: usize = 2048;
const LONGEST_RESPONSE: usize = 4096;

/// Which token a client presents.
#[derive(Debug)]
pub(super) enum TokenChoice {
    Always(SharedToken),
    ByAddress(String, Tokens),
}

impl Initiator for TokenChoice {
    fn method(&self) -> AuthMethod {
        AuthMethod::Token
    }

    fn start(&self, terms: Terms, server: &ServerName, _: &Offer) -> Result<Box<dyn Mechanism>> {
        let token = match self {
            Self::Always(token) => token.get(),
            Self::ByAddress(kind, tokens) => {
                let by_name =
                    server.address.map(|address| format!("{}:{}", server.host.to_lowercase(), address.port()));
                let mut services: Vec<_> = server.address.iter().map(ToString::to_string).chain(by_name).collect();
                services.splice(..0, server.introduction.cluster_id.clone());
                services.dedup();
                let missing = || unauthorized(format_args!("no {kind} token is for {}", super::listed(&services)));
                services.iter().find_map(|service| tokens.find(kind, service)).ok_or_else(missing)?.clone()
            }
        };
        Ok(Box::new(Client { terms, token, cnonce: nonce()?, sent: None }))
    }

    fn needs_introduction(&self) -> bool {
        matches!(self, Self::ByAddress(..))
    }
}

/// A server's check of tokens.
pub(super) struct TokenCheck(pub(super) Arc<dyn SecretManager>);

impl Acceptor for TokenCheck {
    fn offer(&self) -> Offer {
        Offer { service: Some(String::new()), host: Some(REALM.into()), ..Offer::of(AuthMethod::Token) }
    }

    fn start(&self, terms: Terms, challenge: Option<&mut Option<Bytes>>) -> Result<Box<dyn Mechanism>> {
        let mut server = Server { terms, manager: self.0.clone(), nonce: nonce()?, challenged: false };
        if let Some(challenge) = challenge {
            *challenge = Some(server.challenge().into());
        }
        Ok(Box::new(server))
    }
}

struct Client {
    terms: Terms,
    token: Token,
    cnonce: String,
    /// What the response was made from, and the server's buffer size.
    sent: Option<(Session, usize)>,
}

impl Mechanism for Client {
    fn step(&mut self, token: &[u8]) -> Result<Step> {
        let directives = Directives::parse(token, LONGEST_CHALLENGE)?;
        match self.sent.take() {
            None if token.is_empty() => Ok(Step::Continue(Vec::new())),
            None => self.respond(&directives).map(Step::Continue),
            Some((session, peer_buffer)) if session.proves(directives.required("rspauth")?, "") => {
                Ok(Step::Done(None, session.establish(CLIENT, self.token.owner(), peer_buffer)))
            }
            Some(_) => Err(unauthorized("the server's proof is wrong: it does not know the token's password")),
        }
    }
}

impl Client {
    fn respond(&mut self, challenge: &Directives) -> Result<Vec<u8>> {
        challenge.expect("algorithm", "md5-sess")?;
        let protection = self.terms.choose(&levels(challenge)?)?;
        let mut cipher = String::new();
        if protection == Protection::Privacy {
            let offered = challenge.required("cipher")?;
            if !offered.split(',').any(|name| name.trim() == CIPHER) {
                return Err(unauthorized(format_args!("the server's ciphers are {offered}, and ours is {CIPHER}")));
            }
            cipher = format!(",cipher=\"{CIPHER}\"");
        }
        let (username, cnonce, uri) = (BASE64.encode(self.token.identifier()), &self.cnonce, self.terms.digest_uri);
        let (realm, nonce) = (challenge.all("realm").next().unwrap_or(""), challenge.required("nonce")?);
        let session = Session::new([&username, realm, nonce, cnonce], None, self.token.password(), uri, protection);
        let charset = if challenge.optional("charset")?.is_some() { "charset=utf-8," } else { "" };
        let realm = if realm.is_empty() { String::new() } else { format!("realm={},", quoted(realm)) };
        let (nonce, proof, qop) = (quoted(nonce), session.proof(AUTHENTICATE), qop(protection));
        self.sent = Some((session, buffer_size(challenge)?));
        Ok(format!(
            "{charset}username=\"{username}\",{realm}nonce={nonce},nc={FIRST_USE},cnonce=\"{cnonce}\",\
             digest-uri=\"{uri}\",maxbuf={BUFFER},response={proof},qop={qop}{cipher}"
        )
        .into())
    }
}

struct Server {
    terms: Terms,
    manager: Arc<dyn SecretManager>,
    nonce: String,
    challenged: bool,
}

impl Mechanism for Server {
    fn step(&mut self, token: &[u8]) -> Result<Step> {
        // A response before any challenge is an attempt to resume, which the RFC has us answer with a challenge.
        if !self.challenged || token.is_empty() {
            return Ok(Step::Continue(self.challenge()));
        }
        let response = Directives::parse(token, LONGEST_RESPONSE)?;
        response.expect("realm", REALM)?;
        response.expect("nonce", &self.nonce)?;
        // The RFC requires it, but the JDK does not.
        if response.optional("nc")?.is_some() {
            response.expect("nc", FIRST_USE)?;
        }
        // The proof covers the client's own spelling.
        let uri = response.required("digest-uri")?;
        if !uri.eq_ignore_ascii_case(self.terms.digest_uri) {
            response.expect("digest-uri", self.terms.digest_uri)?;
        }
        let (username, acts_as) = (response.required("username")?, response.optional("authzid")?);
        if acts_as.is_some_and(|name| name != username) {
            return Err(unauthorized("the authorization id is not the token's identifier"));
        }
        let protection = self.terms.confirm(&levels(&response)?)?;
        if protection == Protection::Privacy {
            response.expect("cipher", CIPHER)?;
        }
        let identifier = BASE64.decode(username).map_err(|_| invalid_token("the token's identifier is not Base64"))?;
        let password = self.manager.password(&identifier).map_err(as_refusal)?;
        let names = [username, REALM, &self.nonce, response.required("cnonce")?];
        let session = Session::new(names, acts_as, &password, uri, protection);
        if !session.proves(response.required("response")?, AUTHENTICATE) {
            return Err(unauthorized("the token's password is wrong"));
        }
        let user = self.manager.user(&identifier).map_err(as_refusal)?;
        let proof = format!("rspauth={}", session.proof(""));
        Ok(Step::Done(Some(proof.into()), session.establish(SERVER, Some(user), buffer_size(&response)?)))
    }
}

impl Server {
    fn challenge(&mut self) -> Vec<u8> {
        self.challenged = true;
        let Self { terms: Terms { levels, .. }, nonce, .. } = self;
        let qop = levels.iter().map(|level| qop(*level)).collect::<Vec<_>>().join(",");
        let cipher =
            if levels.contains(&Protection::Privacy) { format!("cipher=\"{CIPHER}\",") } else { String::new() };
        format!("realm=\"{REALM}\",nonce=\"{nonce}\",qop=\"{qop}\",charset=utf-8,{cipher}algorithm=md5-sess").into()
    }
}

/// What starts the RFC's A2 in the client's proof. In the server's, nothing does.
const AUTHENTICATE: &str = "AUTHENTICATE";

/// What both sides derive from the password and the two nonces.
struct Session {
    /// The RFC's H(A1).
    key: [u8; 16],
    nonces: String,
    uri: String,
    protection: Protection,
}

impl Session {
    fn new(names: [&str; 4], acts_as: Option<&str>, password: &[u8], uri: &str, level: Protection) -> Self {
        let [username, realm, nonce, cnonce] = names;
        let acts_as = acts_as.map(|name| format!(":{name}")).unwrap_or_default();
        let secret = Md5::digest(format!("{username}:{realm}:{}", BASE64.encode(password)));
        let key = Md5::new_with_prefix(secret).chain_update(format!(":{nonce}:{cnonce}{acts_as}")).finalize().into();
        Self { key, nonces: format!("{nonce}:{FIRST_USE}:{cnonce}"), uri: uri.into(), protection: level }
    }

    fn proof(&self, verb: &str) -> String {
        let body = if self.protection == Protection::Authentication { "" } else { ":00000000000000000000000000000000" };
        let request = hex::encode(Md5::digest(format!("{verb}:{}{body}", self.uri)));
        let (key, qop) = (hex::encode(self.key), qop(self.protection));
        hex::encode(Md5::digest(format!("{key}:{}:{qop}:{request}", self.nonces)))
    }

    fn proves(&self, proof: &str, verb: &str) -> bool {
        self.proof(verb).as_bytes().ct_eq(proof.as_bytes()).into()
    }

    fn establish(self, directions: [&str; 2], user: Option<User>, peer_buffer: usize) -> Established {
        let layer = Box::new(DigestLayer::new(&self.key, directions, self.protection == Protection::Privacy));
        Established { user, protection: self.protection, layer, peer_buffer }
    }
}

fn qop(level: Protection) -> &'static str {
    match level {
        Protection::Authentication => "auth",
        Protection::Integrity => "auth-int",
        Protection::Privacy => "auth-conf",
    }
}

impl Protection {
    /// The level that one word of DIGEST-MD5's `qop` names.
    #[doc(hidden)]
    pub fn from_qop(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| qop(*level) == word.trim())
    }
}

fn levels(directives: &Directives) -> Result<Vec<Protection>> {
    let names = directives.optional("qop")?.unwrap_or("auth");
    Ok(Protection::ALL.into_iter().filter(|level| names.split(',').any(|name| name.trim() == qop(*level))).collect())
}

fn buffer_size(directives: &Directives) -> Result<usize> {
    let size = directives.optional("maxbuf")?.map_or(Ok(BUFFER), str::parse);
    size.map_err(|_| Error::dialect("DIGEST-MD5's maxbuf is not a number"))
}

fn nonce() -> Result<String> {
    Ok(BASE64.encode(super::token::random::<30>()?))
}

/// A manager's plain error means that the token is no good. One with a class, such as "standby", keeps it.
fn as_refusal(error: Error) -> Error {
    let error = error.thrown();
    if error.class() == class::IO { invalid_token(error.message()) } else { error }
}

#[cfg(test)]
mod tests;
