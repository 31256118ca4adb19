//! Completes the table of a pair that no relation holds, or only a small one. It is then a margin
//! like any other.
//!
//! | Step | Adds | In |
//! |---|---|---|
//! | The network's table | | |
//! | Independence given the links | What the links carry in the counts, less what they carry in the network | [`regression`] |
//! | Hidden traits, if rehearsals spoke for them | What the links leave of their effect | [`traits`] |
//! | A small sample that observed both | As much of its difference as is not noise | [`third`] |

pub mod regression;
pub mod third;
mod tie;
pub mod traits;

use super::TABLE_CELLS;
use super::counts::{counts, holders, margins, pair, prior, single};
use crate::data::groupings::product;
use crate::data::rake::{Target, rake};
use crate::data::table::{PerVariable, Scope};
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::infer::plan::check_memory;
use crate::network::Network;
use crate::network::conditional::normalize;
use foldhash::HashMap;
use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};
use regression::{Design, Source, coefficients, shares_in};
use std::rc::Rc;
pub use tie::{SMALL, Tie, rows, sources, tie};

/// A step leaves each cell at least this part of what it had.
const FLOOR: f64 = 0.01;
const TOLERANCE: f64 = 1e-7;
const ROUNDS: usize = 50;

#[derive(Default)]
pub struct Cache {
    shares: HashMap<usize, Vec<f64>>,
    with_links: HashMap<(Source, usize, usize), Rc<DMatrix<f64>>>,
    designs: HashMap<(Source, PerVariable), Rc<Design>>,
    coefficients: HashMap<(Source, usize, PerVariable), Rc<DMatrix<f64>>>,
    loadings: HashMap<usize, Option<Rc<DMatrix<f64>>>>,
    unexplained: HashMap<Vec<usize>, DMatrix<f64>>,
    pairs: HashMap<[usize; 2], Option<Rc<Completed>>>,
}

pub struct Completed {
    pub tie: Tie,
    /// The share of all rows in each cell.
    pub cells: Vec<f64>,
    /// The same before any observers were heard.
    pub unobserved: Vec<f64>,
    pub is_extrapolated: bool,
}

impl Completed {
    /// Whether it says no more than the links do, once these `variables` are known.
    pub fn follows_from(&self, variables: &[usize]) -> bool {
        !self.is_extrapolated
            && self.tie.observers.is_empty()
            && self.tie.links.iter().all(|link| variables.contains(link))
    }
}

/// The share of each group of an axis in the population, on which all relations are made to agree.
pub fn shares(engine: &mut Engine, axis: usize) -> Result<Vec<f64>> {
    if let Some(known) = engine.adjusted.across.shares.get(&axis) {
        return Ok(known.clone());
    }
    let (network, variable) = (engine.network.clone(), engine.network.groupings().variable(axis));
    let mut shares = vec![0.0; network.groupings().sizes[axis]];
    for relation in holders(&network, &[variable]) {
        shares.iter_mut().zip(single(&network, relation, axis)?).for_each(|(sum, rows)| *sum += rows);
    }
    if margins(&network).filled.contains(&variable) {
        shares.last_mut().into_iter().for_each(|null| *null *= 1e-9);
    }
    normalize(&mut shares);
    engine.adjusted.bytes += 8 * shares.len() + 64;
    Ok(engine.adjusted.across.shares.entry(axis).or_insert(shares).clone())
}

/// The counted shares of a pair, with a column for each group of its first axis.
pub fn counted(engine: &mut Engine, axes: [usize; 2]) -> Result<Option<DMatrix<f64>>> {
    let [columns, rows] = axes.map(|axis| engine.network.groupings().sizes[axis]);
    Ok(pair(engine, axes)?.map(|table| DMatrix::from_column_slice(rows, columns, &table.values()) / table.total()))
}

/// The table over two axes. `None` if it is answered by its own counts, or is too large.
pub fn completed(engine: &mut Engine, axes: [usize; 2]) -> Result<Option<Rc<Completed>>> {
    if let Some(known) = engine.adjusted.across.pairs.get(&axes) {
        return Ok(known.clone());
    }
    let network = engine.network.clone();
    let (scope, [a, b]) = (network.groupings().scope(axes), axes.map(|axis| network.groupings().variable(axis)));
    let found = match tie(&network, a, b).filter(|_| scope.cells() <= TABLE_CELLS) {
        None => None,
        Some(tie) => {
            check_memory(&network, 96.0 * scope.cells() as f64, engine.limits.query_bytes)?;
            let singles = to_singles(&network, &scope, [shares(engine, axes[0])?, shares(engine, axes[1])?]);
            let mut unobserved = through_links(engine, axes, &tie.links, &singles)?;
            let is_extrapolated = traits::extrapolate(engine, axes, &tie.links, &singles, &mut unobserved)?;
            let mut cells = unobserved.clone();
            // By states, and then by the pieces within them.
            for part in [network.groupings().coarse(&scope), scope.clone()].iter().dedup() {
                let shares = super::sum_to(&network, &cells, &scope, part);
                let Some(observed) = observed(engine, part, &tie, &shares)? else { continue };
                let weights = third::weights(&third::likelihoods(&observed), &margins(&network).across.strengths);
                let factors = observed.iter().map(|cell| cell.factor(&weights)).collect_vec();
                let groups = network.groupings().cells_in(&scope, part);
                cells.iter_mut().zip(groups).for_each(|(cell, group)| *cell *= factors[group as usize]);
                rake(&mut cells, &singles, TOLERANCE, ROUNDS);
            }
            engine.adjusted.bytes += 16 * cells.len() + 8 * tie.links.len();
            Some(Rc::new(Completed { tie, cells, unobserved, is_extrapolated }))
        }
    };
    engine.adjusted.bytes += 160;
    Ok(engine.adjusted.across.pairs.entry(axes).or_insert(found).clone())
}

/// The targets that give each axis of a pair these `totals`.
fn to_singles(network: &Network, scope: &Scope, totals: [Vec<f64>; 2]) -> Vec<Target> {
    let groups = |axis| network.groupings().cells_in(scope, &Scope::from_iter([axis]));
    scope.axes().zip(totals).map(|(axis, totals)| Target { groups: groups(axis), totals }).collect()
}

/// The shares of a pair by its regressions on some usable `links`, with a column for each group of its first axis.
fn linear(engine: &mut Engine, source: Source, axes: [usize; 2], links: &[usize]) -> Result<DMatrix<f64>> {
    let [first, second] = axes.map(|axis| coefficients(engine, source, axis, links));
    let [rows, columns] = axes.map(|axis| shares_in(engine, source, axis).map(DVector::from));
    Ok(&*second? * first?.transpose() + columns? * rows?.transpose())
}

/// Roughly the [`completed`] shares of two variables, from the links and traits alone. It takes no inference
/// in the network, so it can rank many pairs. `None` if those are not all that is known of the pair.
pub fn rough(engine: &mut Engine, pair: [usize; 2]) -> Result<Option<Vec<f64>>> {
    let network = engine.network.clone();
    let is_small = network.scope(pair).cells() <= TABLE_CELLS;
    let Some(tie) = tie(&network, pair[0], pair[1]).filter(|tie| is_small && tie.observers.is_empty()) else {
        return Ok(None);
    };
    let links = regression::usable(&network, &tie.links, pair);
    if links.is_empty() {
        return Ok(None);
    }
    let mut cells = linear(engine, Source::Counts, pair, &links)?;
    traits::addition(engine, pair, &tie.links)?.into_iter().for_each(|addition| cells += addition);
    Ok(Some(cells.iter().map(|cell| cell.max(0.0)).collect()))
}

fn through_links(engine: &mut Engine, axes: [usize; 2], links: &[usize], singles: &[Target]) -> Result<Vec<f64>> {
    let network = engine.network.clone();
    let mut cells = prior(engine, &network.groupings().scope(axes))?.cells;
    let links = regression::usable(&network, links, axes);
    if !links.is_empty() {
        let counted = linear(engine, Source::Counts, axes, &links)?;
        // An edge between the two was learned from the small sample, which is yet to be heard.
        let [a, b] = axes.map(|axis| network.groupings().variable(axis));
        let modelled = if network.parents(a).contains(&b) || network.parents(b).contains(&a) {
            cells = product(singles.iter().map(|single| single.totals.clone()));
            DMatrix::from_column_slice(counted.nrows(), counted.ncols(), &cells)
        } else {
            linear(engine, Source::Network, axes, &links)?
        };
        for (cell, counted, modelled) in izip!(&mut cells, &counted, &modelled) {
            // A cell that the network knows to be smaller than the regression does is changed in proportion.
            *cell = (*cell + (counted - modelled) * *cell / modelled.max(*cell).max(1e-300)).max(FLOOR * *cell);
        }
    }
    rake(&mut cells, singles, TOLERANCE, ROUNDS);
    Ok(cells)
}

/// What the observers of a pair counted, beside what these `shares` of its cells expect.
pub fn observed(engine: &mut Engine, scope: &Scope, tie: &Tie, shares: &[f64]) -> Result<Option<Vec<third::Cell>>> {
    let network = engine.network.clone();
    let Some(observed) = counts(engine, &tie.observers, scope)? else { return Ok(None) };
    let total = |place: usize| {
        super::sum_to(&network, &observed, scope, &network.groupings().scope([scope.variables()[place]]))
    };
    let mut expected = shares.to_vec();
    rake(&mut expected, &to_singles(&network, scope, [0, 1].map(total)), 1e-3, ROUNDS);
    Ok(Some(third::cells(&observed, &expected, shares, scope.sizes()[1])))
}
