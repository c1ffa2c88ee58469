//! All of Hadoop 3 and HBase 2, and the NameNode of Hadoop 2.

#![deny(warnings, missing_docs)]

include!(concat!(env!("OUT_DIR"), "/protocols.rs"));

/// Hadoop 2.
pub mod old {
    include!(concat!(env!("OUT_DIR"), "/old/protocols.rs"));
}
