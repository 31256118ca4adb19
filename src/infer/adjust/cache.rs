//! What an engine keeps of the margins that it has decoded and the tables that it has raked.

use crate::data::rows::Rows;
use crate::data::table::{PerVariable, Scope, Table};
use crate::infer::delta::Workspace;
use crate::infer::evidence::Evidence;
use crate::infer::sample::Chain;
use crate::network::Network;
use crate::network::margins::{Calibration, Means};
use foldhash::HashMap;
use itertools::Itertools;
use std::rc::Rc;

/// What an answer rests on, beside the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footing {
    /// Nothing.
    Network,
    /// A margin that holds the whole question.
    Counts,
    /// The table over all of its variables was raked to the margins inside it.
    Pairs,
    /// The network's answer was corrected by some of those margins.
    Correction,
}

/// A table of shares over some given axes and then the targets, raked to the margins.
pub struct Raked {
    pub given: Scope,
    pub targets: Scope,
    pub cells: Vec<f64>,
    /// The same before raking, if `cells` are not the answer but only correct the network's.
    pub plain: Option<Vec<f64>>,
    pub footing: Footing,
    /// For each cell of a table of counts, whether its margin leaves it out. May be empty if none is.
    /// The second has the same by bins, if an axis is fine.
    pub estimated: [Vec<bool>; 2],
}

/// The counts of a pair or a preserved table that is too large to be dense, with the target last.
pub struct SparseTable {
    pub listed: Table,
    /// For each group of each axis, the rows that are in no listed cell. Only a pair has any.
    pub rest: Vec<Vec<f64>>,
    pub rows: f64,
}

#[derive(Clone)]
pub enum Layout {
    Network,
    Dense(Rc<Raked>),
    Sparse(Rc<SparseTable>),
}

impl Layout {
    /// Those of its table, given and asked about.
    pub fn axes(&self) -> Vec<usize> {
        match self {
            Self::Network => Vec::new(),
            Self::Dense(table) => [table.given.variables(), table.targets.variables()].concat(),
            Self::Sparse(pair) => pair.listed.scope().variables().to_vec(),
        }
    }

    /// Whether the evidence leaves a cell of a table of counts that is not itself stored.
    pub fn is_estimated(&self, network: &Network, evidence: &Evidence) -> bool {
        let axes = self.axes();
        let cells = || {
            axes.iter()
                .map(|&axis| {
                    // Whole bins are stored in a coarser margin.
                    let variable = network.groupings().variable(axis);
                    let is_needed = move |&group: &usize| {
                        axis == variable
                            || evidence.is_a_value(variable)
                            || evidence.weight(variable, network.groupings().state(axis, group).0) < 1.0 - 1e-9
                    };
                    evidence.groups(network, axis).into_iter().map(|(group, _)| group).filter(is_needed)
                })
                .multi_cartesian_product()
        };
        let number = |groups: &[usize]| {
            groups.iter().zip(&axes).fold(0, |cell, (group, &axis)| cell * network.groupings().sizes[axis] + group)
        };
        match self {
            Self::Network => false,
            Self::Dense(table) => {
                let [of_cells, of_bins] = &table.estimated;
                let variables = || axes.iter().map(|&axis| network.groupings().variable(axis));
                let bins =
                    || variables().map(|own| evidence.groups(network, own).into_iter()).multi_cartesian_product();
                let place = |states: Vec<(usize, f64)>| {
                    states.iter().zip(variables()).fold(0, |cell, (state, own)| cell * network.sizes()[own] + state.0)
                };
                (!of_cells.is_empty() && cells().any(|groups| of_cells[number(&groups)]))
                    || (!of_bins.is_empty() && bins().any(|states| of_bins[place(states)]))
            }
            Self::Sparse(pair) => {
                let listed = pair.listed.nonzero();
                axes.len() == 2
                    && cells().any(|groups| {
                        pair.rest[0][groups[0]] > 1e-3
                            && listed.binary_search_by_key(&number(&groups), |(cell, _)| *cell as usize).is_err()
                    })
            }
        }
    }
}

/// How the margin of a pair differs from the network.
#[derive(Clone, Copy, Default)]
pub struct Miss {
    /// The chi-square statistic beyond what chance could make it, or zero.
    pub excess: f64,
    /// The same for what the pieces of the second variable say about the first, beyond its bins.
    pub excess_of_pieces: f64,
}

/// How to answer about two variables that are never known together.
pub enum Bridge {
    Links(Vec<usize>),
    /// The rows that know one and those that know the other have no value of this variable in common.
    SeparatedBy(usize),
}

/// The number of targets, and then their axes and the given ones.
pub type Outline = (usize, PerVariable);

/// The rows of each group of an axis, and those in which some variable is known.
pub type KnownRows = Rc<[(f64, f64)]>;

/// Variables, each with its states' shares of a relation's weights and of their squares. Empty if its rows
/// weigh the same.
pub type Weights = Rc<[(usize, Vec<[f32; 2]>)]>;

/// The variables that have states for which none of some relations has rows, with those states.
pub type Lacking = Rc<[(usize, Vec<usize>)]>;

#[derive(Default)]
pub struct Cache {
    pub latest: Option<(Outline, Layout)>,
    /// By the axes that a question would like, and by those that it gets.
    pub layouts: HashMap<Outline, Layout>,
    pub tables: HashMap<(Outline, bool), Layout>,
    pub misses: HashMap<(usize, usize), Miss>,
    pub bridges: HashMap<(usize, usize), Rc<Bridge>>,
    /// By a variable and another's axis.
    pub known: HashMap<(usize, usize), KnownRows>,
    pub means: HashMap<(usize, usize), Rc<[Means]>>,
    pub calibrations: HashMap<usize, Option<Rc<Calibration>>>,
    /// Drawn from the network, for tables that are too costly to compute from it.
    pub sample: Option<Rc<Rows>>,
    /// By their variables and trial rows.
    pub chains: HashMap<(Vec<usize>, usize), Rc<Chain>>,
    /// See `sample::facts::order`.
    pub orders: HashMap<[usize; 2], [bool; 2]>,
    /// By a relation.
    pub weights: HashMap<usize, Weights>,
    /// By some relations.
    pub lacking: HashMap<PerVariable, Lacking>,
    pub variances: Workspace,
    pub across: super::across::Cache,
    pub bytes: usize,
}
