//! Keeps a panic in a user's code from reaching ours.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `code`, and gives the message of its panic if it has one.
#[inline]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|payload| {
        let formatted = || payload.downcast_ref::<String>().map(String::as_str);
        let message = payload.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("no message").to_owned();
        // The payload is the user's too, and may panic when it is dropped. So may the payload of that panic.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
        message
    })
}
