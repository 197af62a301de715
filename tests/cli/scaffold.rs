//! Tests of scaffold.
