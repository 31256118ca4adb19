//! A probability with its sampling interval, its bounds and its basis.

use super::basis::{Basis, coarsened, extrapolated};
use super::bounds::bounds;
use super::condition::Condition;
use super::engine::Engine;
use super::evidence::Evidence;
use super::plan::check_memory;
use super::query;
use super::trace::Trace;
use crate::error::{Error, Result};
use crate::network::provenance::Provenance;
use itertools::{Itertools, izip};
use statrs::distribution::{ContinuousCDF, Normal};

pub struct Estimate {
    pub probability: f64,
    pub interval: Option<(f64, f64)>,
    pub bounds: Option<(f64, f64)>,
    pub basis: String,
}

pub fn estimate(engine: &mut Engine, event: &Condition, evidence: &Evidence, level: f64) -> Result<Option<Estimate>> {
    if !(level > 0.0 && level < 1.0) {
        return Err(Error::invalid("level must be above 0 and below 1").hint("The usual level is 0.95."));
    }
    let Some(probability) = query::probability(engine, event, evidence)? else { return Ok(None) };
    let network = engine.network.clone();
    let Some(provenance) = &network.model().provenance else {
        let basis = "imported model, which has no counts or relations".into();
        return Ok(Some(Estimate { probability, interval: None, bounds: None, basis }));
    };
    let given = evidence.with_known(&network, event.variables());
    let both = given.with_event(&network, event);
    let mut rows = effective_rows(engine, provenance, probability, &given, &both)?;
    let basis = Basis::new(&network, provenance, event, &both);
    let (low, high) = match &basis {
        Basis::Linked(sides) => bounds(engine, sides, &given, &both)?,
        Basis::Observed(observers) => {
            // What is observed is no surer than the rows that observed it.
            rows = rows.min(observers.iter().map(|relation| relation.effective_rows()).sum());
            (probability, probability)
        }
    };
    let (unknown, extrapolated) = extrapolated(engine, &basis, &given)?.unzip();
    let unknown = unknown.unwrap_or(0.0);
    let bounds = ((low.min(probability) - unknown).max(0.0), (high.max(probability) + unknown).min(1.0));
    let remarks = [Some(basis.describe(&network, provenance)), extrapolated, coarsened(&network, event, &given)];
    let basis = remarks.into_iter().flatten().join("; ");
    Ok(Some(Estimate { probability, interval: Some(wilson(probability, rows, level)), bounds: Some(bounds), basis }))
}

/// The size of a simple sample that would give the probability with the same variance.
fn effective_rows(
    engine: &mut Engine,
    provenance: &Provenance,
    probability: f64,
    given: &Evidence,
    both: &Evidence,
) -> Result<f64> {
    let variance =
        if probability > 0.0 && probability < 1.0 - 1e-12 { variance_of_logarithm(engine, given, both)? } else { 0.0 };
    if variance > 0.0 {
        return Ok((1.0 - probability) / (probability * variance));
    }
    // Nothing varies around 0 or 1, so take the rows that are expected to match the evidence.
    let rows = |variable| provenance.holders(variable).map(|relation| relation.effective_rows()).fold(0.0, f64::max);
    Ok(both.variables().map(rows).fold(f64::MAX, f64::min) * engine.ln_probability(given)?.exp())
}

/// The delta method, with each row of each table as an independent multinomial sample. The
/// derivative of ln P(both | given) by a cell is the difference of its two expected counts,
/// divided by its probability.
fn variance_of_logarithm(engine: &mut Engine, given: &Evidence, both: &Evidence) -> Result<f64> {
    let (Some(before), Some(after)) = (engine.trace(&[], given.clone())?, engine.trace(&[], both.clone())?) else {
        return Ok(0.0);
    };
    let largest = after.tables().map(|variable| engine.network.combinations(engine.network.family(variable)));
    let cells = 2 * (before.arena.len() + after.arena.len());
    check_memory(&engine.network, 8.0 * (cells as f64 + largest.fold(0.0, f64::max)), engine.limits.query_bytes)?;
    let (mut variance, beliefs) = (0.0, [&before, &after].map(Trace::beliefs));
    for variable in after.tables() {
        let (size, cells) = (engine.network.sizes()[variable], engine.network.cells(variable));
        let mut changes = vec![0.0; cells.len()];
        after.expected_counts(&beliefs[1], variable, |cell, share| changes[cell] += share);
        let mut shares = vec![0.0; size];
        changes.chunks(size).for_each(|row| shares.iter_mut().zip(row).for_each(|(sum, share)| *sum += share));
        before.expected_counts(&beliefs[0], variable, |cell, share| changes[cell] -= share);
        let (mut row_counts, mut state_counts) = (vec![0.0; cells.len() / size], vec![0.0; size]);
        for &(cell, count) in engine.network.model().tables[variable].counts().unwrap_or_default() {
            row_counts[cell as usize / size] += count;
            state_counts[cell as usize % size] += count;
        }
        for (changes, cells, rows) in izip!(changes.chunks(size), cells.chunks(size), row_counts) {
            let changes = changes.iter().zip(cells).filter(|(_, cell)| **cell > 0.0);
            let (squares, sum) = changes
                .fold((0.0, 0.0), |(squares, sum), (change, cell)| (squares + change * change / cell, sum + change));
            variance += (squares - sum * sum).max(0.0) / (rows + 1.0);
        }
        // Where the event cuts through a bin, the share of the bin is an estimate too.
        for (state, count) in state_counts.into_iter().enumerate().take_while(|_| both.term(variable).is_some()) {
            let (whole, part) = (given.weight(variable, state), both.weight(variable, state));
            if part > 0.0 && part < whole {
                variance += shares[state].powi(2) * (whole / part - 1.0) / (count * whole + 1.0);
            }
        }
    }
    Ok(variance)
}

/// Wilson's score interval for a share of so many rows.
pub(super) fn wilson(share: f64, rows: f64, level: f64) -> (f64, f64) {
    let z = -Normal::standard().inverse_cdf((1.0 - level) / 2.0);
    let rows = rows.clamp(1e-12, 1e100);
    let centre = (share * rows + z * z / 2.0) / (rows + z * z);
    let reach = z * (share * (1.0 - share) * rows + z * z / 4.0).sqrt() / (rows + z * z);
    ((centre - reach).max(0.0).min(share), (centre + reach).min(1.0).max(share))
}
