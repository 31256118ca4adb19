//! Answers pairs of a relation's own variables through its links, as if they lay in different
//! relations, and compares that with their counts.

use super::space::Space;
use super::traits::Fitter;
use super::{Side, probes};
use crate::error::Result;
use crate::infer::adjust::across::counted;
use crate::infer::adjust::across::regression::{Source, coefficients, usable};
use crate::infer::engine::Engine;
use crate::network::across::{Across, Rehearsal};
use itertools::{Itertools, izip};
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

/// Each relation's own variables are split in two so many times.
const SPLITS: u64 = 2;
const QUANTILES: usize = 200;

/// One pair, with a row for each state of its first variable.
pub struct Probe {
    side: usize,
    pair: [usize; 2],
    /// For each variable, the shares of its states.
    shares: [DVector<f64>; 2],
    /// The counted shares of the cells, less what independence given the links makes them.
    missed: DMatrix<f64>,
    /// Each cell's miss as a correlation, with the cell's weight.
    correlations: Vec<(f64, f64)>,
    /// The total variation that sampling alone would give.
    noise: f64,
    /// What traits that were fitted without this pair add to each cell, in each split that hid it.
    additions: Vec<DMatrix<f64>>,
}

pub fn rehearse(engine: &mut Engine, sides: &[Side]) -> Result<Vec<Probe>> {
    let (network, mut found) = (engine.network.clone(), Vec::new());
    for (side, Side { links, own, rows, .. }) in sides.iter().enumerate() {
        let is_counted = |a, b| crate::infer::adjust::across::tie(&network, a, b).is_none();
        for pair in probes(&network, own, is_counted).into_iter().take((2 * super::PROBED_PAIRS / sides.len()).max(4)) {
            let links = usable(&network, links, pair);
            let Some(table) = counted(engine, [pair[1], pair[0]])?.filter(|_| !links.is_empty()) else { continue };
            let shares = [table.column_sum(), table.row_sum().transpose()];
            let [first, second] = pair.map(|own| coefficients(engine, Source::Counts, own, &links));
            let explained = [first?, second?];
            let missed = table - &shares[0] * shares[1].transpose() - &*explained[0] * explained[1].transpose();
            // For each state, the variance of being in it, and what the links leave of that.
            let [first, second] = [0, 1].map(|end| {
                let variances = shares[end].iter().map(|share| share * (1.0 - share));
                variances.zip(explained[end].row_iter()).map(|(all, own)| (all, all - own.norm_squared())).collect_vec()
            });
            let (mut correlations, mut noise) = (Vec::new(), 0.0);
            for ((column, b), (row, a)) in second.iter().enumerate().cartesian_product(first.iter().enumerate()) {
                let unit = Across::unit(a.0, a.1) * Across::unit(b.0, b.1);
                noise += (a.1.max(0.0) * b.1.max(0.0) / (std::f64::consts::TAU * rows)).sqrt();
                let weight = shares[0][row] * shares[1][column];
                correlations.extend((unit > 1e-9).then(|| ((missed[(row, column)].abs() / unit).min(1.0), weight)));
            }
            // A variable that is constant, or that the links decide, leaves nothing to get wrong.
            if !correlations.is_empty() {
                found.push(Probe { side, pair, shares, missed, correlations, noise, additions: Vec::new() });
            }
        }
    }
    Ok(found)
}

/// Gives the probes their additions, and returns the part of those that would have erred least.
pub fn try_traits(probes: &mut [Probe], sides: &[Side], space: &Space, fitter: &Fitter) -> f64 {
    for seed in 0..SPLITS {
        let (rng, mut halves) = (&mut Xoshiro256PlusPlus::seed_from_u64(seed), foldhash::HashMap::default());
        for side in sides {
            let mut own = side.own.iter().filter(|&&own| space.has(own) && !space.links.contains(&own)).collect_vec();
            own.shuffle(rng);
            halves.extend(own.into_iter().copied().zip([false, true].into_iter().cycle()));
        }
        let is_hidden = |[a, b]: [usize; 2]| halves.get(&a).zip(halves.get(&b)).is_some_and(|(a, b)| a != b);
        let traits = fitter.fit(is_hidden);
        for of_side in probes.chunk_by_mut(|a, b| a.side == b.side) {
            let unexplained = traits.unexplained(&sides[of_side[0].side].links);
            for Probe { pair, shares, additions, .. } in of_side.iter_mut().filter(|probe| is_hidden(probe.pair)) {
                let standardised = traits.loadings(pair[0]) * &unexplained * traits.loadings(pair[1]).transpose();
                additions.push(standardised.component_mul(&(&shares[0] * shares[1].transpose()).map(f64::sqrt)));
            }
        }
    }
    // The weighted median of the ratios has the least absolute error.
    let cells = probes.iter().flat_map(|probe| probe.additions.iter().flat_map(|own| izip!(own, &probe.missed)));
    let ratios = cells.filter(|(added, _)| added.is_normal()).map(|(added, missed)| (missed / added, added.abs()));
    quantiles(ratios, 2).get(1).map_or(0.0, |median| median.clamp(0.0, 1.0))
}

/// The values that cut some weighted ones into so many `parts`, with the least and the greatest. None if they have no weight.
fn quantiles(values: impl Iterator<Item = (f64, f64)>, parts: usize) -> Vec<f64> {
    let mut values = values.filter(|own| own.1 > 0.0).sorted_unstable_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let total = values.iter_mut().fold(0.0, |sum, (_, weight)| {
        *weight += sum;
        *weight
    });
    let at = |part: usize| values.partition_point(|(_, sum)| *sum < total * part as f64 / parts as f64);
    (0..=parts).filter_map(|part| values.get(at(part)).or(values.last())).map(|(value, _)| *value).collect()
}

/// See [`Across::correlations`].
pub fn correlations<'a>(probes: impl Iterator<Item = &'a Probe>) -> Vec<f64> {
    quantiles(probes.flat_map(|probe| probe.correlations.iter().copied()), QUANTILES)
}

/// What the probes of each side showed, if answers take this multiple of the traits' effect.
pub fn summaries(probes: &[Probe], sides: &[Side], extrapolation: f64) -> Vec<Rehearsal> {
    // Every other probe gives the width for the rest.
    let widths = [1, 0].map(|first| {
        let correlations = correlations(probes.iter().skip(first).step_by(2));
        (!correlations.is_empty()).then(|| Across { correlations, ..Across::default() }.correlation(0.95))
    });
    let probes = probes.iter().zip(widths.into_iter().cycle()).collect_vec();
    let summary = |own: &[(&Probe, Option<f64>)]| {
        let mean = |of: &dyn Fn(&Probe) -> f64| own.iter().map(|(probe, _)| of(probe)).sum::<f64>() / own.len() as f64;
        let error = |probe: &Probe, multiple: f64| match probe.additions.first() {
            Some(added) => (&probe.missed - added * multiple).abs().sum() / 2.0,
            None => probe.missed.abs().sum() / 2.0,
        };
        let cells = own.iter().filter_map(|(probe, width)| Some((probe, (*width)?)));
        let held = cells.flat_map(|(probe, width)| probe.correlations.iter().map(move |(own, _)| *own <= width));
        let (held, all) = held.fold((0.0, 0.0), |(held, all), is_held| (held + f64::from(is_held), all + 1.0));
        let side = &sides[own[0].0.side];
        Rehearsal {
            relation: side.relation,
            links: side.links.clone(),
            pairs: own.len(),
            error: mean(&|probe| error(probe, extrapolation)),
            independent_error: mean(&|probe| error(probe, 0.0)),
            noise: mean(&|probe| probe.noise),
            coverage: (all > 0.0).then(|| held / all),
        }
    };
    probes.chunk_by(|a, b| a.0.side == b.0.side).map(summary).collect()
}
