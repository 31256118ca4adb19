//! Safe wrappers around the server's C interface.
//!
//! They share three grounds for soundness. A backend has one thread. pgrx turns an error raised by
//! a `pg_sys` function into a panic, so destructors run. And a datum is read only as the type that
//! it was declared with: in `sql/*.sql`, or by the type's oid where an argument takes any type.

pub mod array;
pub mod call;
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
pub mod snapshot;
pub mod spi;
pub mod text;
pub mod types;
pub mod unwind;
pub mod uses;
