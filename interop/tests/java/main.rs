//! hrpc against unmodified Java, in both roles. Run with `cargo interop`.

mod command;
mod hadoop1;
mod hadoop3;
mod hadoop_conf;
mod harness;
mod hbase;
mod hbase2;
mod import;
mod router;
mod rpc9;
mod security;
mod values;
