//! Rakes a relation's rows to tables from other relations, in the groups that all of them tell apart.

use crate::data::counting::reweighted;
use crate::data::rake::{Target, rake};
use crate::data::rows::Rows;
use crate::data::table::{PerVariable, Scope, Table};
use crate::data::variable::Variable;
use crate::text::quoted;
use itertools::Itertools;
use petgraph::unionfind::UnionFind;

/// Raking ends when no weight changes by more than this part, or when so many rounds no longer help.
const TOLERANCE: f64 = 1e-9;
const PATIENCE: usize = 50;
/// The factors of tables that disagree about some rows grow apart without end. It also ends at this one.
const DRIFT: f64 = 1e28;
/// A row outside the population keeps this much of its weight, so that it can still be asked about.
pub const TRACE: f64 = 1e-9;

/// For each state, the first of those that some of the `relations` cannot tell it from.
pub fn groups(variable: &Variable, relations: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut merged = UnionFind::new(variable.size());
    for bands in relations.into_iter().filter_map(|relation| variable.bands(relation)) {
        let by_band = (0..bands.len()).into_group_map_by(|&state| bands[state]);
        by_band.values().flat_map(|states| states.iter().tuple_windows()).for_each(|(&a, &b)| _ = merged.union(a, b));
    }
    let mut firsts = vec![usize::MAX; variable.size()];
    let first = |(state, root): (usize, usize)| {
        firsts[root] = firsts[root].min(state);
        firsts[root]
    };
    merged.into_labeling().into_iter().enumerate().map(first).collect()
}

/// The `counts` of a variable's known states, each moved to the first of its group.
pub fn known_by_group(counts: &[f64], variable: &Variable, groups: &[usize]) -> Vec<f64> {
    let mut sums = vec![0.0; variable.states.len()];
    (0..sums.len()).for_each(|state| sums[groups[state]] += counts[state]);
    sums
}

/// A table whose shares other rows are to have, and the relations that it was counted in.
#[derive(Clone)]
pub struct Wanted {
    pub table: Table,
    pub relations: Vec<usize>,
}

/// A wanted table, set against the rows of one relation. A group goes by the number of its first cell.
pub struct Match {
    scope: Scope,
    /// The [`groups`] of each variable of the scope.
    states: Vec<Vec<usize>>,
    /// The group of each cell.
    cells: Vec<u32>,
    /// In shares. Those of the groups that have rows add up to one.
    pub target: Target,
    /// The groups that are wanted and have no rows, with their shares.
    pub lacking: Vec<(usize, f64)>,
    /// The share of the rows, and that of the table, in which a variable is NULL.
    pub null_share: f64,
}

impl Match {
    /// The variables that are never NULL divide the cells into strata. Each stratum is to have its
    /// wanted share. Within it, the rows with a NULL keep their part, and the table shares out the rest.
    pub fn new(variables: &[Variable], relation: usize, rows: &Rows, wanted: &Wanted) -> Self {
        let (scope, theirs) = (wanted.table.scope().clone(), wanted.table.values());
        let of_rows = (0..rows.len).map(|row| scope.cell(|variable| rows.column(variable).get(row))).collect_vec();
        let mut own = vec![0.0; scope.cells()];
        of_rows.iter().enumerate().for_each(|(row, &cell)| own[cell] += rows.mass(row));

        let held = scope.variables().iter().map(|&variable| &variables[variable]).collect_vec();
        let relations = wanted.relations.iter().copied().chain([relation]);
        let states = held.iter().map(|variable| groups(variable, relations.clone())).collect_vec();
        let is_null = |(place, &state): (usize, &usize)| held[place].label(state).is_none();
        let mut has_nulls = vec![false; held.len()];
        for cell in (0..own.len()).filter(|&cell| own[cell] + theirs[cell] > 0.0) {
            scope.states(cell).iter().enumerate().for_each(|state| has_nulls[state.0] |= is_null(state));
        }
        let strides = scope.strides();
        let number = |cell: &PerVariable, is_stratum: bool| -> usize {
            let state = |place: usize| match is_stratum && has_nulls[place] {
                true => held[place].states.len(),
                false => states[place][cell[place]],
            };
            (0..cell.len()).map(|place| strides[place] * state(place)).sum()
        };
        // For each cell: its stratum, whether it is known, and its group.
        let place = |cell: usize| {
            let cell = scope.states(cell);
            let is_known = !cell.iter().enumerate().any(is_null);
            (number(&cell, true), is_known, number(&cell, !is_known))
        };
        let places = (0..own.len()).map(place).collect_vec();
        let sum = |cells: &[f64], key: &dyn Fn(usize, bool, usize) -> Option<usize>| {
            let mut sums = vec![0.0; cells.len()];
            for (&(stratum, is_known, group), mass) in places.iter().zip(cells) {
                key(stratum, is_known, group).into_iter().for_each(|key| sums[key] += mass);
            }
            sums
        };
        let both = |key: &dyn Fn(usize, bool, usize) -> Option<usize>| [sum(&own, key), sum(&theirs, key)];
        let [own_group, their_group] = both(&|_, _, group| Some(group));
        let [own_stratum, their_stratum] = both(&|stratum, _, _| Some(stratum));
        let [own_known, their_known] =
            both(&|stratum, is_known, group| (is_known && own_group[group] > 0.0).then_some(stratum));
        let matched: f64 = their_stratum.iter().zip(&own_stratum).filter(|(_, own)| **own > 0.0).map(|own| own.0).sum();
        let (own_total, their_total) = (rows.total(), wanted.table.total());
        let share = |(group, &(stratum, is_known, _)): (usize, &(usize, bool, usize))| {
            if own_group[group] == 0.0 || matched == 0.0 {
                return own_group[group] / own_total;
            }
            let part = match is_known && their_known[stratum] > 0.0 {
                true => own_known[stratum] * their_group[group] / their_known[stratum],
                false => own_group[group],
            };
            (their_stratum[stratum] / matched * part / own_stratum[stratum]).max(TRACE * own_group[group] / own_total)
        };
        let totals = places.iter().enumerate().map(share).collect();
        let is_lacking = |&group: &usize| places[group].1 && their_group[group] > 0.0 && own_group[group] == 0.0;
        let lacking =
            (0..own.len()).filter(is_lacking).map(|group| (group, their_group[group] / their_total)).collect();
        let nulls = (0..own.len()).filter(|&cell| !places[cell].1);
        let null_share = nulls.map(|cell| own[cell] / own_total + theirs[cell] / their_total).sum();
        let cells = places.iter().map(|place| place.2 as u32).collect_vec();
        let target = Target { groups: of_rows.into_iter().map(|cell| cells[cell]).collect(), totals };
        Self { scope, states, cells, target, lacking, null_share }
    }

    /// The labels of the first cell of a group.
    pub fn labels<'a>(&self, variables: &'a [Variable], group: usize) -> impl Iterator<Item = &'a str> {
        let states = self.scope.variables().iter().zip(self.scope.states(group));
        states.filter_map(|(&variable, state)| variables[variable].label(state))
    }

    /// A group in words, such as `region = "city" and sex = "F"`.
    pub fn describe(&self, variables: &[Variable], group: usize) -> String {
        let term = |((&variable, states), first): ((&usize, &Vec<usize>), usize)| {
            let (variable, last) =
                (&variables[variable], states.iter().rposition(|&own| own == first).unwrap_or(first));
            let label = |state| variable.label(state).map_or("NULL".into(), quoted);
            format!("{} = {}", variable.name, [first, last].into_iter().dedup().map(label).join(" to "))
        };
        self.scope.variables().iter().zip(&self.states).zip(self.scope.states(group)).map(term).join(" and ")
    }
}

/// The tables by which the `masses` of some rows are to be multiplied to meet the `matches`, as
/// nearly as so many `rounds` bring them. The last one is met in any case.
fn fit(mut masses: Vec<f64>, matches: Vec<Match>, rounds: usize) -> Vec<Table> {
    let total: f64 = masses.iter().sum();
    masses.iter_mut().for_each(|mass| *mass /= total);
    let (layouts, targets): (Vec<_>, Vec<_>) =
        matches.into_iter().map(|own| ((own.scope, own.cells), own.target)).unzip();
    let mut factors = targets.iter().map(|target| vec![1.0; target.totals.len()]).collect_vec();
    let mut before = f64::MAX;
    for round in 1..=rounds {
        let steps = rake(&mut masses, &targets, 0.0, 1);
        factors.iter_mut().flatten().zip(steps.iter().flatten()).for_each(|(factor, step)| *factor *= step);
        let is_settled = steps.iter().flatten().all(|step| (step - 1.0).abs() <= TOLERANCE);
        let drifts = factors.iter().flatten().any(|factor| !(1.0 / DRIFT..DRIFT).contains(factor));
        let is_stuck = round % PATIENCE == 0 && {
            let miss = targets.iter().map(|target| target.miss(&masses)).fold(0.0, f64::max);
            miss > 0.98 * std::mem::replace(&mut before, miss)
        };
        if is_settled || drifts || is_stuck {
            break;
        }
    }
    let table = |((scope, cells), factors): ((Scope, Vec<u32>), Vec<f64>)| {
        Table::dense(scope, cells.into_iter().map(|group| factors[group as usize].clamp(1e-40, 1e40)).collect())
    };
    layouts.into_iter().zip(factors).map(table).collect()
}

/// Adds to a relation's `factors` those under which its rows meet the `wanted` tables.
pub fn meet(
    variables: &[Variable],
    (relation, rows): (usize, &Rows),
    wanted: &[Wanted],
    factors: &mut Vec<Table>,
    rounds: usize,
) {
    if !wanted.is_empty() {
        let matches = wanted.iter().map(|wanted| Match::new(variables, relation, rows, wanted)).collect();
        factors.extend(fit(reweighted(rows, factors), matches, rounds));
    }
}
