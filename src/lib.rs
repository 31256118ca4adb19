//! One Bayesian network from PostgreSQL tables that share columns but no key.
//!
//! Data flows one way, and each stage is a function of the one before it:
//!
//! ```text
//! options → spec → scan → schema → weights → graph → counts → tables, margins → bytes → plan → answer
//! ```
//!
//! [`data`] has the values, the scan and the counting. [`learn`] goes from options to a model,
//! [`network`] holds and stores it, [`infer`] asks it, and [`exchange`] reads and writes other
//! tools' formats.
//! Only `pg` knows PostgreSQL, so everything else runs under plain `cargo test`.

// See `pg::sys::unwind`. `.cargo/config.toml` lets a stable compiler accept this.
#![cfg_attr(feature = "pg", feature(alloc_error_hook))]
#![deny(unsafe_code)]

pub mod data;
mod envelope;
pub mod error;
pub mod exchange;
pub mod frozen;
pub mod infer;
pub mod interrupt;
pub mod learn;
pub mod network;
pub mod parallel;
#[cfg(feature = "pg")]
mod pg;
pub mod text;
