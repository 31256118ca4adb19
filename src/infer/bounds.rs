//! Fréchet bounds: what the relations allow when nothing is assumed about how they combine.
//!
//! The question is split among relations, its *sides*. Within each cell of the variables that all
//! sides share, the model gives every side's own probabilities, and the sides may overlap in any
//! way. With two sides and all their shared variables, the bounds are sharp.

use super::engine::Engine;
use super::evidence::Evidence;
use super::{bands, basis};
use crate::error::{Kind, Result};
use crate::network::provenance::Relation;
use itertools::Itertools;
use std::rc::Rc;

/// Past this many shared cells, shared variables are dropped, which widens the bounds.
const SHARED_CELLS: f64 = (1 << 20) as f64;

/// `both` is the evidence `given` together with the event.
pub fn bounds(engine: &mut Engine, sides: &[&Relation], given: &Evidence, both: &Evidence) -> Result<(f64, f64)> {
    let network = engine.network.clone();
    let mut shared = basis::shared(sides[0], sides).collect_vec();
    shared.sort_by_key(|&variable| (!both.has(variable), network.sizes()[variable]));
    loop {
        if network.combinations(shared.iter().copied()) <= SHARED_CELLS {
            match range(engine, sides, &shared, given, both) {
                Err(error) if error.kind == Kind::Limit && !shared.is_empty() => {}
                range => return range,
            }
        }
        shared.pop();
    }
}

fn range(
    engine: &mut Engine,
    sides: &[&Relation],
    shared: &[usize],
    given: &Evidence,
    both: &Evidence,
) -> Result<(f64, f64)> {
    let pool = bands::pooling(&engine.network, sides, shared, [given, both]);
    let cells = pool(masses(engine, shared, &given.only(|_| false))?);
    let mut of_sides = Vec::new();
    for side in 0..sides.len() {
        let is_own = |variable: usize| {
            !shared.contains(&variable) && sides.iter().position(|side| side.holds(variable)) == Some(side)
        };
        of_sides.push((
            pool(masses(engine, shared, &given.only(is_own))?),
            pool(masses(engine, shared, &both.only(is_own))?),
        ));
    }
    let weights = |evidence: &Evidence| {
        shared.iter().fold(vec![1.0], |weights, &variable| {
            let own: Vec<f64> =
                (0..engine.network.sizes()[variable]).map(|state| evidence.weight(variable, state)).collect();
            weights.iter().cartesian_product(&own).map(|(a, b)| a * b).collect()
        })
    };
    let (given_weights, both_weights) = (weights(given), weights(both));

    // A hit meets the evidence and the event, and a miss only the evidence.
    let (mut fewest_hits, mut most_hits, mut fewest_misses, mut most_misses) = (0.0, 0.0, 0.0, 0.0);
    for (cell, mass) in cells.iter().enumerate().filter(|(cell, _)| given_weights[*cell] > 0.0) {
        let (weight, hit_weight) = (given_weights[cell], both_weights[cell]);
        let met = of_sides.iter().map(|(given, _)| given[cell]);
        let hit = of_sides.iter().map(|(_, both)| both[cell]);
        let forced = |sum: f64| (sum - (sides.len() - 1) as f64 * mass).max(0.0);
        let (least_met, most_met) = (forced(met.clone().sum()), met.clone().fold(*mass, f64::min));
        let (least_hit, most_hit) = (forced(hit.clone().sum()), hit.clone().fold(*mass, f64::min));
        let most_missed = most_met.min(met.sum::<f64>() - hit.sum::<f64>()).max(0.0);
        // The event's terms on shared variables turn the rest of the weight into misses.
        fewest_hits += hit_weight * least_hit;
        most_hits += hit_weight * most_hit;
        fewest_misses += hit_weight * (least_met - most_hit).max(0.0) + (weight - hit_weight) * least_met;
        most_misses += hit_weight * most_missed + (weight - hit_weight) * most_met;
    }
    let share = |hits: f64, misses: f64, otherwise: f64| {
        if hits + misses > 0.0 { (hits / (hits + misses)).clamp(0.0, 1.0) } else { otherwise }
    };
    let can_hit = most_hits > 0.0 || most_misses == 0.0;
    Ok((
        share(fewest_hits, most_misses, f64::from(most_hits > 0.0)),
        share(most_hits, fewest_misses, f64::from(can_hit)),
    ))
}

/// P(cell and evidence) for each cell of `variables`, on which the evidence must be silent.
/// The cells of a report ask for the same ones again and again.
fn masses(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Rc<[f64]>> {
    engine.remembered_table(variables, evidence, |engine| {
        let total = engine.ln_probability(evidence)?.exp();
        Ok(match engine.posterior(variables, evidence)? {
            Some(shares) => shares.iter().map(|share| share * total).collect(),
            None => vec![0.0; engine.network.scope(variables.iter().copied()).cells()].into(),
        })
    })
}
