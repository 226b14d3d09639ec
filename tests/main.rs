//! Tests of the `warplab` binary and library, as their users meet them.
