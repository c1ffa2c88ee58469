//! The Java exception classes that mean something to us. Errors are named by class on every dialect.

use std::io;

use crate::ErrorKind;

/// What any error travels as when it has no better class.
pub const IO: &str = "java.io.IOException";
/// A server that is not the active one.
pub const STANDBY: &str = "org.apache.hadoop.ipc.StandbyException";
/// An observer that leaves a call to the active server.
pub const RETRY_ON_ACTIVE: &str = "org.apache.hadoop.ipc.ObserverRetryOnActiveException";
/// A server that did not run the call, and asks for it again later.
pub const RETRIABLE: &str = "org.apache.hadoop.ipc.RetriableException";
/// A handler's panic, among other things.
pub const RUNTIME: &str = "java.lang.RuntimeException";
/// A method that the protocol lacks.
pub const NO_SUCH_METHOD: &str = "org.apache.hadoop.ipc.RpcNoSuchMethodException";
/// A protocol that the server lacks.
pub const NO_SUCH_PROTOCOL: &str = "org.apache.hadoop.ipc.RpcNoSuchProtocolException";
/// A protocol that is served in another version.
pub const VERSION_MISMATCH: &str = "org.apache.hadoop.ipc.RPC$VersionMismatch";
/// A user whom an access rule refuses.
pub const AUTHORIZATION: &str = "org.apache.hadoop.security.authorize.AuthorizationException";
/// A file or an operation that the user has no right to.
pub const ACCESS_CONTROL: &str = "org.apache.hadoop.security.AccessControlException";
/// A token that is unknown, cancelled or expired.
pub const INVALID_TOKEN: &str = "org.apache.hadoop.security.token.SecretManager$InvalidToken";
/// Any other failure to authenticate.
pub const SASL: &str = "javax.security.sasl.SaslException";

/// The first row of a kind gives the class that it travels as.
const KINDS: &[(ErrorKind, &str)] = &[
    (ErrorKind::Standby, STANDBY),
    (ErrorKind::Standby, RETRY_ON_ACTIVE),
    (ErrorKind::Busy, RETRIABLE),
    (ErrorKind::UnknownMethod, NO_SUCH_METHOD),
    (ErrorKind::UnknownProtocol, NO_SUCH_PROTOCOL),
    (ErrorKind::VersionMismatch, VERSION_MISMATCH),
    (ErrorKind::Unauthorized, AUTHORIZATION),
];

/// As in `KINDS`, the first row of a kind is the one that is sent.
const IO_KINDS: &[(io::ErrorKind, &str)] = &[
    (io::ErrorKind::NotFound, "java.io.FileNotFoundException"),
    (io::ErrorKind::NotFound, "java.nio.file.NoSuchFileException"),
    (io::ErrorKind::NotFound, "org.apache.hadoop.fs.PathNotFoundException"),
    (io::ErrorKind::PermissionDenied, ACCESS_CONTROL),
    (io::ErrorKind::PermissionDenied, "org.apache.hadoop.fs.permission.AccessControlException"),
    (io::ErrorKind::PermissionDenied, "java.nio.file.AccessDeniedException"),
    (io::ErrorKind::AlreadyExists, "org.apache.hadoop.fs.FileAlreadyExistsException"),
    (io::ErrorKind::AlreadyExists, "java.nio.file.FileAlreadyExistsException"),
    (io::ErrorKind::NotADirectory, "org.apache.hadoop.fs.ParentNotDirectoryException"),
    (io::ErrorKind::DirectoryNotEmpty, "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException"),
    (io::ErrorKind::QuotaExceeded, "org.apache.hadoop.hdfs.protocol.QuotaExceededException"),
    (io::ErrorKind::QuotaExceeded, "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException"),
    (io::ErrorKind::QuotaExceeded, "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException"),
    (io::ErrorKind::UnexpectedEof, "java.io.EOFException"),
    (io::ErrorKind::Interrupted, "java.io.InterruptedIOException"),
    (io::ErrorKind::TimedOut, "java.net.SocketTimeoutException"),
    (io::ErrorKind::ConnectionRefused, "java.net.ConnectException"),
    (io::ErrorKind::AddrInUse, "java.net.BindException"),
    (io::ErrorKind::HostUnreachable, "java.net.NoRouteToHostException"),
    (io::ErrorKind::InvalidInput, "java.lang.IllegalArgumentException"),
    (io::ErrorKind::InvalidInput, "org.apache.hadoop.HadoopIllegalArgumentException"),
    (io::ErrorKind::InvalidData, "java.io.StreamCorruptedException"),
    (io::ErrorKind::Unsupported, "java.lang.UnsupportedOperationException"),
];

pub(crate) fn kind_of(class: &str) -> ErrorKind {
    kind_in(KINDS, class).unwrap_or(ErrorKind::Remote)
}

pub(crate) fn of_kind(kind: ErrorKind) -> &'static str {
    class_in(KINDS, kind)
}

pub(crate) fn io_kind_of(class: &str) -> io::ErrorKind {
    kind_in(IO_KINDS, class).unwrap_or(io::ErrorKind::Other)
}

pub(crate) fn of_io_kind(kind: io::ErrorKind) -> &'static str {
    class_in(IO_KINDS, kind)
}

fn kind_in<K: Copy>(rows: &[(K, &str)], class: &str) -> Option<K> {
    rows.iter().find(|row| row.1 == class).map(|row| row.0)
}

fn class_in<K: PartialEq>(rows: &[(K, &'static str)], kind: K) -> &'static str {
    rows.iter().find(|row| row.0 == kind).map_or(IO, |row| row.1)
}
