//! How sure an answer is that one relation holds.

use super::adjust::cache::Weights;
use super::adjust::{Footing, holders};
use super::delta::network_rows;
use super::engine::Engine;
use super::estimate::Answered;
use super::evidence::Evidence;
use super::interval::{FEW_VARIABLES, wilson, with_own_share, z};
use super::query::Probability;
use crate::error::Result;
use crate::network::Network;
use crate::network::margins::Margins;
use crate::network::provenance::Relation;
use itertools::Itertools;
use std::rc::Rc;

/// Each of the `observers` holds the whole question.
pub fn interval(engine: &mut Engine, question: &Answered, observers: &[&Relation]) -> Result<(f64, f64)> {
    let (network, Answered { event, given, both, variables, found, level, .. }) = (engine.network.clone(), question);
    let (provenance, probability) = (network.provenance("an interval")?, found.value);
    // What is observed is no surer than the rows that observed it.
    let observed: f64 = observers.iter().map(|relation| relation.effective_rows()).sum();
    let Some(margins) = &network.model().margins else {
        return Ok(wilson(probability, network_rows(engine, provenance, event, given, both)?.min(observed), *level));
    };
    let relations = holders(&network, variables);
    let all = worth(engine, &relations, question.evidence)?;
    let rows = match found.share {
        _ if found.footing == Footing::Network => observed * engine.remembered_probability(given)?,
        Some(share) if found.footing == Footing::Counts && !is_interpolated(&network, &found.layout.axes(), both) => {
            let is_exact = margins.relations[relations[0]].is_published;
            return Ok(if is_exact { (probability, probability) } else { wilson(probability, all * share, *level) });
        }
        _ if variables.len() > FEW_VARIABLES => network_rows(engine, provenance, event, given, both)?.min(all),
        Some(share) => all * share,
        None => all * engine.remembered_probability(given)?,
    };
    let mut misfit = misfit(&network, margins, &relations, variables, found);
    if margins.tie_left_out > 0.0 && lacks_a_pair(&network, margins, &relations, variables) {
        // A correlation of ρ moves a share p, in a part q of the rows, by ρ √(p (1 − p) (1 − q) / q).
        let part = engine.remembered_probability(given)?.clamp(f64::MIN_POSITIVE, 1.0);
        let odds = if given.count() == 0 { 1.0 } else { (1.0 - part) / part };
        misfit = misfit.max(margins.tie_left_out * odds / z(0.95).powi(2));
    }
    Ok(with_own_share(probability, 1.0 / (1.0 / rows + misfit), *level))
}

/// Whether two of a few `variables` have no margin in any of the `relations`.
fn lacks_a_pair(network: &Network, margins: &Margins, relations: &[usize], variables: &[usize]) -> bool {
    let is_lacking = |pair: [usize; 2]| {
        relations.iter().all(|&relation| margins.scopes(relation, &pair, network.groupings()).is_empty())
    };
    variables.len() <= FEW_VARIABLES && variables.iter().copied().sorted().array_combinations().any(is_lacking)
}

/// The effective rows of some relations, if all were weighted as unequally as those that meet the `evidence`.
/// Times the share of those, it is Kish's size of their group: exactly so for one variable.
pub fn worth(engine: &mut Engine, relations: &[usize], evidence: &Evidence) -> Result<f64> {
    let (network, mut all) = (engine.network.clone(), 0.0);
    let margins = network.model().margins.as_ref().expect("relations answer by their margins");
    for &relation in relations {
        let weights = weights(engine, margins, relation)?;
        let factor = |(variable, sums): &(usize, Vec<[f32; 2]>)| {
            let sum = |which: usize| -> f64 {
                let states = evidence.states_left(&network, *variable);
                states.map(|state| evidence.weight(*variable, state) * f64::from(sums[state][which])).sum()
            };
            Some(sum(0) / sum(1)).filter(|factor| factor.is_normal())
        };
        let factors = weights.iter().filter(|(variable, _)| evidence.has(*variable)).filter_map(factor);
        // Variables may repeat each other, so the gains of several are not multiplied, and nor are their losses.
        let (least, most) = factors.fold((1.0, 1.0), |ends, own| (own.min(ends.0), own.max(ends.1)));
        all += margins.relations[relation].rows * least * most;
    }
    Ok(all)
}

fn weights(engine: &mut Engine, margins: &Margins, relation: usize) -> Result<Weights> {
    if let Some(known) = engine.adjusted.weights.get(&relation) {
        return Ok(known.clone());
    }
    let mut all = Vec::new();
    for (variable, &size) in engine.network.sizes().iter().enumerate() {
        all.extend(margins.weights(relation, variable, size)?.map(|sums| (variable, sums)));
    }
    engine.adjusted.bytes += all.iter().map(|(_, sums)| 48 + size_of_val(&sums[..])).sum::<usize>();
    Ok(engine.adjusted.weights.entry(relation).or_insert(Rc::from(all)).clone())
}

/// Whether a range cuts a bin that a table of these `axes` does not have the pieces of.
fn is_interpolated(network: &Network, axes: &[usize], both: &Evidence) -> bool {
    both.variables().any(|variable| both.cuts_a_bin(variable) && !axes.contains(&network.groupings().finest(variable)))
}

/// The variance beyond sampling that was measured for such a table, as a multiple of p(1 − p).
fn misfit(network: &Network, margins: &Margins, relations: &[usize], variables: &[usize], found: &Probability) -> f64 {
    let is_as_measured =
        found.footing == Footing::Pairs && !found.layout.axes().iter().any(|&axis| network.groupings().is_fine(axis));
    let of_relation = |&relation: &usize| margins.relations[relation].misfit_of(variables, is_as_measured);
    relations.iter().map(of_relation).fold(0.0, f64::max)
}
