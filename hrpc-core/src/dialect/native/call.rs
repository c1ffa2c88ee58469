//! What stands before the arguments in the payload of a Call:
//!
//! ```text
//! varint method code | varint milliseconds left | varint length of the options | options
//! ```

use std::sync::Arc;
use std::time::Duration;

use crate::dialect::{CallIds, Extras, OutgoingCall};
use crate::fields::{Fields, PutFields, read_delimited, read_varint};
use crate::table::{Repeat, Streams};
use crate::{Error, ErrorKind, Result};

/// The code of a method that is named in the options.
pub(super) const BY_NAME: u64 = 0;

const MOST_OPTION_BYTES: usize = 16 << 10;
const MOST_METADATA: usize = 64;

#[derive(Default)]
pub(super) struct Head<'a> {
    pub code: u64,
    pub timeout: Option<Duration>,
    pub name: &'a str,
    pub ids: Option<CallIds>,
    pub extras: Option<Arc<Extras>>,
    /// See [`stream_flags`].
    pub streams: u64,
}

/// 1 if a call has an argument stream, and 2 more if its caller expects a result stream.
#[inline]
pub(super) fn stream_flags(streams: Streams) -> u64 {
    u64::from(streams.parameter.is_some()) | u64::from(streams.result) << 1
}

#[inline]
pub(super) fn write_head(head: &mut Vec<u8>, code: u64, call: &OutgoingCall<'_>) -> Result<()> {
    head.put_varint(code);
    head.put_varint(call.timeout.map_or(0, milliseconds));
    if code != BY_NAME
        && call.extras.is_none()
        && call.method.repeat != Repeat::AtMostOnce
        && !call.method.streams.any()
    {
        head.push(0);
        return Ok(());
    }
    write_options(head, code, call)
}

#[inline(never)]
fn write_options(head: &mut Vec<u8>, code: u64, call: &OutgoingCall<'_>) -> Result<()> {
    let mut options = Vec::new();
    if code == BY_NAME {
        options.put_bytes_field(1, &*call.method.name);
    }
    if let Some(extras) = call.extras {
        for (key, value) in &extras.metadata {
            let mut pair = Vec::new();
            pair.put_bytes_field(1, key);
            pair.put_bytes_field(2, value);
            options.put_bytes_field(2, pair);
        }
        if let Some(caller_context) = &extras.caller_context {
            options.put_bytes_field(3, caller_context);
        }
    }
    if call.method.repeat == Repeat::AtMostOnce {
        options.put_number_field(4, call.ids.call);
        options.put_number_field(5, call.ids.retry.into());
        if let Some(age) = call.ids.age {
            options.put_number_field(6, milliseconds(age));
        }
        options.put_bytes_field(7, call.ids.client);
    }
    if call.method.streams.any() {
        options.put_number_field(8, stream_flags(call.method.streams));
    }
    check_options(options.len(), call.extras.map_or(0, |extras| extras.metadata.len()))?;
    head.put_delimited(&options);
    Ok(())
}

/// Takes the head off the front of `payload`.
#[inline(always)]
pub(super) fn read_head<'a>(payload: &mut &'a [u8]) -> Result<Head<'a>> {
    let code = read_varint(payload)?;
    let timeout = Some(read_varint(payload)?).filter(|&left| left > 0).map(Duration::from_millis);
    let mut head = Head { code, timeout, ..Head::default() };
    let options = read_delimited(payload)?;
    if !options.is_empty() {
        read_options(&mut head, options)?;
    }
    Ok(head)
}

fn read_options<'a>(head: &mut Head<'a>, options: &'a [u8]) -> Result<()> {
    check_options(options.len(), 0)?;
    let (mut call, mut retry, mut age, mut client) = (None, 0, None, None);
    let mut fields = Fields(options);
    while let Some((number, field)) = fields.next_field()? {
        match number {
            1 => head.name = field.text()?,
            2 => {
                let metadata = &mut Arc::make_mut(head.extras.get_or_insert_default()).metadata;
                check_options(0, metadata.len() + 1)?;
                metadata.push(read_pair(field.fields()?)?);
            }
            3 => Arc::make_mut(head.extras.get_or_insert_default()).caller_context = Some(field.text()?.to_owned()),
            4 => call = Some(field.number()?),
            5 => retry = u32::try_from(field.number()?).unwrap_or(u32::MAX),
            6 => age = Some(Duration::from_millis(field.number()?)),
            7 => client = Some(field.bytes()?.try_into().map_err(|_| Error::dialect("a client id is not 16 bytes"))?),
            8 => head.streams = field.number()?,
            _ => {}
        }
    }
    head.ids = client.zip(call).map(|(client, call)| CallIds { client, call, retry, age });
    Ok(())
}

fn read_pair(mut fields: Fields<'_>) -> Result<(String, String)> {
    let (mut key, mut value) = ("", "");
    while let Some((number, field)) = fields.next_field()? {
        match number {
            1 => key = field.text()?,
            2 => value = field.text()?,
            _ => {}
        }
    }
    Ok((key.to_owned(), value.to_owned()))
}

#[inline]
fn check_options(bytes: usize, metadata: usize) -> Result<()> {
    if bytes <= MOST_OPTION_BYTES && metadata <= MOST_METADATA {
        return Ok(());
    }
    let message =
        format_args!("a call's metadata is over the limit of {MOST_METADATA} entries and {MOST_OPTION_BYTES} bytes");
    Err(Error::of(ErrorKind::Limit, message))
}

/// Rounds up, and is never zero, which means "no deadline".
#[inline]
fn milliseconds(duration: Duration) -> u64 {
    let part = u64::from(duration.subsec_nanos().div_ceil(1_000_000));
    duration.as_secs().saturating_mul(1000).saturating_add(part).max(1)
}
