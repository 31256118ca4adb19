//! Measures how far a relation's tables of three and four variables are from what its pairs give.

use super::held;
use crate::data::groupings::Groupings;
use crate::data::rows::Rows;
use crate::data::table::{Scope, Table};
use crate::error::{Kind, Result};
use crate::infer::adjust;
use crate::infer::engine::{Engine, Limits};
use crate::infer::evidence::Evidence;
use crate::network::Network;
use crate::network::finding::{Finding, What};
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use std::collections::BTreeMap;
use std::rc::Rc;

/// So many tables of each size are tried in a model, and at least a few in each relation.
const PROBES: usize = 16;
const FEWEST_PROBES: usize = 4;
/// The cells of those of one size together.
const PROBED_CELLS: usize = 1 << 16;
/// Smaller groups say little about the misfit.
const GROUP_ROWS: f64 = 20.0;
/// The misfit is as large as it takes for 95% intervals to hold this share of the cells.
const HELD: f64 = 0.98;
const Z: f64 = 1.96;
/// A table is reported if its misfit alone could move a share of a half by this much.
const REPORTED_ERROR: f64 = 0.05;
const REPORTED_TABLES: usize = 5;

/// Some tables to count in one of so many `relations`, chosen at random.
pub fn probes(groupings: &Groupings, rows: &Rows, preserved: &[Vec<usize>], relations: usize) -> Vec<Scope> {
    let held = held(rows, groupings).into_iter().filter(|&variable| groupings.sizes[variable] > 1).collect_vec();
    let (rng, count) = (&mut Xoshiro256PlusPlus::seed_from_u64(0), (PROBES / relations).max(FEWEST_PROBES));
    let mut probes = Vec::new();
    for size in [3, 4].into_iter().filter(|&size| size <= held.len()) {
        let drawn = (0..20 * count).map(|_| held.sample(rng, size).copied().sorted().collect_vec()).unique();
        let mut cells = 0;
        let is_affordable = |scope: &Scope| {
            (cells + scope.cells().min(usize::MAX / 2) <= PROBED_CELLS / relations.min(PROBES / FEWEST_PROBES))
                .then(|| cells += scope.cells())
                .is_some()
        };
        probes.extend(
            drawn
                .filter(|set| !preserved.contains(set))
                .map(|set| groupings.scope(set))
                .filter(is_affordable)
                .take(count),
        );
    }
    probes
}

type Misfit = ([f64; 2], BTreeMap<Vec<usize>, f64>);

/// For each relation, the fields of its [`crate::network::margins::Fit`]; and the worst tables.
/// Rounding may have moved each count of the `probes` by `slack` rows.
pub fn measure(network: &Rc<Network>, probes: &[Vec<Table>], slack: f64) -> Result<(Vec<Misfit>, Vec<Finding>)> {
    let mut engine = Engine::new(network.clone(), Limits { is_rough: true, ..Limits::LEARNING });
    let (nothing, mut misfits, mut missed) = (Evidence::none(network), Vec::new(), Vec::new());
    for (relation, probes) in network.provenance("lrbn_learn")?.relations.iter().zip(probes) {
        let (mut all, mut own) = ([Vec::new(), Vec::new()], BTreeMap::new());
        for counts in probes {
            let variables = counts.scope().variables();
            let fitted = match adjust::answer(&mut engine, variables, &nothing) {
                Err(error) if error.kind == Kind::Limit => None,
                answer => answer?,
            };
            let Some(fitted) = fitted else { continue };
            let mut excesses = excesses(counts, &fitted.cells, slack, network.groupings());
            let misfit = quantile(&mut excesses);
            // Each table has the same say, whatever its cells.
            all[variables.len() - 3].extend(excesses.iter().map(|&excess| (excess, 1.0 / excesses.len() as f64)));
            own.insert(variables.to_vec(), misfit);
            missed.push((Z * (misfit / 4.0).sqrt(), &relation.name, variables));
        }
        let [three, four] = all.map(weighted_quantile);
        misfits.push(([three, four.max(three)], own));
    }
    let worst = missed.into_iter().filter(|(error, ..)| *error >= REPORTED_ERROR);
    let worst = worst.sorted_by(|a, b| a.2.len().cmp(&b.2.len()).then(b.0.total_cmp(&a.0))).take(REPORTED_TABLES);
    let finding = |(error, relation, variables): (f64, &String, &[usize])| {
        let variables = variables.iter().map(|&variable| network.variables()[variable].name.clone()).collect_vec();
        Finding::new(
            &variables.join(", "),
            What::Missed { relation: relation.clone(), variables, error: error.min(1.0) },
        )
    };
    Ok((misfits, worst.map(finding).collect()))
}

/// For each variable given all the others, and each cell: the variance beyond sampling, as a
/// multiple of p(1 − p), that its interval needs to hold the counted share.
fn excesses(counts: &Table, fitted: &[f64], slack: f64, groupings: &Groupings) -> Vec<f64> {
    let (scope, counts, mut excesses) = (counts.scope(), counts.values(), Vec::new());
    for &asked in scope.variables() {
        let given = scope.filter(|variable| variable != asked);
        let (groups, mut sums) = (groupings.cells_in(scope, &given), vec![(0.0, 0.0); given.cells()]);
        for ((&group, count), share) in groups.iter().zip(&*counts).zip(fitted) {
            sums[group as usize] = (sums[group as usize].0 + count, sums[group as usize].1 + share);
        }
        for ((&group, count), share) in groups.iter().zip(&*counts).zip(fitted) {
            let (rows, whole) = sums[group as usize];
            let (counted, fitted) = (count / rows, share / whole);
            // A cell that is empty, and expected to be, would flatter the fit.
            if rows >= GROUP_ROWS && whole > 0.0 && counted.max(fitted) * rows >= 1.0 {
                let variance = (counted * (1.0 - counted)).max(fitted * (1.0 - fitted)).max(1e-12);
                let miss = ((counted - fitted).abs() - slack / rows).max(0.0);
                excesses.push((miss.powi(2) / (Z * Z * variance) - 1.0 / rows).max(0.0));
            }
        }
    }
    excesses
}

/// The value that nearly all stay below, or zero if there are none.
pub fn quantile(excesses: &mut [f64]) -> f64 {
    let place = (HELD * excesses.len() as f64) as usize;
    if excesses.is_empty() { 0.0 } else { *excesses.select_nth_unstable_by(place, f64::total_cmp).1 }
}

fn weighted_quantile(mut excesses: Vec<(f64, f64)>) -> f64 {
    let mut above = (1.0 - HELD) * excesses.iter().map(|(_, weight)| weight).sum::<f64>();
    excesses.retain(|(excess, _)| *excess > 0.0);
    let mut largest_first = excesses.into_iter().sorted_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let found = largest_first.find(|(_, weight)| {
        above -= weight;
        above < 0.0
    });
    found.map_or(0.0, |(excess, _)| excess)
}
