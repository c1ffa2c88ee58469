//! Waiting calls, in the order of their turns.

use std::collections::{BTreeSet, VecDeque};

use super::{CallKey, ConnectionId, UserKey};

/// The user that holds least goes first. Users that hold as much take turns, and so do the connections of one user.
/// A connection's calls go in the order they came.
#[derive(Default)]
pub(super) struct Queue {
    turns: VecDeque<(UserKey, VecDeque<ConnectionId>)>,
    calls: BTreeSet<(UserKey, CallKey)>,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn calls(&self) -> impl DoubleEndedIterator<Item = CallKey> {
        self.calls.iter().map(|(_, call)| *call)
    }

    pub(super) fn users(&self) -> impl Iterator<Item = UserKey> {
        self.turns.iter().map(|(user, _)| *user)
    }

    pub(super) fn push(&mut self, user: UserKey, call: CallKey) {
        if self.oldest(user, call.connection).is_none() {
            match self.turns.iter_mut().find(|(waiting, _)| *waiting == user) {
                Some((_, connections)) => connections.push_back(call.connection),
                None => self.turns.push_back((user, [call.connection].into())),
            }
        }
        self.calls.insert((user, call));
    }

    /// If the call has had its turn, its user and its connection go to the back.
    pub(super) fn remove(&mut self, user: UserKey, call: CallKey, had_turn: bool) {
        self.calls.remove(&(user, call));
        let has_more = self.oldest(user, call.connection).is_some();
        if has_more && !had_turn {
            return;
        }
        let Some(position) = self.turns.iter().position(|(waiting, _)| *waiting == user) else { return };
        let connections = &mut self.turns[position].1;
        if let Some(own) = connections.iter().position(|waiting| *waiting == call.connection) {
            connections.remove(own);
        }
        connections.extend(has_more.then_some(call.connection));
        if connections.is_empty() || had_turn {
            let turn = self.turns.remove(position);
            self.turns.extend(turn.filter(|(_, connections)| !connections.is_empty()));
        }
    }

    /// The call whose turn it is, among those of connections that `may_start` one.
    ///
    /// Only holders of slots are passed over, so the search is no longer than there are slots.
    pub(super) fn next(
        &self,
        held_by: impl Fn(UserKey) -> usize,
        may_start: impl Fn(UserKey, ConnectionId) -> bool,
    ) -> Option<CallKey> {
        let mut best = None::<(usize, UserKey, ConnectionId)>;
        for (user, connections) in &self.turns {
            let held = held_by(*user);
            if best.is_none_or(|(least, ..)| held < least)
                && let Some(connection) = connections.iter().find(|connection| may_start(*user, **connection))
            {
                best = Some((held, *user, *connection));
                if held == 0 {
                    break;
                }
            }
        }
        best.and_then(|(_, user, connection)| self.oldest(user, connection))
    }

    /// The call of `user` that is about the furthest from its turn.
    pub(super) fn last_of(&self, user: UserKey) -> Option<CallKey> {
        let (_, connections) = self.turns.iter().find(|(waiting, _)| *waiting == user)?;
        self.of(user, *connections.back()?).next_back()
    }

    fn oldest(&self, user: UserKey, connection: ConnectionId) -> Option<CallKey> {
        self.of(user, connection).next()
    }

    fn of(&self, user: UserKey, connection: ConnectionId) -> impl DoubleEndedIterator<Item = CallKey> {
        let end = |serial| (user, CallKey { connection, serial });
        self.calls.range(end(0)..=end(u64::MAX)).map(|(_, call)| *call)
    }
}
