//! The share of each state in each group.

use super::Request;
use super::units::units;
use crate::error::Result;
use crate::infer::condition::Condition;
use crate::infer::engine::Engine;
use crate::infer::estimate::{Estimate, Estimator};
use crate::infer::query::distribution;
use crate::infer::selection::Selection;

pub struct Cell<'a> {
    /// The state of each variable that is grouped by, and of the one that is asked about.
    pub group: &'a [usize],
    pub state: usize,
    pub probability: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub lift: Option<f64>,
    pub total: Option<f64>,
    pub rows: Option<f64>,
    pub basis: &'a str,
}

/// Hands each cell to `emit`, group after group.
pub fn crosstab(engine: &mut Engine, request: &Request, mut emit: impl FnMut(Cell) -> Result<()>) -> Result<()> {
    let (network, position) = (engine.network.clone(), request.variable);
    let (variable, units) = (&network.variables()[position], units(&network, position));
    let groups = request.groups(engine, variable.states.len())?;
    let overall = distribution(engine, &[position], request.evidence)?;
    for group in &groups {
        let evidence = request.evidence_of(&network, group);
        let size = request.size(engine, group, &evidence)?;
        let mut estimator = Estimator::new(&network, &evidence, std::iter::once(position), request.level, false);
        for state in 0..variable.states.len() {
            let event = Condition::single(&network, position, Selection::of_states(variable, state..state + 1));
            let Some(Estimate { probability, interval, mut basis, .. }) = estimator.estimate(engine, &event)? else {
                continue;
            };
            let lift = probability.zip(overall.as_ref()).map(|(own, overall)| own / overall[state]);
            basis.extend(units.iter().map(|units| units.remark.as_str()));
            emit(Cell {
                group: &group.states,
                state,
                probability,
                interval,
                lift: lift.filter(|lift| lift.is_finite()),
                total: units.as_ref().map(|units| units.all * size.share * probability.unwrap_or(0.0)),
                rows: size.rows,
                basis: &basis,
            })?;
        }
    }
    Ok(())
}
