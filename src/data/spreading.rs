//! A relation that has a variable only in bands knows nothing of the states within them. Its counts
//! are spread over those, by the shares that the finer relations suggest.

use super::codes::Codes;
use super::counting::{Counted, Counting, Sum};
use super::groupings::Groupings;
use super::rows::Rows;
use super::table::Table;
use super::variable::Variable;
use itertools::Itertools;

/// How the groups of an axis lie in one relation's bands.
struct Spread {
    /// The band of each group.
    bands: Vec<usize>,
    /// The groups of each band, with their shares of it.
    members: Vec<Vec<(usize, f64)>>,
}

impl Spread {
    /// `groups` gives the state of each, and its part of that state's rows.
    fn new(variable: &Variable, relation: usize, groups: impl Iterator<Item = (usize, f64)>) -> Option<Self> {
        let of_states = variable.is_banded_in(relation).then(|| variable.grouping(relation))?;
        let (mut bands, mut members) = (Vec::new(), vec![Vec::new(); variable.size()]);
        for (group, (state, part)) in groups.enumerate() {
            bands.push(usize::from(of_states[state]));
            members[bands[group]].push((group, part * variable.shares.get(state).unwrap_or(&1.0)));
        }
        for own in &mut members {
            let (sum, count) = (own.iter().map(|(_, share)| share).sum::<f64>(), own.len() as f64);
            own.iter_mut().for_each(|(_, share)| *share = if sum > 0.0 { *share / sum } else { 1.0 / count });
            own.retain(|(_, share)| *share > 0.0);
        }
        Some(Self { bands, members })
    }

    /// `place` is that of the axis in the table's scope.
    fn table(&self, table: &Table, place: usize) -> Table {
        crate::interrupt::check();
        let (scope, stride) = (table.scope(), table.scope().strides()[place]);
        let group = |cell: u32| cell as usize / stride % self.bands.len();
        let moved = |cell: u32, to: usize| cell as usize - group(cell) * stride + to * stride;
        let cells = table.nonzero();
        let by_band = cells.iter().map(|&(cell, count)| (moved(cell, self.bands[group(cell)]), count));
        let by_band = Table::summed(scope.clone(), by_band).into_sparse();
        let mut spread = Vec::new();
        for &(cell, count) in by_band.nonzero().iter() {
            spread.extend(self.members[group(cell)].iter().map(|&(to, share)| (moved(cell, to), count * share)));
        }
        Table::summed(scope.clone(), spread.into_iter())
    }

    fn sums(&self, sums: &[Sum]) -> Vec<Sum> {
        let mut spread = vec![Sum::default(); sums.len()];
        for (&Sum { rows, mass, total }, &band) in sums.iter().zip(&self.bands) {
            for &(to, share) in &self.members[band] {
                spread[to].add(&Sum { rows: rows * share, mass: mass * share, total: total * share });
            }
        }
        spread
    }
}

/// Spreads what was counted in `relation`, whichever states of their bands its rows were in.
pub fn counts(
    counted: &mut Counted,
    counting: &Counting,
    relation: usize,
    variables: &[Variable],
    groupings: &Groupings,
) {
    for (axis, &size) in groupings.sizes.iter().enumerate().filter(|(_, size)| **size > 0) {
        let groups = (0..size).map(|group| groupings.state(axis, group));
        let Some(spread) = Spread::new(&variables[groupings.variable(axis)], relation, groups) else { continue };
        for table in &mut counted.tables {
            if let Some(place) = table.scope().variables().iter().position(|&own| own == axis) {
                *table = spread.table(table, place);
            }
        }
        let by_axis = counted.sums.iter_mut().zip(&counting.sums).filter(|(_, (_, by))| *by == axis);
        by_axis.for_each(|(sums, _)| *sums = spread.sums(sums));
    }
}

/// Deals the rows of each band out among its states, for the steps that read rows and not counts.
/// Equal rows are dealt in turn, so they come close to the shares whatever their order.
pub fn rows(rows: &mut Rows, relation: usize, variables: &[Variable]) {
    for (position, variable) in variables.iter().enumerate().filter(|(_, own)| own.bands(relation).is_some()) {
        let states = (0..variable.size()).map(|state| (state, 1.0));
        let Some(spread) = Spread::new(variable, relation, states) else { continue };
        let (mut dealt, mut turns) = (vec![0; rows.len], vec![0.5; variable.size()]);
        for row in rows.by_content(1).into_iter().map(|row| row as usize) {
            let band = spread.bands[rows.column(position).get(row)];
            turns[band] = (turns[band] + (5f64.sqrt() - 1.0) / 2.0).fract();
            let mut rest = turns[band];
            let is_reached = |(_, share): &&(usize, f64)| {
                rest -= share;
                rest < 0.0
            };
            dealt[row] = spread.members[band].iter().find_or_last(is_reached).expect("a band has a state").0 as u16;
        }
        rows.columns[position] = Some(Codes::collect(variable.size(), dealt.into_iter()));
    }
}
