//! What always held in a pair of variables, and is no coincidence.

use crate::data::bins::Unit;
use crate::data::table::Table;
use crate::data::variable::{Domain, Variable};
use crate::error::Result;
use crate::infer::adjust::{across, listed, pair};
use crate::infer::engine::Engine;
use crate::network::Network;
use fixedbitset::FixedBitSet;
use itertools::Itertools;

/// That no row does something is a rule if so many would by chance.
pub const EXPECTED_ROWS: f64 = 10.0;
/// No order is sought in a larger pair.
const MOST_CELLS: usize = 1 << 20;
/// A cell with fewer rows has none. Those that a margin leaves to the network are never quite zero.
pub const NO_ROWS: f64 = 1e-4;

/// How many groups of an axis lie in order. The others are labels, or NULL.
pub fn ordered_groups(network: &Network, axis: usize) -> usize {
    let variable = &network.variables()[network.groupings().variable(axis)];
    match variable.domain {
        Domain::Labels { ordered: false, .. } => 0,
        _ => network.groupings().sizes[axis] - usize::from(variable.nullable),
    }
}

/// Among so many groups, the empty ones that `expect` enough rows, each by itself or with its empty
/// neighbours among the first `ordered` ones.
pub fn gaps(
    size: usize,
    ordered: usize,
    is_empty: impl Fn(usize) -> bool,
    expect: impl Fn(usize) -> f64,
) -> Vec<usize> {
    let empty = (0..size).filter(|&group| is_empty(group)).collect_vec();
    let runs = empty.chunk_by(|&a, &b| b == a + 1 && b < ordered);
    runs.filter(|run| run.iter().map(|&group| expect(group)).sum::<f64>() >= EXPECTED_ROWS).flatten().copied().collect()
}

/// What a count is multiplied by to give the rows that it expects by chance beside so many of `all`.
/// Where one variable determines the other, any row is enough.
pub fn chance(network: &Network, [a, b]: [usize; 2], rows: f64, all: f64) -> f64 {
    let look_ups = network.model().margins.as_ref().map_or(&[][..], |margins| &margins.look_ups);
    if rows > 0.0 && look_ups.iter().any(|&pair| pair == (a, b) || pair == (b, a)) { 1e9 } else { rows / all }
}

/// The counts of two axes, if a large relation holds them.
pub fn counted(engine: &mut Engine, axes: [usize; 2]) -> Result<Option<Table>> {
    let [a, b] = axes.map(|axis| engine.network.groupings().variable(axis));
    if across::tie(&engine.network, a, b).is_some() { Ok(None) } else { pair(engine, axes) }
}

fn sums(table: &Table) -> [Vec<f64>; 2] {
    [0, 1].map(|place| table.sum_to(table.scope().axes().skip(place).take(1).collect()).values().into_owned())
}

/// The cells of a pair that no row can be in.
pub fn zeros(network: &Network, table: &Table) -> FixedBitSet {
    let (cells, sums, all) = (table.values(), sums(table), table.total());
    let (axes, sizes) = (table.scope().variables(), table.scope().sizes());
    let (variables, mut zeros) = ([0, 1].map(|place| network.groupings().variable(axes[place])), FixedBitSet::new());
    for (along, fixed) in [(0, 1), (1, 0)] {
        let strides = [sizes[1], 1];
        for (other, &rows) in sums[fixed].iter().enumerate() {
            let (cell, scale) =
                (|own: usize| own * strides[along] + other * strides[fixed], chance(network, variables, rows, all));
            let is_empty = |own: usize| cells[cell(own)] < NO_ROWS;
            let found =
                gaps(sizes[along], ordered_groups(network, axes[along]), is_empty, |own| sums[along][own] * scale);
            zeros.extend(found.into_iter().map(cell));
        }
    }
    zeros
}

/// The least and the greatest value of each known group of an axis. Empty for labels.
fn extents(network: &Network, axis: usize) -> Vec<(f64, f64)> {
    let variable = network.groupings().variable(axis);
    match (&network.variables()[variable].domain, network.groupings().pieces(variable)) {
        (Domain::Points { points, .. }, _) => points.iter().map(|&point| (point, point)).collect(),
        (_, Some(fine)) if axis != variable => fine.pieces.iter().map(|piece| (piece.low, piece.high)).collect(),
        (Domain::Bins(bins), _) => bins.pieces.iter().map(|own| (own[0].low, own[own.len() - 1].high)).collect(),
        _ => Vec::new(),
    }
}

/// Whether the first of two variables was never above the second, and whether it was never below it.
pub fn order(network: &Network, pair: [usize; 2]) -> Result<[bool; 2]> {
    let kind = |variable: &Variable| variable.unit().map(|unit| unit == Unit::Day);
    let [a, b] = pair.map(|own| kind(&network.variables()[own]));
    let mut holds = [a.is_some() && a == b; 2];
    // The bins are quicker to rule an order out, and only the pieces can show it.
    for (axes, is_last) in [(pair, false), (pair.map(|own| network.groupings().finest(own)), true)] {
        let Some(table) = (if holds == [false; 2] || network.groupings().scope(axes).cells() > MOST_CELLS {
            None
        } else {
            listed(network, axes)?
        }) else {
            return Ok([false; 2]);
        };
        let (cells, [rows, columns], all) = (table.values(), sums(&table), table.total());
        let (mut counted, mut expected) = ([0.0; 2], [0.0; 2]);
        let [first, second] = axes.map(|axis| extents(network, axis));
        for ((row, a), (column, b)) in first.iter().enumerate().cartesian_product(second.iter().enumerate()) {
            if let Some(side) = [a.0 > b.1, a.1 < b.0].into_iter().position(|is_so| is_so) {
                counted[side] += cells[row * columns.len() + column];
                expected[side] += rows[row] * columns[column] / all;
            }
        }
        holds = [0, 1].map(|side| holds[side] && counted[side] < 0.5 && (!is_last || expected[side] >= EXPECTED_ROWS));
    }
    Ok(holds)
}
