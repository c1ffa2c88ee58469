//! From jars to descriptors, to generated traits, to real servers.

mod manual;
