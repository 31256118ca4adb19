//! Probabilities, distributions, modes and means. All are over the known values of what is asked.

use super::condition::{Condition, Term};
use super::engine::Engine;
use super::evidence::{Evidence, HARD};
use crate::data::bins::Unit;
use crate::data::variable::Domain;
use crate::error::{Error, Kind, Result};
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::network::skips::Filter;
use crate::text::{grouped, quoted};
use itertools::Itertools;
use smallvec::SmallVec;

/// The most rows of a joint table.
const MAX_COMBINATIONS: f64 = 1e6;
/// Up to this many combinations, the most probable one is read from their table.
const LISTED_COMBINATIONS: f64 = 256.0;

pub type Distribution = SmallVec<[f64; 16]>;

/// The first position of the largest weight. Weights within rounding of it count as equal.
pub(super) fn mode(weights: impl Iterator<Item = f64>) -> usize {
    weights.enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 * (1.0 + 1e-12) { next } else { best }).0
}

/// P(event | evidence), by the chain rule.
#[inline]
pub fn probability(engine: &mut Engine, event: &Condition, evidence: &Evidence) -> Result<Option<f64>> {
    match &event.terms[..] {
        _ if event.has_null
            || event.variables().any(|variable| is_never_known(&engine.network, variable, evidence)) =>
        {
            Ok(None)
        }
        [] => Ok(engine.posterior(&[], evidence)?.map(|_| 1.0)),
        [only] => probability_of(engine, only, evidence),
        terms => {
            let network = engine.network.clone();
            let (mut evidence, mut product) = (evidence.with_known(&network, event.variables()), 1.0);
            for term in terms {
                let Some(probability) = probability_of(engine, term, &evidence)? else { return Ok(None) };
                product *= probability;
                if probability == 0.0 {
                    break;
                }
                evidence.restrict(&network, term.variable, term.selection.clone());
            }
            Ok(Some(product))
        }
    }
}

#[inline]
fn probability_of(engine: &mut Engine, term: &Term, evidence: &Evidence) -> Result<Option<f64>> {
    let variable = &engine.network.variables()[term.variable];
    let (known, given) = (variable.states.len(), evidence.term(term.variable));
    let both = given.map(|given| given.selection.intersect(&term.selection).weights(variable));
    let Some(posterior) = engine.posterior(&[term.variable], evidence)? else { return Ok(None) };
    let weigh =
        |weights: &[f64]| posterior.iter().zip(weights).map(|(probability, weight)| probability * weight).sum::<f64>();
    let whole = given.map_or_else(|| posterior[..known].iter().sum(), |given| weigh(&given.weights));
    Ok((whole > 0.0).then(|| (weigh(both.as_ref().unwrap_or(&term.weights)) / whole).min(1.0)))
}

/// The joint distribution of distinct `variables`, the last varying fastest. Cells with a
/// hidden state are there, and zero.
pub fn distribution(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Distribution>> {
    if variables.iter().any(|&variable| is_never_known(&engine.network, variable, evidence)) {
        return Ok(None);
    }
    let Some(mut cells) = engine.posterior(variables, evidence)?.map(Distribution::from_slice) else {
        return Ok(None);
    };
    let mut stride = cells.len();
    for &position in variables {
        let variable = &engine.network.variables()[position];
        stride /= variable.size();
        if variable.nullable || evidence.has(position) {
            for (run, state) in cells.chunks_exact_mut(stride).zip((0..variable.size()).cycle()) {
                let weight = if state < variable.states.len() { evidence.weight(position, state) } else { 0.0 };
                run.iter_mut().for_each(|cell| *cell *= weight);
            }
        }
    }
    Ok((normalize(&mut cells) > 0.0).then_some(cells))
}

/// A [`distribution`] that is small enough to be returned as rows.
pub fn joint(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Distribution>> {
    let rows: f64 =
        variables.iter().map(|&variable| engine.network.variables()[variable].states.len() as f64).product();
    if rows > MAX_COMBINATIONS {
        return Err(Error::limit(format!("the joint table would have {} rows", grouped(rows)))
            .detail(format!("The limit is {}.", grouped(MAX_COMBINATIONS)))
            .hint("Ask about fewer variables, or draw rows with lrbn_sample."));
    }
    distribution(engine, variables, evidence)
}

pub fn predict(engine: &mut Engine, variable: usize, evidence: &Evidence) -> Result<Option<usize>> {
    Ok(distribution(engine, &[variable], evidence)?.map(|cells| mode(cells.into_iter())))
}

/// The most probable states of distinct `variables`, with all others summed out.
pub fn most_probable(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Vec<usize>>> {
    if engine.network.combinations(variables.iter().copied()) <= LISTED_COMBINATIONS {
        return Ok(distribution(engine, variables, evidence)?
            .map(|cells| engine.network.states_at(variables, mode(cells.into_iter()))));
    }
    if variables.iter().any(|&variable| is_never_known(&engine.network, variable, evidence)) {
        return Ok(None);
    }
    let evidence = evidence.with_known(&engine.network, variables.iter().copied());
    Ok(engine.trace(variables, evidence)?.map(|trace| {
        let mut states = trace.evidence.states.clone();
        trace.choose(&mut states, |weights| mode(weights));
        variables.iter().map(|&variable| states[variable].into()).collect()
    }))
}

pub fn mean(engine: &mut Engine, position: usize, evidence: &Evidence) -> Result<Option<f64>> {
    let variable = &engine.network.variables()[position];
    if matches!(variable.domain, Domain::Labels { .. }) || variable.unit() == Some(Unit::Day) {
        return Err(Error::new(Kind::WrongType, format!("variable {} is not numeric", quoted(&variable.name)))
            .hint("Use lrbn_dist or lrbn_predict."));
    }
    let Some(cells) = distribution(engine, &[position], evidence)? else { return Ok(None) };
    let mean = |state: usize| match &engine.network.variables()[position].domain {
        Domain::Points { points, .. } => points[state],
        Domain::Bins(bins) => {
            let segments = evidence.segments(position, bins, state);
            let whole: f64 = segments.iter().map(|segment| segment.weight).sum();
            segments.iter().map(|segment| segment.weight / whole * segment.mean(bins, state)).sum()
        }
        Domain::Boolean | Domain::Labels { .. } => state as f64,
    };
    Ok(Some(
        cells.iter().enumerate().filter(|(_, share)| **share > 0.0).map(|(state, share)| share * mean(state)).sum(),
    ))
}

/// Whether the evidence leaves only groups in which `variable` was never known, so that there
/// is nothing to say about its values.
#[inline]
fn is_never_known(network: &Network, variable: usize, evidence: &Evidence) -> bool {
    let rules_out = |filter: &Filter| {
        let variables = filter.scope.variables();
        if !variables.iter().all(|&other| evidence.has(other)) {
            return false;
        } else if variables.iter().all(|&other| evidence.roles[other] == HARD) {
            return filter.find(|other| evidence.states[other].into()) == Some(true);
        }
        let left = variables.iter().map(|&other| evidence.states_left(network, other).collect_vec());
        left.multi_cartesian_product().all(|states| {
            filter.find(|other| states[variables.iter().take_while(|&&own| own != other).count()]) == Some(true)
        })
    };
    network.model().skips.as_ref().is_some_and(|skips| skips.of[variable].filters.iter().any(rules_out))
}
