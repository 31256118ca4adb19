//! Leaves cells out of margins: those that would show a small group's values, and thin ones where
//! the margins are too large.

use crate::data::groupings::Groupings;
use crate::data::table::Table;
use crate::network::margins::{Margin, Unlisted};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::collections::BinaryHeap;

/// Past this, the largest margins lose their thin cells.
const BUDGET_BYTES: usize = 7 << 20;
/// A margin below this is never thinned.
const SMALL_BYTES: usize = 16 << 10;
const THIN_ROWS: f64 = 5.0;

fn complete(table: Table) -> Margin {
    Margin { table: table.into_sparse(), unlisted: Unlisted::Nothing }
}

/// A table that has been through `min_count`, whose empty cells may have been thin ones.
pub fn rounded(table: Table) -> Margin {
    let is_whole = table.nonzero().len() == table.scope().cells();
    Margin { table: table.into_sparse(), unlisted: if is_whole { Unlisted::Nothing } else { Unlisted::Anywhere } }
}

/// The table with one of its fine axes by bins, for each that it has.
fn coarser(table: &Table, groupings: &Groupings) -> Vec<Table> {
    let axes = table.scope().variables();
    let without = |&fine: &usize| {
        groupings.scope(axes.iter().map(|&axis| if axis == fine { groupings.variable(axis) } else { axis }))
    };
    axes.iter().filter(|&&axis| groupings.is_fine(axis)).map(|fine| groupings.sum_to(table, without(fine))).collect()
}

/// The margins that stand for a table. `pooled` has, for a number and another axis, the groups
/// whose means are not kept. The number's fine groups would show as much, so they get its bins only.
pub fn without_small_groups(
    table: Table,
    pooled: &HashMap<(usize, usize), Vec<u16>>,
    groupings: &Groupings,
) -> Vec<Margin> {
    let &[first, second] = table.scope().variables() else { return vec![complete(table)] };
    let hidden = [(second, first), (first, second)].map(|(number, axis)| {
        pooled
            .get(&(groupings.variable(number), axis))
            .filter(|_| groupings.is_fine(number))
            .cloned()
            .unwrap_or_default()
    });
    if hidden.iter().all(Vec::is_empty) {
        return vec![complete(table)];
    }
    let coarser =
        coarser(&table, groupings).into_iter().flat_map(|table| without_small_groups(table, pooled, groupings));
    let mut margins = coarser.unique_by(|margin| margin.table.scope().clone()).collect_vec();
    let mut margin = Margin { table, unlisted: Unlisted::Within(hidden) };
    let cells = margin.table.nonzero().iter().copied().filter(|&(cell, _)| !margin.is_open(cell as usize)).collect();
    margin.table = Table::sparse(margin.table.scope().clone(), cells);
    margins.push(margin);
    margins
}

/// The margins, each with its relation. While they take too much, the largest gives up its thin
/// cells, and is joined by its coarser tables.
pub fn within_budget(mut margins: Vec<(usize, Margin)>, groupings: &Groupings) -> Vec<(usize, Margin)> {
    let mut bytes: usize = margins.iter().map(|(_, margin)| margin.bytes()).sum();
    let mut largest: BinaryHeap<(usize, usize)> = margins.iter().map(|(_, margin)| margin.bytes()).zip(0..).collect();
    let mut known: HashSet<_> =
        margins.iter().map(|(relation, margin)| (*relation, margin.table.scope().clone())).collect();
    while let Some((own, number)) = largest.pop().filter(|&(own, _)| bytes > BUDGET_BYTES && own > SMALL_BYTES) {
        crate::interrupt::check();
        let (relation, margin) = &mut margins[number];
        let (relation, scope) = (*relation, margin.table.scope().clone());
        if scope.variables().len() != 2 {
            continue;
        }
        let coarser = if margin.is_complete() { coarser(&margin.table, groupings) } else { Vec::new() };
        let thick = margin.table.nonzero().iter().copied().filter(|(_, rows)| *rows >= THIN_ROWS).collect();
        *margin = Margin { table: Table::sparse(scope, thick), unlisted: Unlisted::Anywhere };
        bytes = bytes - own + margin.bytes();
        for margin in coarser.into_iter().filter(|table| known.insert((relation, table.scope().clone()))).map(complete)
        {
            bytes += margin.bytes();
            largest.push((margin.bytes(), margins.len()));
            margins.push((relation, margin));
        }
    }
    margins
}
