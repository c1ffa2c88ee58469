//! Peers that speak no dialect at all, because someone has the wrong port.

use crate::Error;
use crate::wire::Wire;

/// How many first bytes it takes to tell a stranger. No dialect's message is shorter.
pub const TELLING: usize = 4;

const TLS_ALERT: u8 = 0x15;
const TLS_HANDSHAKE: u8 = 0x16;

/// The error for a server whose `first` bytes show that it is no RPC server.
pub fn explain_server(first: &[u8; TELLING]) -> Option<Error> {
    let speaks = match &first.map(|byte| byte.to_ascii_uppercase()) {
        // An HTTP server may answer what it takes for HTTP/0.9 with a bare page.
        b"HTTP" | b"<!DO" | b"<HTM" => "HTTP",
        b"SSH-" => "SSH",
        [TLS_ALERT, 3, ..] => return Some(Error::dialect("the server speaks TLS, and this client does not")),
        _ => return None,
    };
    Some(Error::dialect(format_args!("the server speaks {speaks}, not RPC; check the port")))
}

/// Whether a client's `first` bytes start like an HTTP request.
pub fn is_http(first: &[u8]) -> bool {
    matches!(first, [b'A'..=b'Z', b'A'..=b'Z', b'A'..=b'Z', b'A'..=b'Z' | b' ', ..])
}

/// Answers a client that no dialect recognised, if it would understand, and says what it was.
pub fn refuse_client(wire: &mut Wire) -> Error {
    match wire.input.bytes() {
        [TLS_HANDSHAKE, 3, ..] => Error::dialect("the client speaks TLS"),
        first if is_http(first) => {
            let page = "This is an RPC port, which does not speak HTTP. Check the port number.\r\n";
            let length = page.len();
            let answer = format!(
                "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
                 Connection: close\r\n\r\n{page}"
            );
            wire.output.tail().extend_from_slice(answer.as_bytes());
            Error::dialect("the client speaks HTTP")
        }
        first => {
            let first = first[..first.len().min(16)].escape_ascii();
            Error::dialect(format_args!("no dialect that is served here starts with \"{first}\""))
        }
    }
}
