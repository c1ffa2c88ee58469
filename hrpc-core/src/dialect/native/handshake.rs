//! The payloads of Hello and Welcome.

use super::channel::Features;
use crate::dialect::Window;
use crate::fields::{Field, Fields, PutFields};
use crate::user::User;
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Hello<'a> {
    pub protocol: &'a str,
    pub version: i64,
    pub engine: &'a str,
    pub frame_limit: usize,
    pub user: Option<User>,
    /// Take the newest version if this one is not served.
    pub any_version: bool,
    pub watches_serving: bool,
    pub features: Features,
}

pub(super) struct Welcome<'a> {
    pub version: i64,
    pub frame_limit: usize,
    pub window: Window,
    pub server_id: u64,
    /// The first has code 1.
    pub methods: Vec<&'a str>,
    /// Whether the server is serving, if it will also tell of changes.
    pub serving: Option<bool>,
    pub features: Features,
}

/// More than any protocol has, and few enough that a server cannot exhaust a client with them.
const MOST_METHODS: usize = 65_535;

impl<'a> Hello<'a> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        payload.put_bytes_field(1, self.protocol);
        payload.put_number_field(2, self.version.cast_unsigned());
        payload.put_bytes_field(3, self.engine);
        payload.put_number_field(4, self.frame_limit as u64);
        if let Some(user) = &self.user {
            payload.put_bytes_field(5, user.name());
            if let Some(real_name) = user.real_name() {
                payload.put_bytes_field(6, real_name);
            }
        }
        if self.any_version {
            payload.put_number_field(7, 1);
        }
        put_features(&mut payload, self.features);
        if self.watches_serving {
            payload.put_number_field(10, 1);
        }
        payload
    }

    pub(super) fn decode(payload: &'a [u8]) -> Result<Self> {
        let (mut hello, mut real_name) = (Self::default(), None);
        let mut fields = Fields(payload);
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => hello.protocol = field.text()?,
                2 => hello.version = field.number()?.cast_signed(),
                3 => hello.engine = field.text()?,
                4 => hello.frame_limit = size(field)?,
                5 => hello.user = Some(User::new(field.text()?)),
                6 => real_name = Some(field.text()?),
                7 => hello.any_version = field.number()? != 0,
                8 => hello.features.streams = field.number()? != 0,
                9 => hello.features.pieces = field.number()? != 0,
                10 => hello.watches_serving = field.number()? != 0,
                _ => {}
            }
        }
        if let Some(real_name) = real_name {
            hello.user = hello.user.map(|user| user.via(real_name));
        }
        Ok(hello)
    }
}

impl<'a> Welcome<'a> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        payload.put_number_field(1, self.version.cast_unsigned());
        payload.put_number_field(2, self.frame_limit as u64);
        payload.put_number_field(3, self.window.calls as u64);
        payload.put_number_field(4, self.window.bytes as u64);
        payload.put_number_field(5, self.server_id);
        for name in &self.methods {
            payload.put_bytes_field(6, name);
        }
        put_features(&mut payload, self.features);
        if let Some(is_serving) = self.serving {
            payload.put_number_field(10, if is_serving { 1 } else { 2 });
        }
        payload
    }

    pub(super) fn decode(payload: &'a [u8]) -> Result<Self> {
        let mut welcome = Self {
            version: 0,
            frame_limit: 0,
            window: Window::UNLIMITED,
            server_id: 0,
            methods: Vec::new(),
            serving: None,
            features: Features::default(),
        };
        let mut fields = Fields(payload);
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => welcome.version = field.number()?.cast_signed(),
                2 => welcome.frame_limit = size(field)?,
                3 => welcome.window.calls = size(field)?,
                4 => welcome.window.bytes = size(field)?,
                5 => welcome.server_id = field.number()?,
                6 if welcome.methods.len() == MOST_METHODS => {
                    return Err(Error::dialect(format_args!("a method table is over the limit of {MOST_METHODS}")));
                }
                6 => welcome.methods.push(field.text()?),
                8 => welcome.features.streams = field.number()? != 0,
                9 => welcome.features.pieces = field.number()? != 0,
                10 => welcome.serving = Some(field.number()?).filter(|&state| state != 0).map(|state| state == 1),
                _ => {}
            }
        }
        Ok(welcome)
    }
}

/// Hello and Welcome give a feature the same number.
fn put_features(payload: &mut Vec<u8>, Features { streams, pieces }: Features) {
    for (number, is_on) in [(8, streams), (9, pieces)] {
        if is_on {
            payload.put_number_field(number, 1);
        }
    }
}

fn size(field: Field<'_>) -> Result<usize> {
    Ok(usize::try_from(field.number()?).unwrap_or(usize::MAX))
}
