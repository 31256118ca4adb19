//! Safe wrappers around the server's C interface.
//!
//! They share three grounds for soundness. Only the backend's own thread calls them. pgrx turns an error raised by
//! a `pg_sys` function into a panic, so destructors run. And a datum is read or returned only as the
//! type that the server has for it: a [`call::Call`] checks arguments against the function's
//! declaration, and results are [`datum::Typed`].

pub mod array;
pub mod call;
pub mod cursor;
pub mod datum;
pub mod decoder;
pub mod guc;
pub mod json;
pub mod message;
mod nodes;
pub mod output;
pub mod planner;
pub mod relation;
pub mod role;
pub mod row;
pub mod select;
pub mod session;
mod signature;
pub mod snapshot;
pub mod spi;
mod state;
pub mod text;
pub mod threads;
pub mod types;
pub mod unwind;
pub mod uses;
pub mod writer;
