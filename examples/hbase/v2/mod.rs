//! A client for HBase 2: `protocol` declares what it uses of HBase's services, `catalog` finds regions, `table` follows
//! them as they move, and `scanner` reads a whole table.

pub(crate) mod catalog;
pub(crate) mod protocol;
pub(crate) mod scanner;
pub(crate) mod table;
