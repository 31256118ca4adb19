//! Rakes the network's table over some axes to the margins inside it.

use super::across::{self, Completed};
use super::blocks::Blocks;
use super::cache::{Footing, Raked};
use super::counts::{Prior, counts, dot, estimated, has_margin, holders, known_groups, margins, prior};
use crate::data::groupings::product;
use crate::data::rake::{Target, rake};
use crate::data::table::Scope;
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::infer::plan::check_memory;
use crate::network::Network;
use crate::network::conditional::normalize;
use itertools::{Itertools, izip};
use std::rc::Rc;

/// Raking ends when every cell of every margin is this near to its share.
const TOLERANCE: f64 = 2e-5;
/// The most rounds, and the most cells times margins in all of them, beyond a few rounds.
const ROUNDS: (usize, usize) = (12, 200);
const WORK: usize = 100_000_000;
const ROUGH_ROUNDS: usize = 8;
/// A pair's cell of states is never smoothed by more than this share of the rows that know both,
/// nor by more than so many standard errors.
const SMOOTHED_SHARE: f64 = 0.0002;
const SMOOTHED_ERRORS: f64 = 2.0;
/// It is held to those limits and to the singles in turn, so many times.
const SMOOTHING_ROUNDS: usize = 10;

/// The relations that answer about `variables` by themselves. A preserved table is counted, however few its rows.
pub fn answering(network: &Network, variables: &[usize]) -> Vec<usize> {
    if variables.len() > 2 && has_margin(network, variables) {
        holders(network, variables)
    } else {
        across::sources(network, variables)
    }
}

/// The table over `given` and `targets`. Unless it `is_whole` question, it is kept together with
/// the network's, to correct that one's answers.
pub fn raked(engine: &mut Engine, given: &[usize], targets: &[usize], is_whole: bool) -> Result<Raked> {
    let network = engine.network.clone();
    let groupings = network.groupings();
    let scope = groupings.scope([given, targets].concat());
    let variables = groupings.coarse(&scope).variables().iter().copied().sorted().collect_vec();
    let relations = answering(&network, &variables);
    let (given, targets) = (groupings.scope(given.iter().copied()), groupings.scope(targets.iter().copied()));
    let has_margin = has_margin(&network, &variables);
    check_memory(&network, (scope.cells() * if has_margin { 24 } else { 48 }) as f64, engine.limits.query_bytes)?;
    let at_hand = match completed(engine, &scope)? {
        Some(pair) => Some((pair.cells.clone(), Footing::Pairs)),
        None if has_margin => counts(engine, &relations, &scope)?.map(|cells| (cells, Footing::Counts)),
        None => None,
    };
    if let Some((mut cells, footing)) = at_hand {
        normalize(&mut cells);
        let plain = if is_whole { None } else { Some(prior(engine, &scope)?.cells) };
        let footing = if is_whole { footing } else { Footing::Correction };
        let of_cells = estimated(&network, &relations, &scope)?;
        let coarse = Some(groupings.coarse(&scope)).filter(|coarse| *coarse != scope && !of_cells.is_empty());
        let of_bins = coarse.map_or(Ok(Vec::new()), |coarse| estimated(&network, &relations, &coarse))?;
        return Ok(Raked { given, targets, cells, plain, footing, estimated: [of_cells, of_bins] });
    }

    let Prior { cells: plain, sampled } = prior(engine, &scope)?;
    // Across relations, each margin comes from its own. They must first agree on each variable.
    let source = |part: &Scope| {
        if relations.is_empty() { holders(&network, groupings.coarse(part).variables()) } else { relations.clone() }
    };
    let mut singles = Vec::new();
    for axis in scope.axes() {
        let part = Scope::from_iter([axis]);
        let mut shares = counts(engine, &relations, &part)?.map_or_else(|| across::shares(engine, axis.0), Ok)?;
        normalize(&mut shares);
        singles.push((part, shares));
    }
    let preserved =
        margins(&network).preserved.iter().map(|set| scope.filter(|axis| set.contains(&groupings.variable(axis))));
    let larger = preserved.filter(|part| part.variables().len() > 2).collect_vec();
    let parts = scope.axes().array_combinations::<2>().map(Scope::from_iter).chain(larger).collect_vec();
    let mut modelled = vec![Vec::new(); parts.len()];
    Blocks::new(groupings, &scope, &parts).sum(&plain, &mut modelled);
    let mut all = Vec::new();
    for (part, expected) in parts.into_iter().zip(modelled) {
        if let Some(pair) = completed(engine, &part)? {
            all.extend((!pair.follows_from(&variables)).then(|| (part, pair.cells.clone())));
            continue;
        }
        let Some(counts) = counts(engine, &source(&part), &part)? else { continue };
        let own = singles.iter().filter(|(single, _)| part.variables().contains(&single.variables()[0]));
        let own = own
            .map(|(single, shares)| Target { groups: groupings.cells_in(&part, single), totals: shares.clone() })
            .collect_vec();
        let totals = smoothed(&network, &part, counts, expected, &own);
        all.push((part, totals));
    }
    let has_pairs = !all.is_empty();
    all.extend(singles.clone());

    let mut cells = plain.clone();
    let rounds = (WORK / (scope.cells() * all.len())).clamp(ROUNDS.0, ROUNDS.1);
    let rounds = if engine.limits.is_rough { ROUGH_ROUNDS } else { rounds };
    // Pairs may contradict each other, and then each variable's own shares have the last word.
    for (margins, rounds) in [(all, rounds), (singles, 1)] {
        let (parts, totals): (Vec<Scope>, Vec<Vec<f64>>) = margins.into_iter().unzip();
        Blocks::new(groupings, &scope, &parts).rake(&mut cells, &totals, TOLERANCE, rounds);
    }
    let is_held = !relations.is_empty();
    // The noise of a sampled table cancels in the ratio. Within a relation the pairs remove it.
    let is_answer = is_whole && (is_held || sampled.is_none());
    let footing = match is_whole {
        true if is_held && !has_pairs => Footing::Network,
        true => Footing::Pairs,
        false => Footing::Correction,
    };
    Ok(Raked { given, targets, cells, plain: (!is_answer).then_some(plain), footing, estimated: Default::default() })
}

fn completed(engine: &mut Engine, scope: &Scope) -> Result<Option<Rc<Completed>>> {
    scope.variables().try_into().map_or(Ok(None), |axes| across::completed(engine, axes))
}

/// Whether `part` is a preserved table or a look-up.
fn is_kept_exactly(network: &Network, part: &Scope) -> bool {
    match *network.groupings().coarse(part).variables() {
        [a, b] => margins(network).look_ups.iter().any(|&pair| pair == (a, b) || pair == (b, a)),
        _ => true,
    }
}

/// The shares that a wider table is to have in `part`, which meet the `singles` of its axes.
///
/// Thin cells are mostly noise, and raking to all of it would overfit. So each count is drawn toward
/// the `expected` share, as far as the counts are spread no more than chance would spread them, but
/// only within limits that keep the table in agreement with the pair.
fn smoothed(
    network: &Network,
    part: &Scope,
    mut counts: Vec<f64>,
    mut expected: Vec<f64>,
    singles: &[Target],
) -> Vec<f64> {
    let rows: f64 = counts.iter().sum();
    let coarse = network.groupings().coarse(part);
    let own = singles.iter().map(|Target { groups, totals }| {
        let mut totals = vec![0.0; totals.len()];
        groups.iter().zip(&counts).for_each(|(&group, count)| totals[group as usize] += count);
        Target { groups: groups.clone(), totals }
    });
    let unadjusted = expected.clone();
    rake(&mut expected, &own.collect_vec(), 1e-6 * rows, 5);
    let (excess, information) = excess(&counts, &expected, 1.0);
    let strength =
        if is_kept_exactly(network, part) { 1e-9 } else { (information / excess.max(1e-9)).clamp(1e-9, 1e12) };
    let is_known = product(part.variables().iter().map(|&axis| known_groups(network, axis, true)));
    let limits = network.groupings().spread(&vec![SMOOTHED_SHARE * dot(&counts, &is_known); coarse.cells()], part);
    let mut ranges = Vec::with_capacity(counts.len());
    for (count, expected, unadjusted, limit) in izip!(&mut counts, expected, unadjusted, limits) {
        // The more clearly a cell stands out, the less it is moved.
        let limit = limit.min(SMOOTHED_ERRORS.powi(2) * count.max(expected).max(1.0) / (*count - expected).abs());
        // A state that these relations lack, and others have, takes what the network says of it.
        let trace = 1e-12 * unadjusted;
        ranges.push(((*count - limit) / rows + trace, (*count + limit) / rows + trace));
        *count = expected * (*count + strength) / (expected + strength) / rows + trace;
    }
    for _ in 0..SMOOTHING_ROUNDS {
        counts.iter_mut().zip(&ranges).for_each(|(share, &(low, high))| *share = share.max(low).min(high));
        rake(&mut counts, singles, TOLERANCE / 10.0, 10);
    }
    counts
}

/// The chi-square statistic of `counts` beyond what chance makes it, if it has so many times the
/// usual `noise`; and what that excess would be if every cell were off by its own size.
pub fn excess(counts: &[f64], expected: &[f64], noise: f64) -> (f64, f64) {
    counts.iter().zip(expected).fold((0.0, 0.0), |(excess, information), (count, expected)| {
        // The half keeps a cell that expects next to nothing from deciding.
        let weight = 1.0 / (expected + 0.5);
        (excess + ((count - expected).powi(2) - noise * expected) * weight, information + expected * expected * weight)
    })
}
