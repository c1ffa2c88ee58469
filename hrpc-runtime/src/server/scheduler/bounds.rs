//! The rules by which connections and users share one bound.

use std::collections::BTreeMap;

/// So many bytes of a connection's unsent replies are not charged, so that it can make one whatever others hold.
pub(in crate::server) const UNCHARGED_OUTPUT: usize = 512;
/// A call of up to this many bytes never waits for memory.
pub(in crate::server) const SMALL: usize = 2 << 10;
/// Up to this size a value is not charged: the bounds on the number of calls cover it.
pub(in crate::server) const TINY: usize = 256;

/// A bound on running calls: the handlers, or the threads.
pub(super) struct Slots {
    pub size: usize,
    pub used: usize,
}

/// How many slots a waiting call's connection and user hold already.
#[derive(Clone, Copy)]
pub(super) struct SlotsHeld {
    pub connection: usize,
    pub user: usize,
    /// Those of the user's closed connections. They count against each open one, or a client could take all the slots
    /// by reconnecting.
    pub orphaned: usize,
    /// How many users have calls.
    pub users: usize,
    pub may_use_reserve: bool,
}

impl Slots {
    pub(super) fn free(&self) -> usize {
        self.size.saturating_sub(self.used)
    }

    /// For handlers: a connection may hold as many as are still free. That leaves room at every depth of nested calls.
    pub(super) fn admits_up_to_free(&self, held: SlotsHeld) -> bool {
        self.admits(held, self.free())
    }

    /// For threads: a connection may hold half. There are few, and a few connections must be able to use them.
    pub(super) fn admits_up_to_half(&self, held: SlotsHeld) -> bool {
        self.admits(held, self.size.div_ceil(2))
    }

    fn admits(&self, held: SlotsHeld, share: usize) -> bool {
        let reserve = (self.size / 64).max(1);
        let for_users = if held.user > 0 && !held.may_use_reserve && self.size >= 8 { reserve } else { 0 };
        let for_connections = if held.connection > 0 { reserve } else { 0 };
        let is_within_share = held.connection + held.orphaned < share || held.connection <= self.size / 1024;
        // A user with few connections must not lose its part to one with many.
        let is_owed = held.user < self.size.div_ceil(held.users.max(2) + 1);
        self.free() > for_users && (is_owed || (is_within_share && self.free() > for_users + for_connections))
    }
}

/// A bound on bytes. The largest single charge is not counted, so a value of any legal size fits.
pub(super) struct Budget {
    pub size: usize,
    charged: Charges,
}

/// A sum of charges that knows the largest.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Charges {
    pub total: usize,
    /// How many there are of each large size.
    large: BTreeMap<usize, usize>,
}

impl Budget {
    pub(super) fn new(size: usize) -> Self {
        Self { size, charged: Charges::default() }
    }

    pub(super) fn total(&self) -> usize {
        self.charged.total
    }

    pub(super) fn counted(&self) -> usize {
        self.charged.total - self.charged.largest()
    }

    /// What is free when the largest charge counts for at most half of the budget.
    pub(super) fn free(&self) -> usize {
        self.size.saturating_sub(self.counted() + self.charged.largest().min(self.size / 2))
    }

    /// Changes one charge of a connection, whether or not there is room.
    pub(super) fn resize(&mut self, own: &mut Charges, charge: &mut usize, to: usize) {
        let from = std::mem::replace(charge, to);
        let (large_from, large_to) = (self.if_large(from), self.if_large(to));
        for charges in [own, &mut self.charged] {
            charges.total = charges.total - from + to;
            charges.replace_large(large_from, large_to);
        }
    }

    /// Whether a charge of `current` bytes may grow, given that it will come to `whole`.
    ///
    /// Growth is judged by the whole, so the charge that grew last can always finish, and half-received frames cannot
    /// deadlock. A charge leaves a quarter of its size free for smaller ones. Beyond its first charge, and its largest,
    /// a connection may hold as much as is still free.
    pub(super) fn fits(&self, own: &Charges, orphaned: usize, current: usize, whole: usize) -> bool {
        let counted = |charges: &Charges| charges.total - current + whole - charges.largest().max(self.if_large(whole));
        self.size.checked_sub(counted(&self.charged)).is_some_and(|free| {
            free >= (whole / 4).min(self.size / 8) && (own.total == current || counted(own) + orphaned <= free)
        })
    }

    fn if_large(&self, bytes: usize) -> usize {
        if bytes > self.size / 8 { bytes } else { 0 }
    }
}

impl Charges {
    fn largest(&self) -> usize {
        self.large.last_key_value().map_or(0, |(bytes, _)| *bytes)
    }

    /// Zero stands for a charge that is not large.
    fn replace_large(&mut self, from: usize, to: usize) {
        if let Some(count) = self.large.get_mut(&from) {
            *count -= 1;
            if *count == 0 {
                self.large.remove(&from);
            }
        }
        if to > 0 {
            *self.large.entry(to).or_default() += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many slots each of several connections of one user gets, one after the other.
    fn filled(size: usize, admits: fn(&Slots, SlotsHeld) -> bool, connections: usize) -> Vec<usize> {
        let mut slots = Slots { size, used: 0 };
        let mut fill = || {
            let before = slots.used;
            while admits(
                &slots,
                SlotsHeld {
                    connection: slots.used - before,
                    user: slots.used,
                    orphaned: 0,
                    users: 1,
                    may_use_reserve: false,
                },
            ) {
                slots.used += 1;
            }
            slots.used - before
        };
        (0..connections).map(|_| fill()).collect()
    }

    #[test]
    fn a_lone_connection_gets_half_and_a_newcomer_gets_a_place() {
        assert_eq!(filled(1024, Slots::admits_up_to_free, 3), [512, 256, 128]);
        assert_eq!(filled(128, Slots::admits_up_to_half, 5), [64, 60, 1, 1, 0]);
        assert_eq!(filled(4, Slots::admits_up_to_half, 3), [2, 1, 1]);
        assert_eq!(filled(1, Slots::admits_up_to_free, 2), [1, 0]);
    }

    #[test]
    fn the_largest_charge_is_not_counted() {
        let (mut budget, mut first, second) = (Budget::new(1000), Charges::default(), Charges::default());
        assert!(budget.fits(&first, 0, 0, 5000));
        budget.resize(&mut first, &mut 0, 5000);
        assert!(budget.fits(&first, 0, 0, 500) && !budget.fits(&first, 0, 0, 501));
        assert!(budget.fits(&second, 0, 0, 875) && !budget.fits(&second, 0, 0, 876));
        budget.resize(&mut first, &mut 5000, 0);
        assert_eq!((budget.total(), first), (0, Charges::default()));
    }
}
