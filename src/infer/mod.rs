//! Answers from a network and its margins.
//!
//! A [`condition`] becomes [`evidence`]. Each shape of question is `compile`d to a `plan`, which the
//! `plan_cache` keeps. The [`engine`] `run`s plans and remembers their answers, which [`adjust`] makes meet the
//! margins. The questions are functions of an engine: [`query`], [`estimate`] with its `basis` and `bounds`,
//! [`tabulate`], [`impute`], [`sample`], [`fuse`] and [`evaluate`].

pub mod adjust;
mod bands;
mod basis;
mod bounds;
mod compile;
pub mod condition;
mod delta;
pub mod diff;
pub mod draw;
pub mod engine;
pub mod estimate;
pub mod evaluate;
pub mod evidence;
pub mod fuse;
pub mod highlights;
pub mod impute;
mod interval;
mod linked;
mod plan;
mod plan_cache;
pub mod query;
pub mod rank_links;
mod relevance;
mod run;
pub mod sample;
mod selection;
mod stacked;
pub mod tabulate;
#[cfg(test)]
mod tests;
mod trace;
pub mod validate;
mod within;

pub use engine::joint_without_evidence;
