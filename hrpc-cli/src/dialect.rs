//! The dialects, as the command line and the output name them.

use std::fmt;

use clap::ValueEnum;
use hrpc::Dialect;
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DialectName {
    Native,
    V9,
    V4,
    V3,
    #[value(name = "hbase-0.20")]
    HBase020,
    #[value(name = "hbase-0.90")]
    HBase090,
    #[value(name = "hbase-2")]
    HBase2,
}

impl DialectName {
    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::Native => Dialect::NATIVE,
            Self::V9 => Dialect::V9,
            Self::V4 => Dialect::V4,
            Self::V3 => Dialect::V3,
            Self::HBase020 => Dialect::HBASE_0_20,
            Self::HBase090 => Dialect::HBASE_0_90,
            Self::HBase2 => Dialect::HBASE_2,
        }
    }

    pub(crate) fn speakers(self) -> &'static str {
        match self {
            Self::Native => "hrpc",
            Self::V9 => "Hadoop 2 or 3",
            Self::V4 => "Hadoop 1",
            Self::V3 => "Hadoop 0.20",
            Self::HBase020 => "HBase 0.20",
            Self::HBase090 => "HBase 0.90",
            Self::HBase2 => "HBase 2",
        }
    }
}

impl fmt::Display for DialectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no variant is skipped").get_name())
    }
}

impl Serialize for DialectName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
