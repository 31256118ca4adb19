//! Tables for reports: a variable in each group of some others.

mod crosstab;
mod groups;
mod summary;
mod units;

use super::evidence::Evidence;
pub use crosstab::{Cell, crosstab};
pub use summary::{Summary, summary};

pub struct Request<'a> {
    pub variable: usize,
    pub by: &'a [usize],
    pub evidence: &'a Evidence,
    pub level: f64,
}
