//! Exact answers from a network.
//!
//! A [`condition`] becomes [`evidence`]. The [`engine`] compiles one `plan` for each shape of
//! question and `run`s it; the other modules are the questions.

mod basis;
mod bounds;
pub mod condition;
pub mod draw;
pub mod engine;
pub mod estimate;
pub mod evaluate;
pub mod evidence;
mod impute;
mod plan;
mod query;
mod relevance;
mod run;
mod selection;
mod trace;

pub use engine::joint_without_evidence;
