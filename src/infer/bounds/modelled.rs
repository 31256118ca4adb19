//! The bounds of a model without margins, from the network's distribution of each side.

use super::frechet::{Extremes, Mass, Sampling, Side};
use super::question::Question;
use crate::error::{Kind, Result};
use crate::infer::engine::Engine;
use crate::infer::evidence::Evidence;
use itertools::Itertools;
use std::rc::Rc;

/// Past this many shared cells, shared variables are dropped, which widens the bounds.
const SHARED_CELLS: f64 = (1 << 20) as f64;

pub fn bounds(engine: &mut Engine, question: &Question) -> Result<(f64, f64)> {
    let (network, mut shared) = (engine.network.clone(), question.shared().collect_vec());
    shared.sort_by_key(|&variable| (!question.both.has(variable), network.sizes()[variable]));
    loop {
        if network.combinations(shared.iter().copied()) <= SHARED_CELLS {
            match range(engine, question, &shared) {
                Err(error) if error.kind == Kind::Limit && !shared.is_empty() => {}
                range => return range,
            }
        }
        shared.pop();
    }
}

fn range(engine: &mut Engine, question: &Question, shared: &[usize]) -> Result<(f64, f64)> {
    let (pool, Question { given, both, .. }) = (question.pooling(&engine.network, shared), question);
    let cells = pool(masses(engine, shared, &given.only(|_| false))?);
    let mut of_sides = Vec::new();
    for side in 0..question.sides.len() {
        let is_own = |variable: usize| !shared.contains(&variable) && question.side_of(variable) == Some(side);
        of_sides.push((
            pool(masses(engine, shared, &given.only(is_own))?),
            pool(masses(engine, shared, &both.only(is_own))?),
        ));
    }
    let (mut extremes, mut sides) = (Extremes::default(), Vec::new());
    for (cell, weights) in question.cells(&engine.network, shared).filter(|(cell, _)| cells[*cell] > 0.0) {
        sides.clear();
        sides.extend(of_sides.iter().map(|(met, hit)| {
            let [met, hit, miss] = [met[cell], hit[cell], met[cell] - hit[cell]].map(Mass::exact);
            Side { met, hit, miss }
        }));
        extremes.add(cells[cell], weights, &sides);
    }
    Ok(extremes.range(&Sampling::default()))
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
