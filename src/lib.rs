//! One Bayesian network from PostgreSQL tables that share columns but no key.
//!
//! Data flows one way: rows → codes → counts ([`data`]) → network ([`learn`], [`network`]) →
//! catalog → plan → answer ([`infer`]). [`exchange`] reads and writes other tools' formats.
//! Learning also asks the model, to check its marginals.
//! Only `pg` knows PostgreSQL, so everything else runs under plain `cargo test`.

// See `pg::sys::unwind`. `.cargo/config.toml` lets a stable compiler accept this.
#![cfg_attr(feature = "pg", feature(alloc_error_hook))]
#![deny(unsafe_code)]

pub mod data;
pub mod error;
pub mod exchange;
pub mod infer;
pub mod interrupt;
pub mod learn;
pub mod network;
#[cfg(feature = "pg")]
mod pg;
pub mod text;
