//! Instructions of sm_90a.

pub mod cluster;
pub mod launch;
pub mod mbarrier;
pub mod tma;
pub mod warp;
pub mod wgmma;
