//! The linear regression of a variable's states on those of some links.
//!
//! It needs only tables of pairs, and can be had from the counts or from the network. The two
//! differ by what the graph has dropped.

use super::{completed, shares, tie};
use crate::data::matrix;
use crate::data::rake::{Target, rake};
use crate::data::table::PerVariable;
use crate::error::Result;
use crate::infer::adjust::TABLE_CELLS;
use crate::infer::adjust::counts::{pair, prior};
use crate::infer::engine::{Engine, Topic};
use crate::network::Network;
use itertools::Itertools;
use nalgebra::DMatrix;
use std::rc::Rc;

/// Beside the largest link, at most so many others are used, with so many states in all.
const MOST_LINKS: usize = 20;
const MOST_STATES: usize = 256;
/// Added to each variance, so that links which repeat each other do not blow up their noise.
pub const RIDGE: f64 = 0.05;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Counts,
    Network,
}

/// Turns the links' states into uncorrelated predictors.
pub struct Design {
    /// The covariances of the other links' states with those of the first, all standardised.
    with_first: DMatrix<f64>,
    /// Makes what the first link leaves of the others uncorrelated.
    whitening: DMatrix<f64>,
}

/// Those of the `links` that are affordable with these `axes`, the largest first.
pub fn usable(network: &Network, links: &[usize], axes: [usize; 2]) -> PerVariable {
    let (sizes, mut states) = (&network.groupings().sizes, 0);
    let fitting = links.iter().copied().filter(|&link| axes.iter().all(|&own| sizes[own] * sizes[link] <= TABLE_CELLS));
    let mut fitting = fitting.sorted_by_key(|&link| sizes[link]).collect_vec();
    let Some(first) = fitting.pop() else { return PerVariable::new() };
    let has_room = |&link: &usize| {
        states += sizes[link];
        states <= MOST_STATES.min(TABLE_CELLS / sizes[first])
    };
    [first].into_iter().chain(fitting.into_iter().take(MOST_LINKS).take_while(has_room)).collect()
}

/// Gives the shares of all rows, with a row for each group of an axis and a column for each state of a link.
type Tabulate = fn(&mut Engine, Source, usize, usize) -> Result<Rc<DMatrix<f64>>>;

/// The table of a variable with one of its links. If only a small relation holds the two, it is their
/// completed table, which has shed that relation's noise. Completing it asks only for pairs of larger
/// relations, so the recursion ends. That is not so for two links, which are therefore taken [`as_held`].
pub fn with_link(engine: &mut Engine, source: Source, axis: usize, link: usize) -> Result<Rc<DMatrix<f64>>> {
    let network = engine.network.clone();
    if source == Source::Counts
        && tie(&network, link, network.groupings().variable(axis)).is_some_and(|tie| !tie.observers.is_empty())
        && let Some(table) = completed(engine, [link, axis])?
    {
        let (rows, columns) = (network.groupings().sizes[axis], network.sizes()[link]);
        return Ok(Rc::new(DMatrix::from_column_slice(rows, columns, &table.cells)));
    }
    as_held(engine, source, axis, link)
}

/// The table that the `source` itself has.
fn as_held(engine: &mut Engine, source: Source, axis: usize, link: usize) -> Result<Rc<DMatrix<f64>>> {
    if let Some(known) = engine.adjusted.across.with_links.get(&(source, axis, link)) {
        return Ok(known.clone());
    }
    let network = engine.network.clone();
    let (scope, size) = (network.groupings().scope([link, axis]), network.groupings().sizes[axis]);
    let counted = if source == Source::Counts { pair(engine, [link, axis])? } else { None };
    let cells = match counted {
        None => prior(engine, &scope)?.cells,
        Some(counted) => {
            let mut cells = counted.values().into_owned();
            // Where the relations have no rows for a state of the link, the network stands in.
            let is_empty = |row: &[f64]| row.iter().all(|&count| count == 0.0);
            if cells.chunks(size).any(is_empty) {
                let modelled = as_held(engine, Source::Network, axis, link)?;
                let both = cells.chunks_mut(size).zip(modelled.as_slice().chunks(size));
                both.filter(|(row, _)| is_empty(row)).for_each(|(row, modelled)| row.copy_from_slice(modelled));
            }
            let groups = network.groupings().cells_in(&scope, &network.groupings().scope([link]));
            rake(&mut cells, &[Target { groups, totals: shares(engine, link)? }], 0.0, 1);
            cells
        }
    };
    engine.adjusted.bytes += 8 * cells.len() + 96;
    let table = Rc::new(DMatrix::from_vec(size, cells.len() / size, cells));
    Ok(engine.adjusted.across.with_links.entry((source, axis, link)).or_insert(table).clone())
}

pub fn shares_in(engine: &mut Engine, source: Source, axis: usize) -> Result<Vec<f64>> {
    match source {
        Source::Counts => shares(engine, axis),
        Source::Network => {
            let make = |engine: &mut Engine| Ok(prior(engine, &engine.network.groupings().scope([axis]))?.cells.into());
            Ok(engine.remembered(Topic::Shares, vec![axis as u64], make)?.to_vec())
        }
    }
}

/// The covariances of the groups of `axis` with the standardised states of some `links`, side by side.
fn covariances(
    engine: &mut Engine,
    tabulate: Tabulate,
    source: Source,
    axis: usize,
    links: &[usize],
) -> Result<DMatrix<f64>> {
    let (size, mut cells) = (engine.network.groupings().sizes[axis], Vec::new());
    for &link in links {
        if link == axis {
            let own = DMatrix::from_diagonal(&shares_in(engine, source, link)?.into());
            cells.extend(matrix::covariances(&own).iter());
        } else {
            cells.extend(matrix::covariances(&*tabulate(engine, source, axis, link)?).iter());
        }
    }
    Ok(DMatrix::from_vec(size, cells.len() / size, cells))
}

fn design(engine: &mut Engine, source: Source, links: &[usize]) -> Result<Rc<Design>> {
    if let Some(known) = engine.adjusted.across.designs.get(&(source, links.into())) {
        return Ok(known.clone());
    }
    let (first, count) =
        (engine.network.sizes()[links[0]], links[1..].iter().map(|&link| engine.network.sizes()[link]));
    let count: usize = count.sum();
    let (mut all, mut start) = (DMatrix::zeros(count, first + count), 0);
    for (place, &link) in links.iter().enumerate().skip(1) {
        // Only the lower triangle is read.
        let mut own = covariances(engine, as_held, source, link, &links[..=place])?;
        matrix::standardise_rows(&mut own, &shares_in(engine, source, link)?);
        all.view_mut((start, 0), own.shape()).copy_from(&own);
        start += own.nrows();
    }
    let with_first = all.columns(0, first).into_owned();
    let left = all.columns(first, count) - &with_first * with_first.transpose();
    let design = Design { whitening: matrix::root(left, |variance| 1.0 / (variance.max(0.0) + RIDGE)), with_first };
    engine.adjusted.bytes += 8 * all.len() + 256;
    Ok(engine.adjusted.across.designs.entry((source, links.into())).or_insert(design.into()).clone())
}

/// For each group of `axis`, its covariances with uncorrelated predictors that the [`usable`]
/// `links` make. The product of two such matrices is the covariance that the links carry.
pub fn coefficients(engine: &mut Engine, source: Source, axis: usize, links: &[usize]) -> Result<Rc<DMatrix<f64>>> {
    if let Some(known) = engine.adjusted.across.coefficients.get(&(source, axis, links.into())) {
        return Ok(known.clone());
    }
    let mut all = covariances(engine, with_link, source, axis, links)?;
    if links.len() > 1 {
        let Design { with_first, whitening } = &*design(engine, source, links)?;
        let (count, first) = with_first.shape();
        let others = (all.columns(first, count) - all.columns(0, first) * with_first.transpose()) * whitening;
        all.columns_mut(first, count).copy_from(&others);
    }
    engine.adjusted.bytes += 8 * all.len() + 256;
    Ok(engine.adjusted.across.coefficients.entry((source, axis, links.into())).or_insert(all.into()).clone())
}
