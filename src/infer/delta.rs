//! How much a network's probability would vary between samples, by the delta method.
//!
//! Each row of each table counts as an independent multinomial sample. The derivative of ln P(event | evidence) by a
//! cell is the difference of its expected counts with and without the event, divided by its probability. That is zero
//! in the tables that the evidence cuts off from the event, and in the cells that it rules out, so neither is visited.

use super::condition::Condition;
use super::engine::Engine;
use super::evidence::Evidence;
use super::plan::check_memory;
use super::trace::Trace;
use crate::data::table::PerVariable;
use crate::error::Result;
use crate::network::Network;
use crate::network::provenance::Provenance;
use foldhash::HashMap;

/// What an engine keeps from one variance to the next.
#[derive(Default)]
pub struct Workspace {
    /// For a variable, one over the effective rows behind each row of its table, plus one.
    noises: HashMap<usize, Vec<f64>>,
    /// For each cell of the table at hand, the change of its expected count. All zero between tables.
    changes: Vec<f64>,
    /// The cells that may not be zero.
    changed: Vec<usize>,
    bytes: usize,
}

/// The size of a simple sample that would give the network's probability with the same variance.
/// `both` is the evidence together with the `event`.
pub fn network_rows(
    engine: &mut Engine,
    provenance: &Provenance,
    event: &Condition,
    given: &Evidence,
    both: &Evidence,
) -> Result<f64> {
    let asked: PerVariable = event.variables().collect();
    if let (Some(before), Some(after)) = (engine.trace_near(&asked, given)?, engine.trace_near(&asked, both)?) {
        let ln = |trace: &Trace| trace.total.ln() + trace.evidence.ln_hard_weights();
        let probability = (ln(&after) - ln(&before)).exp();
        if probability > 0.0 && probability < 1.0 - 1e-12 {
            let variance = variance_of_logarithm(engine, &before, &after)?;
            if variance > 0.0 {
                return Ok((1.0 - probability) / (probability * variance));
            }
        }
    }
    // Nothing varies around 0 or 1, so take the rows that are expected to match the evidence.
    let rows = |variable| provenance.holders(variable).map(|relation| relation.effective_rows()).fold(0.0, f64::max);
    Ok(both.variables().map(rows).fold(f64::MAX, f64::min) * engine.ln_probability(given)?.exp())
}

fn variance_of_logarithm(engine: &mut Engine, before: &Trace, after: &Trace) -> Result<f64> {
    let network = &*before.network;
    let largest = after.tables().map(|variable| network.cells(variable).len()).max().unwrap_or(0);
    let cells = before.backward_cells() + after.backward_cells() + largest;
    check_memory(network, 8.0 * cells as f64, engine.limits.query_bytes)?;
    // A cancelled question drops the workspace, and so leaves no changes behind.
    let mut space = std::mem::take(&mut engine.adjusted.variances);
    let held = space.bytes;
    space.bytes += 8 * largest.saturating_sub(space.changes.len());
    space.changes.resize(largest.max(space.changes.len()), 0.0);

    let (mut variance, beliefs) = (0.0, [before, after].map(Trace::beliefs));
    for variable in after.tables() {
        after.expected_counts(&beliefs[1], variable, |cell, share| space.add(cell, share));
        if after.evidence.cuts_a_bin(variable) {
            variance += of_cut_bins(network, variable, &space, &before.evidence, &after.evidence);
        }
        before.expected_counts(&beliefs[0], variable, |cell, share| space.add(cell, -share));
        variance += space.take_variance(network, variable);
    }
    engine.adjusted.bytes += space.bytes - held;
    engine.adjusted.variances = space;
    Ok(variance)
}

/// Where the event cuts through a bin, the share of the bin is an estimate too. The `space` has the
/// expected counts of the variable's table given `both`.
fn of_cut_bins(network: &Network, variable: usize, space: &Workspace, given: &Evidence, both: &Evidence) -> f64 {
    let size = network.sizes()[variable];
    let is_cut = |&state: &usize| {
        let part = both.weight(variable, state);
        part > 0.0 && part < given.weight(variable, state)
    };
    let of_bin = |state: usize| {
        let share: f64 = space.changed.iter().filter(|&cell| cell % size == state).map(|&at| space.changes[at]).sum();
        let counts = network.model().tables[variable].counts().unwrap_or_default().iter();
        let count: f64 = counts.filter(|(cell, _)| *cell as usize % size == state).map(|(_, count)| count).sum();
        let (whole, part) = (given.weight(variable, state), both.weight(variable, state));
        share.powi(2) * (whole / part - 1.0) / (count * whole + 1.0)
    };
    (0..size).filter(is_cut).map(of_bin).sum()
}

impl Workspace {
    #[inline]
    fn add(&mut self, cell: usize, change: f64) {
        if self.changes[cell] == 0.0 && change != 0.0 {
            self.changed.push(cell);
        }
        self.changes[cell] += change;
    }

    /// The variance that the changes in a variable's table give. It sets them to zero.
    fn take_variance(&mut self, network: &Network, variable: usize) -> f64 {
        let (size, cells) = (network.sizes()[variable], network.cells(variable));
        let noises = self.noises.entry(variable).or_insert_with(|| {
            let mut rows = vec![1.0; cells.len() / size];
            let counts = network.model().tables[variable].counts().unwrap_or_default();
            counts.iter().for_each(|&(cell, count)| rows[cell as usize / size] += count);
            self.bytes += 48 + 8 * rows.len();
            rows.into_iter().map(f64::recip).collect()
        });
        let mut variance = 0.0;
        for cell in self.changed.drain(..) {
            if self.changes[cell] == 0.0 {
                continue;
            }
            let (row, mut squares, mut sum) = (cell / size, 0.0, 0.0);
            for (change, &cell) in self.changes[row * size..][..size].iter_mut().zip(&cells[row * size..]) {
                let change = std::mem::take(change);
                if change != 0.0 && cell > 0.0 {
                    (squares, sum) = (squares + change * change / cell, sum + change);
                }
            }
            variance += (squares - sum * sum).max(0.0) * noises[row];
        }
        variance
    }
}
