//! Uses large buffers again. The allocator gives them back to the system, and then half the time of a large call
//! goes to page faults.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::{Bytes, BytesMut};

const SIZES: RangeInclusive<usize> = 128 << 10..=4 << 20;
/// The most that the process keeps.
const KEPT: usize = 16 << 20;
/// Sizes are rounded up to this, so that a buffer fits the next message too.
const STEP: usize = 32 << 10;

static RECENT: Mutex<Spares> = Mutex::new(Spares(VecDeque::new()));

/// Empty handles on the latest large buffers, with their sizes. One is free when its handle is the only one.
struct Spares(VecDeque<(usize, BytesMut)>);

impl Spares {
    fn take(&mut self, size: usize) -> Option<BytesMut> {
        let fits = size..=size + size / 4;
        // The latest is the likeliest to be in a cache.
        let free = self.0.iter_mut().rposition(|(size, handle)| fits.contains(size) && handle.try_reclaim(*size))?;
        self.0.remove(free).map(|(_, buffer)| buffer)
    }

    fn keep(&mut self, buffer: &mut BytesMut) {
        self.0.push_back((buffer.capacity(), buffer.split_to(0)));
        while self.0.iter().map(|(size, _)| size).sum::<usize>() > KEPT {
            self.0.pop_front();
        }
    }
}

fn recent() -> MutexGuard<'static, Spares> {
    RECENT.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take(size: usize) -> BytesMut {
    let size = size.next_multiple_of(STEP);
    let spare = recent().take(size);
    spare.unwrap_or_else(|| BytesMut::with_capacity(size))
}

/// The bytes of `buffer`, with `room` for more.
pub(crate) fn enlarge(buffer: BytesMut, room: usize) -> BytesMut {
    let size = buffer.len() + room;
    if buffer.len() > *SIZES.end() {
        // The allocator can grow one as large as this without a copy.
        let mut buffer = Vec::from(buffer);
        buffer.reserve_exact(room);
        return Bytes::from(buffer).into();
    }
    let is_kept = SIZES.contains(&size);
    let mut larger = if is_kept { take(size) } else { BytesMut::with_capacity(size) };
    if is_kept {
        recent().keep(&mut larger);
    }
    larger.extend_from_slice(&buffer);
    larger
}

/// Makes room in `buffer` for a piece of `size` bytes. It grows past `limit` only as far as the piece needs.
#[inline]
pub(crate) fn reserve(buffer: &mut Vec<u8>, size: usize, limit: usize) {
    #[cold]
    fn grow(buffer: &mut Vec<u8>, size: usize, limit: usize) {
        // A run of pieces must double it, or each would copy all before it.
        if size < buffer.len() || !SIZES.contains(&size) {
            return buffer.reserve_exact(buffer.len().max(64).min(limit.saturating_sub(buffer.len())).max(size));
        }
        let mut larger = Vec::from(take(buffer.len() + size));
        larger.extend_from_slice(buffer);
        *buffer = larger;
    }
    if buffer.capacity() - buffer.len() < size {
        grow(buffer, size, limit);
    }
}

/// `buffer`, for sharing.
#[inline]
pub(crate) fn freeze(buffer: Vec<u8>) -> Bytes {
    if !SIZES.contains(&buffer.capacity()) {
        return buffer.into();
    }
    let mut buffer = BytesMut::from(Bytes::from(buffer));
    recent().keep(&mut buffer);
    buffer.freeze()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn used(spares: &mut Spares, size: usize) -> Bytes {
        let mut buffer = BytesMut::zeroed(size);
        spares.keep(&mut buffer);
        buffer.freeze()
    }

    #[test]
    fn a_buffer_is_used_again_only_once_it_is_free_and_for_a_like_size() {
        let mut spares = Spares(VecDeque::new());
        let bytes = used(&mut spares, MIB);
        let address = bytes.as_ptr();
        assert!(spares.take(MIB).is_none());
        drop(bytes);
        assert!(spares.take(MIB / 2).is_none() && spares.take(MIB + 1).is_none());
        let again = spares.take(MIB).unwrap();
        assert_eq!((again.as_ptr(), again.len(), again.capacity()), (address, 0, MIB));
    }

    #[test]
    fn no_more_is_kept_than_the_limit() {
        let mut spares = Spares(VecDeque::new());
        (0..20).for_each(|_| drop(used(&mut spares, MIB)));
        assert_eq!(std::iter::from_fn(|| spares.take(MIB)).count(), KEPT / MIB);
    }
}
