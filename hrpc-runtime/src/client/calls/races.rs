//! Every order of what can happen to two calls, against a model of what each caller must be told.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Wake;
use std::time::Duration;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Submit(usize),
    Reply(usize),
    Drop(usize),
    Write,
    /// The deadline of call 0 passes. Call 1 has none.
    Timeout,
    /// The server has accepted the first call that was submitted, and no other.
    GoAway,
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Answered,
    Failed { kind: ErrorKind, may_have_run: bool },
    TurnedAway,
}

#[derive(Default)]
struct Model {
    sequence: Option<u64>,
    on_wire: bool,
    dropped: bool,
    ending: Option<Ending>,
    woken: Arc<Flag>,
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Model {
    fn waits(&self) -> bool {
        self.sequence.is_some() && !self.dropped && self.ending.is_none()
    }

    fn end(&mut self, ending: Ending) {
        if self.waits() {
            self.ending = Some(ending);
        }
    }

    fn fail(&mut self, kind: ErrorKind) {
        self.end(Ending::Failed { kind, may_have_run: self.on_wire });
    }
}

fn ending(outcome: Outcome) -> Ending {
    match outcome {
        Outcome::Encoded(_) | Outcome::Decoded(_) => Ending::Answered,
        Outcome::Failed(error) => Ending::Failed { kind: error.kind(), may_have_run: error.may_have_run() },
        Outcome::TurnedAway => Ending::TurnedAway,
    }
}

/// As on V9, not the sequence number.
fn wire_id(call: usize) -> u64 {
    2 - call as u64
}

fn play(steps: &[Step]) {
    let (mut table, mut calls) = (CallTable::<usize>::new(), <[Model; 2]>::default());
    let (deadline, mut refusal) = (Instant::now() + Duration::from_secs(1), None);
    for &step in steps.iter().chain(&[Step::Close]) {
        match step {
            Step::Submit(call) => {
                let submitted = table.submit(call, (call == 0).then_some(deadline), &calls[call].woken.clone().into());
                calls[call].sequence = submitted.as_ref().ok().copied();
                assert_eq!(submitted.err().map(ending), refusal, "{steps:?}");
            }
            Step::Reply(call) => {
                let found = table.sent(wire_id(call)).map(|(sequence, _)| sequence);
                assert_eq!(found, calls[call].sequence.filter(|_| calls[call].on_wire), "{steps:?}");
                if let Some(sequence) = found {
                    table.settle(sequence, Outcome::Encoded(Response::default()));
                    calls[call].end(Ending::Answered);
                    calls[call].on_wire = false;
                }
            }
            Step::Drop(call) => {
                let Some(sequence) = calls[call].sequence else { continue };
                table.abandon(sequence);
                let is_cancelled = calls[call].waits() && calls[call].on_wire;
                assert_eq!(table.cancels.pop(), is_cancelled.then_some(wire_id(call)), "{steps:?}");
                calls[call].dropped = true;
            }
            Step::Write => {
                let unsent = (0..2).filter(|&call| calls[call].waits() && !calls[call].on_wire);
                let (oldest, mut written) = (unsent.min_by_key(|&call| calls[call].sequence), None);
                table.send_next(|_, _, &call, _| {
                    (written, calls[call].on_wire) = (Some(call), true);
                    Ok(Sent { wire_id: wire_id(call), bytes: 1, decoder: None })
                });
                assert_eq!(written, oldest, "{steps:?}");
            }
            Step::Timeout => {
                table.expire(deadline, |_| Error::of(ErrorKind::Timeout, ""));
                assert_eq!(table.cancels.pop().is_some(), calls[0].waits() && calls[0].on_wire, "{steps:?}");
                calls[0].fail(ErrorKind::Timeout);
            }
            Step::GoAway => {
                table.retire(1);
                refusal.get_or_insert(Ending::TurnedAway);
                for call in calls.iter_mut().filter(|call| call.sequence != Some(1) || !call.on_wire) {
                    call.end(Ending::TurnedAway);
                    call.on_wire = false;
                }
            }
            Step::Close => {
                table.close(&Error::of(ErrorKind::Disconnected, ""), false);
                refusal.get_or_insert(Ending::Failed { kind: ErrorKind::Disconnected, may_have_run: false });
                for call in &mut calls {
                    call.fail(ErrorKind::Disconnected);
                    call.on_wire = false;
                }
            }
        }
        table.finished.drain(..).for_each(Waker::wake);
        assert!(calls.iter().all(|call| call.ending.is_none() || call.woken.0.load(Ordering::Relaxed)), "{steps:?}");
        let count = |is: fn(&Model) -> bool| calls.iter().filter(|call| is(call)).count();
        let (waiting, sent) = (count(Model::waits), count(|call| call.on_wire));
        let unsent = count(|call| call.waits() && !call.on_wire);
        assert_eq!(table.tally(), Tally { waiting, unsent, sent, sent_bytes: sent }, "{steps:?}");
    }
    for call in calls.iter().filter(|call| !call.dropped) {
        let Some(sequence) = call.sequence else { continue };
        assert_eq!(table.poll(sequence, Waker::noop()).map(ending), Some(call.ending.unwrap()), "{steps:?}");
        assert!(table.poll(sequence, Waker::noop()).is_none(), "{steps:?}");
    }
    assert!(table.len() == 0 && table.aliases.is_empty(), "{steps:?}");
}

/// Plays `played`, and then every way to go on with some of `left`. Gives how many orders that was.
fn explore(played: &mut Vec<Step>, left: &[Step]) -> usize {
    play(played);
    let mut orders = 1;
    for (index, &step) in left.iter().enumerate() {
        let is_possible = match step {
            Step::Reply(call) => played.contains(&Step::Submit(call)) && played.contains(&Step::Write),
            Step::Drop(call) => played.contains(&Step::Submit(call)),
            Step::Timeout => played.contains(&Step::Submit(0)),
            Step::Write => !played.is_empty(),
            _ => true,
        };
        if is_possible && !left[..index].contains(&step) {
            played.push(step);
            orders += explore(played, &[&left[..index], &left[index + 1..]].concat());
            played.pop();
        }
    }
    orders
}

#[test]
fn each_call_ends_once_and_leaves_no_entry_in_every_order() {
    use Step::*;
    let steps = [Submit(0), Submit(1), Write, Write, Reply(0), Reply(1), Drop(0), Timeout, GoAway, Close];
    let orders = explore(&mut Vec::new(), &steps);
    assert!(orders > 100_000, "{orders}");
}
