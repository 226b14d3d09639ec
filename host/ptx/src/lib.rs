//! Reads PTX, and knows nothing of the machine that will run it.
//!
//! [`Module::parse`] turns the text into the tree in [`syntax`], and lists its kernels. A
//! [`ValidLaunch`] is one of them with a grid and a block that CUDA and the kernel both allow.
//!
//! ```
//! use warplab_ptx::Module;
//!
//! let module = Module::parse(
//!     ".version 8.4 .target sm_75 .address_size 64
//!     .entry seven(.param .u64 out) {
//!         .reg .u64 %address;
//!         ld.param.u64 %address, [out];
//!         st.global.u32 [%address], 7;
//!     }",
//! )?;
//! assert_eq!(module.entry("seven")?.parameters[0].type_name(), "u64");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod declaration;
mod entry;
mod error;
pub mod launch;
mod lexer;
mod lines;
mod module;
pub mod names;
mod parser;
pub mod ptxas;
pub mod syntax;
mod types;

pub use entry::{Entry, Parameter, SharedArray};
pub use error::Invalid;
pub use launch::ValidLaunch;
pub use lines::{Location, is_library};
pub use module::{Module, Symbol, only_entry};
pub use parser::RESERVED_SHARED;
pub use types::Type;
