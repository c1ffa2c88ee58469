//! HBase's exceptions, in both directions. There are no error codes: each side goes by the class.

use std::borrow::Cow;

use bytes::BytesMut;

use super::header::ResponseHeader;
use crate::dialect::frame;
use crate::dialect::java::exception::{from_text, to_text};
use crate::fields::{Fields, PutFields};
use crate::payload::Payload;
use crate::wire::Output;
use crate::{Error, ErrorKind, Result, class};

const PACKAGE: &str = "org.apache.hadoop.hbase.";

pub(super) const BAD_AUTH: &str = "org.apache.hadoop.hbase.ipc.BadAuthException";
pub(super) const FATAL: &str = "org.apache.hadoop.hbase.ipc.FatalConnectionException";
pub(super) const SECURITY_OFF: &str = "org.apache.hadoop.hbase.ipc.SecurityNotEnabledException";
pub(super) const UNSUPPORTED_CODEC: &str = "org.apache.hadoop.hbase.ipc.UnsupportedCellCodecException";
pub(super) const UNSUPPORTED_COMPRESSOR: &str = "org.apache.hadoop.hbase.ipc.UnsupportedCompressionCodecException";
pub(super) const WRONG_VERSION: &str = "org.apache.hadoop.hbase.ipc.WrongVersionException";
pub(in crate::dialect) const ACCESS_DENIED: &str = "org.apache.hadoop.hbase.security.AccessDeniedException";
const DO_NOT_RETRY: &str = "org.apache.hadoop.hbase.DoNotRetryIOException";
const NOT_RUNNING_YET: &str = "org.apache.hadoop.hbase.ipc.ServerNotRunningYetException";
const QUEUE_FULL: &str = "org.apache.hadoop.hbase.CallQueueTooBigException";
const REGION_MOVED: &str = "org.apache.hadoop.hbase.exceptions.RegionMovedException";
const TOO_BIG: &str = "org.apache.hadoop.hbase.exceptions.RequestTooBigException";
const UNKNOWN_PROTOCOL: &str = "org.apache.hadoop.hbase.exceptions.UnknownProtocolException";

/// The exceptions that a server throws before the call has had any effect. Those of kind `Remote` say that the region
/// is elsewhere.
const NOT_RUN: &[(ErrorKind, &str)] = &[
    (ErrorKind::Busy, QUEUE_FULL),
    (ErrorKind::Busy, "org.apache.hadoop.hbase.CallDroppedException"),
    (ErrorKind::Busy, "org.apache.hadoop.hbase.PleaseHoldException"),
    (ErrorKind::Busy, "org.apache.hadoop.hbase.RegionTooBusyException"),
    (ErrorKind::Busy, "org.apache.hadoop.hbase.quotas.RpcThrottlingException"),
    // A backup master answers so, as does any server while it starts.
    (ErrorKind::Standby, NOT_RUNNING_YET),
    (ErrorKind::Limit, TOO_BIG),
    (ErrorKind::UnknownProtocol, UNKNOWN_PROTOCOL),
    (ErrorKind::Remote, REGION_MOVED),
    (ErrorKind::Remote, "org.apache.hadoop.hbase.NotServingRegionException"),
    (ErrorKind::Remote, "org.apache.hadoop.hbase.exceptions.RegionOpeningException"),
];

/// `DoNotRetryIOException` and the subclasses that a server of 2.6.4 throws, after [`PACKAGE`].
const FINAL: &str = "\
    ConcurrentTableModificationException DoNotRetryIOException InvalidFamilyOperationException \
    NamespaceExistException NamespaceNotFoundException NotAllMetaRegionsOnlineException \
    ReplicationPeerNotFoundException TableExistsException TableNotDisabledException TableNotEnabledException \
    TableNotFoundException UnknownRegionException UnknownScannerException client.DoNotRetryRegionException \
    client.RowTooBigException constraint.ConstraintException coprocessor.CoprocessorException \
    exceptions.FailedSanityCheckException exceptions.MasterStoppedException exceptions.MergeRegionException \
    exceptions.OutOfOrderScannerNextException exceptions.RequestTooBigException exceptions.ScannerResetException \
    exceptions.UnknownProtocolException io.hfile.CorruptHFileException ipc.BadAuthException \
    ipc.FatalConnectionException ipc.UnsupportedCellCodecException ipc.UnsupportedCompressionCodecException \
    ipc.WrongVersionException quotas.QuotaExceededException quotas.SpaceLimitingException \
    regionserver.LeaseException regionserver.NoSuchColumnFamilyException regionserver.RowTooBigException \
    security.AccessDeniedException security.visibility.InvalidLabelException \
    security.visibility.LabelAlreadyExistsException snapshot.CorruptedSnapshotException \
    snapshot.HBaseSnapshotException snapshot.RestoreSnapshotException snapshot.SnapshotCreationException \
    snapshot.SnapshotDoesNotExistException snapshot.SnapshotExistsException snapshot.SnapshotTTLExpiredException \
    snapshot.UnknownSnapshotException";

/// Java's words for a call that it could not hand to a method, and for the cause if there is no such method.
const UNREADABLE: &str = "unable to read call parameter";
const NO_SUCH_METHOD: &str = "java.lang.UnsupportedOperationException: ";
/// Java's words for a preamble that it does not know. Its client looks for them.
const EXPECTED_HEADER: &str = "Expected HEADER=";

/// ```text
/// 1 class   2 text   3 host   4 port   5 do not retry   6 server overloaded
/// ```
#[derive(Default)]
pub(super) struct Exception<'a> {
    class: Cow<'a, str>,
    /// A stack trace if a method threw it, and a bare message if the RPC layer did.
    text: Cow<'a, str>,
    /// The new server of a region.
    moved_to: Option<(Cow<'a, str>, u16)>,
    do_not_retry: bool,
    is_overloaded: bool,
}

impl<'a> Exception<'a> {
    pub(super) fn read(mut fields: Fields<'a>) -> Result<Self> {
        let (mut exception, mut host, mut port) = (Self::default(), None, None);
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => exception.class = String::from_utf8_lossy(field.bytes()?),
                2 => exception.text = String::from_utf8_lossy(field.bytes()?),
                3 => host = Some(String::from_utf8_lossy(field.bytes()?)),
                4 => port = field.number()?.try_into().ok(),
                5 => exception.do_not_retry = field.number()? != 0,
                6 => exception.is_overloaded = field.number()? != 0,
                _ => {}
            }
        }
        Ok(Self { moved_to: host.zip(port), ..exception })
    }

    pub(super) fn write(&self, buffer: &mut BytesMut) {
        buffer.put_bytes_field(1, &*self.class);
        buffer.put_bytes_field(2, &*self.text);
        if let Some((host, port)) = &self.moved_to {
            buffer.put_bytes_field(3, &**host);
            buffer.put_number_field(4, (*port).into());
        }
        buffer.put_number_field(5, self.do_not_retry.into());
        if self.is_overloaded {
            buffer.put_number_field(6, 1);
        }
    }

    /// The error for the call that it names.
    pub(super) fn to_error(&self) -> Error {
        let class = if self.class.is_empty() { class::IO } else { &self.class };
        let error = from_text(class, &self.text).with_do_not_retry(self.do_not_retry);
        let is_bare = !self.text.starts_with(class);
        let kind = match NOT_RUN.iter().find(|row| row.1 == class) {
            Some((ErrorKind::Remote, _)) => {
                return error.elsewhere(self.moved_to.as_ref().and_then(|(host, port)| address(host, *port)));
            }
            Some((kind, _)) => *kind,
            None if self.is_overloaded => ErrorKind::Busy,
            None if class == ACCESS_DENIED => return error.with_kind(ErrorKind::Unauthorized),
            None if !is_bare || !self.text.contains(UNREADABLE) => return error,
            None if self.text.contains(NO_SUCH_METHOD) => ErrorKind::UnknownMethod,
            None => ErrorKind::InvalidData,
        };
        error.with_kind(kind).with_may_have_run(false)
    }

    /// The error for an exception that names no call.
    pub(super) fn to_refusal(&self) -> Error {
        let error = self.to_error();
        match &*self.class {
            BAD_AUTH => error.with_kind(ErrorKind::Unauthorized),
            _ if error.kind() == ErrorKind::Remote => error.with_kind(ErrorKind::Dialect),
            _ => error,
        }
    }

    /// What Java must be sent for `error`. It ignores `do_not_retry`, and repeats a call after any `IOException` that
    /// it can load and that is no `DoNotRetryIOException`.
    fn of(error: &'a Error) -> Self {
        let bare = |class: &'a str, text: Cow<'a, str>| (class, text);
        let (class, text) = match (error.kind(), error.may_have_run()) {
            _ if error.class().starts_with(PACKAGE) && error.may_have_run() => (error.class(), to_text(error)),
            _ if error.class().starts_with(PACKAGE) => (error.class(), forwarded_text(error)),
            (ErrorKind::Busy, false) => bare(QUEUE_FULL, error.message()),
            (ErrorKind::Standby, false) => bare(NOT_RUNNING_YET, error.message()),
            (ErrorKind::Unauthorized, _) => bare(ACCESS_DENIED, error.message()),
            (ErrorKind::Limit, false) => bare(TOO_BIG, error.message()),
            (ErrorKind::UnknownProtocol | ErrorKind::VersionMismatch, false) => bare(UNKNOWN_PROTOCOL, error.message()),
            (ErrorKind::UnknownMethod, false) => {
                bare(DO_NOT_RETRY, format!("{UNREADABLE}; {NO_SUCH_METHOD}{}", error.message()).into())
            }
            (ErrorKind::InvalidData, false) => bare(DO_NOT_RETRY, format!("{UNREADABLE}; {}", error.message()).into()),
            // The method has run, and its result cannot be sent. A repeat would only run it again.
            (ErrorKind::InvalidData | ErrorKind::Limit, true) => bare(DO_NOT_RETRY, error.message()),
            _ => (error.class(), to_text(error)),
        };
        let is_final = |name| FINAL.split(' ').any(|listed| listed == name);
        Self {
            moved_to: if class == REGION_MOVED { new_server(&text) } else { None },
            do_not_retry: error.do_not_retry() || class.strip_prefix(PACKAGE).is_some_and(is_final),
            is_overloaded: class == QUEUE_FULL,
            class: class.into(),
            text,
        }
    }
}

/// Whether an HBase client takes an exception of `class` to mean that the call had no effect.
pub(crate) fn says_not_run(class: &str) -> bool {
    NOT_RUN.iter().any(|row| row.1 == class)
}

/// Writes `error` as the reply to `call_id`.
pub(super) fn write(output: &mut Output, call_id: u32, error: &Error) {
    let header = ResponseHeader { call_id, exception: Some(Exception::of(error)), cells: 0 };
    let written = frame::write(output, frame::LONGEST, &Payload::default(), |buffer| {
        header.write(buffer);
        Ok(())
    });
    if let Err(too_long) = written {
        write(output, call_id, &too_long.with_may_have_run(true));
    }
}

/// `error`, for the RPC layer to send under `class`.
pub(super) fn renamed(error: &Error, class: &str) -> Error {
    Error::new(class, error.message()).with_kind(error.kind()).with_may_have_run(false)
}

/// The refusal of a preamble that starts with `magic`.
pub(super) fn foreign_preamble(magic: &[u8]) -> Error {
    let message = format_args!("{EXPECTED_HEADER}HBas but received HEADER={}", magic.escape_ascii());
    renamed(&Error::dialect(message), FATAL)
}

/// Whether `first` is an HBase server's refusal of another dialect's preamble.
pub(in crate::dialect) fn is_foreign_preamble(first: &[u8]) -> bool {
    let header = || ResponseHeader::read(Fields(crate::fields::read_delimited(&mut first.get(4..)?).ok()?)).ok();
    header().and_then(|header| header.exception).is_some_and(|exception| exception.text.starts_with(EXPECTED_HEADER))
}

/// The text of an exception that no method of ours threw: a next server's stack trace, or else the bare message.
fn forwarded_text(error: &Error) -> Cow<'_, str> {
    error.remote().and_then(|remote| remote.stack_trace()).map_or_else(|| error.message(), Cow::Borrowed)
}

/// The server that the text of a `RegionMovedException` names, which is where Java reads it.
fn new_server(text: &str) -> Option<(Cow<'static, str>, u16)> {
    let word = |key| text.split_once(key)?.1.split([' ', '\n']).next();
    Some((word("hostname=")?.to_owned().into(), word(" port=")?.parse().ok()?))
}

/// `host:port`, if `host` can only be read as a host. A server must not send its client to a `unix:` path.
fn address(host: &str, port: u16) -> Option<String> {
    if host.parse::<std::net::Ipv6Addr>().is_ok() {
        return Some(format!("[{host}]:{port}"));
    }
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    (!host.is_empty() && host != "unix" && host.bytes().all(is_name)).then(|| format!("{host}:{port}"))
}
