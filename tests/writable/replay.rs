//! Plays both parts of a recording: each of our ends must write what Java wrote, and read what Java read.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;
use hrpc::__private::{Decode, Encode, Engine as _};
use hrpc::engine::Writable as Engine;
use hrpc::writable::Reader;
use hrpc::{Dialect, Error, User};
use hrpc_core::dialect::{CallHeader, ClientEvent, ServerEvent, Target};
use hrpc_core::format::Limits;
use hrpc_core::table::Table;

use crate::ends::{ClientEnd, IDS, ServerEnd, opening};
use crate::support::{reader, writer};
use crate::vectors::Recording;

/// Any argument or result.
pub(crate) trait Value: Encode<Engine> {
    /// Reads an argument of its type, which must equal it.
    fn expect(&self, reader: &mut Reader);
}

impl<T: Encode<Engine> + Decode<Engine> + Debug> Value for T {
    fn expect(&self, reader: &mut Reader) {
        assert_same(&T::decode_argument(reader).unwrap(), self);
    }
}

pub(crate) struct Replay {
    dialect: Dialect,
    client: ClientEnd,
    server: ServerEnd,
    requests: VecDeque<Vec<u8>>,
    replies: VecDeque<Vec<u8>>,
    sequence: u64,
}

impl Replay {
    /// Plays the recording `name` up to its first call.
    pub(crate) fn start(dialect: Dialect, name: &str, table: &Arc<Table>, user: User) -> Self {
        let recording = Recording::load(&format!("{}/{name}", dialect.to_string().to_lowercase()));
        let opening = opening(table, user);
        let mut replay = Self {
            client: if name == "handshake" { ClientEnd::checking } else { ClientEnd::open }(&dialect, &opening),
            server: ServerEnd::accept(&dialect, table, Limits::default()),
            requests: recording.client().into_iter().map(Vec::from).collect(),
            replies: recording.server().into_iter().map(Vec::from).collect(),
            sequence: 0,
            dialect,
        };
        let mut recorded = [replay.request(), replay.request()].concat();
        assert_eq!(replay.dialect.rules().recognises(&recorded), Some(true));
        assert_eq!(replay.server.greeted(&recorded), Some(opening.user));

        let sent = replay.client.sent();
        let mut version = Vec::new();
        if sent.len() > recorded.len() {
            let check = replay.request();
            version = replay.reply();
            assert!(matches!(replay.server.receive(&check), Ok(Some(ServerEvent::Handled))));
            assert_eq!(replay.server.sent(), version);
            recorded.extend(check);
        }
        assert_eq!(hex::encode(sent), hex::encode(recorded));
        assert!(matches!(replay.client.receive(&version), Ok(Some(ClientEvent::Ready(_)))));
        replay
    }

    #[track_caller]
    pub(crate) fn echo<T: Value + Decode<Engine> + Debug>(&mut self, method: &str, value: T) -> &mut Self {
        let header = self.send(method, &[&value]);
        self.answer(header, value)
    }

    #[track_caller]
    pub(crate) fn call<T>(&mut self, method: &str, arguments: &[&dyn Value], result: T) -> &mut Self
    where
        T: Value + Decode<Engine> + Debug,
    {
        let header = self.send(method, arguments);
        self.answer(header, result)
    }

    /// Our reply has no frames in its stack trace, and so is Java's up to the end of the first line.
    #[track_caller]
    pub(crate) fn fail(&mut self, method: &str, arguments: &[&dyn Value], class: &str, message: &str) -> &mut Self {
        let header = self.send(method, arguments);
        let recorded = self.reply();
        let Ok(Some(ClientEvent::Reply { id, outcome: Err(error) })) = self.client.receive(&recorded) else {
            panic!("the reply to {method} is no error");
        };
        let remote = error.remote().unwrap();
        assert_eq!((id, remote.class(), remote.message()), (header.id, class, message));

        self.server.codec.write_error(&mut self.server.wire.output, &header, &Error::new(class, message));
        let (sent, text_length) = (self.server.sent(), 12 + class.len());
        assert_eq!(sent[..text_length], recorded[..text_length]);
        assert!(recorded[text_length + 4..].starts_with(&sent[text_length + 4..]) && sent.ends_with(b"\n"));

        // An error that is forwarded keeps its frames.
        self.server.codec.write_error(&mut self.server.wire.output, &header, &error);
        assert_eq!(self.server.sent(), recorded);
        self
    }

    #[track_caller]
    pub(crate) fn send(&mut self, method: &str, arguments: &[&dyn Value]) -> CallHeader {
        let mut writer = writer(self.dialect.rules().objects());
        Engine::begin_arguments(&mut writer, arguments.len());
        arguments.iter().for_each(|argument| argument.encode_argument(&mut writer).unwrap());
        self.sequence += 1;
        let id = self.client.codec.wire_id(self.sequence, &IDS);
        self.client.call(id, method, &writer.finish().unwrap()).unwrap();
        let recorded = self.request();
        assert_eq!(hex::encode(self.client.sent()), hex::encode(&recorded), "{method}");

        let call = self.server.called(&recorded);
        let Ok(Target::Methods(routes)) = &call.target else { panic!("{call:?} has no route") };
        assert_eq!((call.header.id, &*self.server.catalog.method(routes[0]).name), (id, method));
        let mut reader = self.reader(call.arguments.into_bytes());
        Engine::argument_count(&mut reader, arguments.len()).unwrap();
        arguments.iter().for_each(|argument| argument.expect(&mut reader));
        assert!(reader.unread().is_empty());
        call.header
    }

    #[track_caller]
    pub(crate) fn ping(&mut self) -> &mut Self {
        let recorded = self.request();
        self.client.codec.write_ping(&mut self.client.wire.output);
        assert_eq!(self.client.sent(), recorded);
        assert!(matches!(self.server.receive(&recorded), Ok(None | Some(ServerEvent::Handled))));
        self
    }

    #[track_caller]
    pub(crate) fn answer<T: Value + Decode<Engine> + Debug>(&mut self, header: CallHeader, result: T) -> &mut Self {
        let mut writer = writer(self.dialect.rules().objects());
        result.encode(&mut writer).unwrap();
        self.server.codec.write_reply(&mut self.server.wire.output, &header, &writer.finish().unwrap().into()).unwrap();
        let recorded = self.reply();
        assert_eq!(hex::encode(self.server.sent()), hex::encode(&recorded));

        let event = self.client.receive(&recorded);
        assert!(matches!(event, Ok(Some(ClientEvent::UnframedReply { id })) if id == header.id), "{event:?}");
        let input = self.client.wire.input.snapshot();
        let mut reader = self.reader(input);
        assert_same(&T::decode(&mut reader).unwrap(), &result);
        self.client.wire.input.discard(reader.consumed());
        self
    }

    #[track_caller]
    pub(crate) fn finish(&mut self) {
        assert!(self.requests.is_empty() && self.replies.is_empty(), "the recording goes on");
        assert!(self.client.wire.input.is_empty() && self.server.wire.input.is_empty());
    }

    fn request(&mut self) -> Vec<u8> {
        self.requests.pop_front().expect("the recording has another request")
    }

    fn reply(&mut self) -> Vec<u8> {
        self.replies.pop_front().expect("the recording has another reply")
    }

    fn reader(&self, bytes: Bytes) -> Reader {
        reader(self.dialect.rules().objects(), bytes)
    }
}

/// Compares as text, in which a NaN equals itself.
#[track_caller]
fn assert_same<T: Debug>(read: &T, expected: &T) {
    assert_eq!(format!("{read:?}"), format!("{expected:?}"));
}
