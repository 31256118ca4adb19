//! How sure a probability is.

use super::engine::Engine;
use super::evidence::Evidence;
use super::plan::check_memory;
use super::trace::Trace;
use crate::error::Result;
use crate::network::provenance::Provenance;
use itertools::izip;
use statrs::distribution::{ContinuousCDF, Normal};

/// With more variables, the evidence of a question is in too few rows to say what it rests on.
pub const FEW_VARIABLES: usize = 4;

/// The size of a simple sample that would give the network's probability with the same variance.
pub fn network_rows(engine: &mut Engine, provenance: &Provenance, given: &Evidence, both: &Evidence) -> Result<f64> {
    let probability = (engine.ln_probability(both)? - engine.ln_probability(given)?).exp();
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
pub fn wilson(share: f64, rows: f64, level: f64) -> (f64, f64) {
    let z = z(level);
    let rows = rows.clamp(1e-12, 1e100);
    let centre = (share * rows + z * z / 2.0) / (rows + z * z);
    let reach = z * (share * (1.0 - share) * rows + z * z / 4.0).sqrt() / (rows + z * z);
    ((centre - reach).max(0.0).min(share), (centre + reach).min(1.0).max(share))
}

/// As [`wilson`], but also wide enough for the share that so many rows would show.
pub fn with_own_share(share: f64, rows: f64, level: f64) -> (f64, f64) {
    let ((low, high), reach) =
        (wilson(share, rows, level), z(level) * (share * (1.0 - share) / rows.max(1e-12)).sqrt());
    (low.min(share - reach).max(0.0), high.max(share + reach).min(1.0))
}

/// The interval around a `share` with the `square` of a further reach added to that of each of its own.
pub fn widened(share: f64, (low, high): (f64, f64), square: f64) -> (f64, f64) {
    let reach = |end: f64| ((share - end).powi(2) + square).sqrt();
    ((share - reach(low)).max(0.0), (share + reach(high)).min(1.0))
}

/// The normal deviate within which a share of `level` lies.
pub fn z(level: f64) -> f64 {
    -Normal::standard().inverse_cdf((1.0 - level) / 2.0)
}
