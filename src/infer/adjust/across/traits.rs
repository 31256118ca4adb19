//! Adds the part of a tie that hidden traits carry and the links do not.
//!
//! Links are noisy signs of what really ties two variables together, such as wealth or health.
//! Learning estimates how such traits show in each variable. What the links leave unknown of the
//! traits still ties the two variables.

use super::regression::{RIDGE, Source, usable, with_link};
use super::shares;
use crate::data::matrix;
use crate::data::rake::{Target, rake};
use crate::error::Result;
use crate::infer::adjust::counts::margins;
use crate::infer::engine::Engine;
use crate::network::across::FEWEST_SIGNS;
use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};
use std::rc::Rc;

/// The step leaves each cell at least this part of what it had.
const FLOOR: f64 = 0.1;
/// A table is held within its limits and raked in turn, so many times.
const PROJECTIONS: usize = 8;

/// The covariance that so many `traits` keep once links with these `loadings` are known.
pub fn unexplained<'a>(traits: usize, loadings: impl Iterator<Item = &'a DMatrix<f64>>) -> DMatrix<f64> {
    let precision = loadings.fold(DMatrix::identity(traits, traits), |sum, own| {
        let information = matrix::root(own.tr_mul(own), |shared| shared.min(1.0) / (1.0 + RIDGE - shared.min(1.0)));
        sum + &information * information.transpose()
    });
    let root = matrix::root(precision, f64::recip);
    &root * root.transpose()
}

fn loadings(engine: &mut Engine, variable: usize) -> Result<Option<Rc<DMatrix<f64>>>> {
    if let Some(known) = engine.adjusted.across.loadings.get(&variable) {
        return Ok(known.clone());
    }
    let size = engine.network.sizes()[variable];
    let found = margins(&engine.network).loadings(variable, size)?;
    let found = found.map(|own| DMatrix::from_iterator(size, own.len() / size, own.into_iter().map(f64::from)));
    engine.adjusted.bytes += 64 + found.as_ref().map_or(0, |own| 8 * own.len());
    Ok(engine.adjusted.across.loadings.entry(variable).or_insert(found.map(Rc::new)).clone())
}

/// What the traits add to each cell of two variables, beyond these `links`.
pub(super) fn addition(engine: &mut Engine, pair: [usize; 2], links: &[usize]) -> Result<Option<DMatrix<f64>>> {
    let network = engine.network.clone();
    let across = &margins(&network).across;
    if engine.is_independent || links.iter().filter(|link| across.signs.contains(link)).count() < FEWEST_SIGNS {
        return Ok(None);
    }
    let Some((first, second)) = loadings(engine, pair[0])?.zip(loadings(engine, pair[1])?) else { return Ok(None) };
    if !engine.adjusted.across.unexplained.contains_key(links) {
        let of_links: Vec<_> = links.iter().map(|&link| loadings(engine, link)).flatten_ok().try_collect()?;
        let found = unexplained(across.traits, of_links.iter().map(Rc::as_ref));
        engine.adjusted.bytes += 8 * (found.len() + links.len());
        engine.adjusted.across.unexplained.insert(links.to_vec(), found);
    }
    let standardised = &*second * &engine.adjusted.across.unexplained[links] * first.transpose();
    let [columns, rows] = pair.map(|own| shares(engine, own).map(|own| DVector::from(own).map(f64::sqrt)));
    Ok(Some(standardised.component_mul(&(rows? * columns?.transpose())) * across.extrapolation))
}

/// Changes the `cells` of a pair from what independence given the `links` makes them. False if there is no reason to.
pub fn extrapolate(
    engine: &mut Engine,
    axes: [usize; 2],
    links: &[usize],
    singles: &[Target],
    cells: &mut [f64],
) -> Result<bool> {
    let network = engine.network.clone();
    let Some(addition) = addition(engine, axes.map(|axis| network.groupings().variable(axis)), links)? else {
        return Ok(false);
    };
    // Each link allows a cell only so few rows, and so many (Fréchet).
    let mut limits = cells.iter().map(|&cell| (FLOOR * cell, 1.0_f64)).collect_vec();
    for link in usable(&network, links, axes) {
        let [first, second] = axes.map(|axis| with_link(engine, Source::Counts, axis, link));
        let (first, second, mut sums) = (first?, second?, vec![(0.0, 0.0); cells.len()]);
        for (first, second) in first.column_iter().zip(second.column_iter()) {
            crate::interrupt::check();
            let all = first.sum();
            for (sums, &a) in sums.chunks_exact_mut(second.len()).zip(&first) {
                let add =
                    |(sum, &b): (&mut (f64, f64), &f64)| *sum = (sum.0 + (a + b - all).max(0.0), sum.1 + a.min(b));
                sums.iter_mut().zip(second.as_slice()).for_each(add);
            }
        }
        for (limit, sum, &cell) in izip!(&mut limits, sums, &*cells) {
            *limit = (limit.0.max(sum.0.min(cell)), limit.1.min(sum.1.max(cell)));
        }
    }
    let addition = network.groupings().spread(addition.as_slice(), &network.groupings().scope(axes));
    cells.iter_mut().zip(addition).for_each(|(cell, more)| *cell += more);
    for _ in 0..PROJECTIONS {
        cells.iter_mut().zip(&limits).for_each(|(cell, &(low, high))| *cell = cell.min(high).max(low));
        rake(cells, singles, super::TOLERANCE, super::ROUNDS / PROJECTIONS);
    }
    rake(cells, singles, super::TOLERANCE, super::ROUNDS);
    Ok(true)
}
