//! Rakes a table of many axes in few passes over its cells.
//!
//! The axes are split into three blocks, so every pair of axes avoids one of them. The table is summed over that
//! block, the sums are raked to all margins that avoid it, and the table is scaled as they were. That equals raking
//! the table to those margins one by one, and takes three passes where eight axes would take 36. The sums are split
//! in the same way.

use crate::data::groupings::Groupings;
use crate::data::rake::{Target, rake};
use crate::data::table::Scope;
use crate::interrupt;
use itertools::{Itertools, izip};
use std::cmp::Reverse;
use std::ops::Range;

/// A table with no more cells is not split.
const FEW_CELLS: usize = 200;

/// Some parts of a table's scope, arranged by the blocks that they avoid.
pub struct Blocks {
    /// The parts that avoid none, and their positions among all parts.
    targets: Vec<Target>,
    places: Vec<usize>,
    blocks: Vec<Block>,
}

struct Block {
    /// The combinations of its own axes, and of those after it.
    own: usize,
    after: usize,
    /// The table without those axes, and the parts that lie in it.
    sums: Vec<f64>,
    rest: Blocks,
}

impl Blocks {
    /// Each of the `parts` has some of the axes of `scope`.
    pub fn new(groupings: &Groupings, scope: &Scope, parts: &[Scope]) -> Self {
        Self::of_numbered(groupings, scope, parts.iter().enumerate().collect())
    }

    fn of_numbered(groupings: &Groupings, scope: &Scope, mut parts: Vec<(usize, &Scope)>) -> Self {
        let combinations = |axes: Range<usize>| scope.sizes()[axes].iter().product::<usize>();
        let mut blocks = Vec::new();
        for range in thirds(scope).into_iter().sorted_by_key(|range| Reverse(combinations(range.clone()))) {
            let axes = &scope.variables()[range.clone()];
            let avoids = |(_, part): &mut (usize, &Scope)| !part.variables().iter().any(|axis| axes.contains(axis));
            let inside = parts.extract_if(.., avoids).collect_vec();
            if !inside.is_empty() {
                let rest = scope.filter(|axis| !axes.contains(&axis));
                blocks.push(Block {
                    own: combinations(range.clone()),
                    after: combinations(range.end..scope.sizes().len()),
                    sums: vec![0.0; rest.cells()],
                    rest: Self::of_numbered(groupings, &rest, inside),
                });
            }
        }
        // The last axes are the ones asked about, so their margins are met last.
        blocks.sort_by_key(|block| block.after);
        let target = |part: &Scope| Target { groups: groupings.cells_in(scope, part), totals: vec![0.0; part.cells()] };
        let (places, targets) = parts.into_iter().map(|(place, part)| (place, target(part))).unzip();
        Self { targets, places, blocks }
    }

    /// Sets the entry of `sums` for each part to the `cells` summed to that part.
    pub fn sum(&mut self, cells: &[f64], sums: &mut [Vec<f64>]) {
        for (target, &place) in self.targets.iter().zip(&self.places) {
            sums[place] = vec![0.0; target.totals.len()];
            cells.iter().zip(&target.groups).for_each(|(cell, &group)| sums[place][group as usize] += cell);
        }
        for block in &mut self.blocks {
            block.sum_out(cells);
            block.rest.sum(&block.sums, sums);
        }
    }

    /// As [`rake`], with the `totals` of each part.
    pub fn rake(&mut self, cells: &mut [f64], totals: &[Vec<f64>], tolerance: f64, rounds: usize) {
        self.aim_at(totals);
        (0..rounds).any(|_| self.round(cells) <= tolerance);
    }

    fn aim_at(&mut self, totals: &[Vec<f64>]) {
        self.targets.iter_mut().zip(&self.places).for_each(|(target, &at)| target.totals.clone_from(&totals[at]));
        self.blocks.iter_mut().for_each(|block| block.rest.aim_at(totals));
    }

    /// Scales the `cells` to each part once. Returns the furthest that a group was from its total.
    fn round(&mut self, cells: &mut [f64]) -> f64 {
        let factors = rake(cells, &self.targets, 0.0, 1);
        let groups = self.targets.iter().zip(&factors).flat_map(|(target, factors)| target.totals.iter().zip(factors));
        let mut worst = groups.map(|(total, factor)| (total / factor - total).abs()).fold(0.0, f64::max);
        for block in &mut self.blocks {
            block.sum_out(cells);
            let mut factors = block.sums.clone();
            worst = worst.max(block.rest.round(&mut factors));
            for (factor, &sum) in factors.iter_mut().zip(&block.sums) {
                *factor = if sum >= f64::MIN_POSITIVE { *factor / sum } else { 0.0 };
            }
            block.scale(cells, &factors);
        }
        worst
    }
}

impl Block {
    fn sum_out(&mut self, cells: &[f64]) {
        interrupt::check();
        for (sums, slab) in izip!(self.sums.chunks_exact_mut(self.after), cells.chunks_exact(self.own * self.after)) {
            if let [sum] = sums {
                *sum = slab.iter().sum();
                continue;
            }
            sums.fill(0.0);
            for row in slab.chunks_exact(self.after) {
                sums.iter_mut().zip(row).for_each(|(sum, cell)| *sum += cell);
            }
        }
    }

    /// There is a factor for each of the sums.
    fn scale(&self, cells: &mut [f64], factors: &[f64]) {
        for (factors, slab) in izip!(factors.chunks_exact(self.after), cells.chunks_exact_mut(self.own * self.after)) {
            if let [factor] = *factors {
                slab.iter_mut().for_each(|cell| *cell *= factor);
                continue;
            }
            for row in slab.chunks_exact_mut(self.after) {
                row.iter_mut().zip(factors).for_each(|(cell, factor)| *cell *= factor);
            }
        }
    }
}

/// Three runs of axes, of which the smallest has as many combinations as it can. None if splitting would not pay.
fn thirds(scope: &Scope) -> Vec<Range<usize>> {
    let sizes = if scope.cells() > FEW_CELLS { scope.sizes() } else { &[] };
    let splits = (1..sizes.len()).array_combinations().map(|[a, b]| vec![0..a, a..b, b..sizes.len()]);
    let least = |runs: &Vec<Range<usize>>| runs.iter().map(|run| sizes[run.clone()].iter().product::<usize>()).min();
    splits.max_by_key(least).unwrap_or_default()
}
