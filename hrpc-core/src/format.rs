//! What a reader or a writer must know of its connection.

use std::sync::Arc;

use crate::writable::ClassCodes;
use crate::{Error, ErrorKind, Result};

/// The settings that values are read and written under.
#[derive(Clone, Debug, Default)]
pub struct Format {
    /// How the `writable` engine spells values.
    pub objects: Objects,
    /// How large they may be.
    pub limits: Limits,
}

/// The variants of Java's `ObjectWritable`.
#[derive(Clone, Debug, Default)]
pub enum Objects {
    /// Hadoop 0.20.2.
    V3,
    /// Hadoop 1.
    #[default]
    V4,
    /// Hadoop 2 and 3.
    V9,
    /// `HbaseObjectWritable`, with the codes of one release.
    HBase(Arc<ClassCodes>),
}

/// Bounds on one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Its bytes on the wire.
    pub frame: usize,
    /// How deep its values nest.
    pub nesting: usize,
    /// How much more memory it may take once decoded than it took on the wire.
    pub expansion: usize,
    /// What each byte on the wire adds to `expansion`.
    pub growth: usize,
    /// Whether what it takes is wanted below the limit too, as a server adds that up over its calls.
    pub is_summed: bool,
}

impl Limits {
    /// The frame limit for a peer whose handshake is not over.
    pub const HANDSHAKE_FRAME: usize = 64 << 10;

    /// A client's default. It has asked for the reply, and a real listing has no bound but its length.
    pub fn for_replies() -> Self {
        Self { growth: 32, is_summed: false, ..Self::default() }
    }

    /// The expansion limit of a message of `length` bytes.
    #[inline]
    pub fn expansion_of(&self, length: usize) -> usize {
        self.expansion.saturating_add(self.growth.saturating_mul(length))
    }

    /// Refuses a frame of `size` bytes if it is too large.
    #[inline]
    pub fn check_frame(&self, size: usize) -> Result<()> {
        check_frame(size, self.frame)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { frame: 128 << 20, nesting: 128, expansion: 64 << 20, growth: 0, is_summed: true }
    }
}

/// Refuses a frame of `size` bytes if it is over `limit`.
#[inline]
pub fn check_frame(size: usize, limit: usize) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    Err(too_large(size, limit))
}

#[cold]
fn too_large(size: usize, limit: usize) -> Error {
    let when = if limit == Limits::HANDSHAKE_FRAME { ", which holds once the handshake is over" } else { "" };
    let message =
        format_args!("a frame of {size} bytes is over the frame size limit of {limit}; raise `max_frame_size`{when}");
    Error::of(ErrorKind::Limit, message)
}

pub(crate) fn too_deep(limit: usize) -> Error {
    Error::of(
        ErrorKind::Limit,
        format_args!("a value is nested deeper than the nesting limit of {limit}; raise `max_nesting`"),
    )
}

pub(crate) fn too_expansive(limit: usize) -> Error {
    let message = format_args!(
        "a value outgrows its encoding by more than the expansion limit of {limit} bytes; raise `max_expansion`"
    );
    Error::of(ErrorKind::Limit, message)
}
