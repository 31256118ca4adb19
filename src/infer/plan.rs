//! The steps of variable elimination for one shape of question.

use crate::data::table::Scope;
use crate::error::{Error, Result};
use crate::network::Network;
use crate::text::{grouped, quoted};
use smallvec::SmallVec;
use std::ops::Range;

/// Variables, each with its stride in some table.
pub type Axes = SmallVec<[(usize, usize); 4]>;

pub enum Source {
    /// A variable's conditional probabilities.
    Table(usize),
    /// The weights of a soft variable.
    Weights(usize),
    /// What an earlier step wrote, from this position of the arena on.
    Arena(usize),
    /// The result of steps that no evidence enters.
    Constant(Vec<f64>),
}

pub struct Factor {
    pub source: Source,
    pub observed: Axes,
    pub free: Axes,
}

/// Multiplies factors, and eliminates a variable from the product.
pub struct Step {
    pub factors: Vec<Factor>,
    pub variable: Option<usize>,
    /// The states of that variable, or 1.
    pub states: usize,
    /// Whether to take the maximum over it, in place of the sum.
    pub maximises: bool,
    /// The variables of the result.
    pub scope: Scope,
    /// The size of its last axis, or 1. So many cells in a row are computed together.
    pub run: usize,
    /// For each factor, its strides along the eliminated variable and along a run.
    pub strides: Vec<(usize, usize)>,
    /// The factors that are constant along a run come first, and then those whose cells are adjacent. These are their ends.
    pub kinds: [usize; 2],
    /// For each axis of the scope but the last and each factor, how its position changes when that axis
    /// advances and the later ones start again. It wraps around to go back.
    pub jumps: Vec<usize>,
    /// Where the result lies in the arena.
    pub cells: Range<usize>,
    /// The numbers of its terms, in the order of the runs, then the states, then the cells of a run.
    pub terms: Range<usize>,
}

/// The last step gives the answer.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The cells of all results.
    pub arena: usize,
    /// The terms of all steps.
    pub terms: usize,
    /// What running it takes at most, folded steps included.
    pub working_bytes: f64,
    /// What keeping it takes.
    pub bytes: usize,
}

impl Factor {
    /// Those that are not observed.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.free.iter().map(|axis| axis.0)
    }

    pub fn stride(&self, variable: usize) -> usize {
        self.free.iter().find(|axis| axis.0 == variable).map_or(0, |axis| axis.1)
    }
}

pub fn check_memory(network: &Network, bytes: f64, limit: usize) -> Result<()> {
    if bytes <= limit as f64 {
        return Ok(());
    }
    Err(Error::limit(format!("the question is too large for an exact answer from model {}", quoted(network.name())))
        .detail(format!(
            "It needs {} MB, and lrbn.query_memory is {} MB.",
            grouped((bytes / 1048576.0).ceil()),
            limit >> 20
        ))
        .hint("Ask about fewer variables, or raise lrbn.query_memory."))
}
