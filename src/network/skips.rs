//! Skip patterns: where a variable is NULL because it does not apply, and not as an ordinary gap.
//!
//! Hours of work are practically never known among those whose `employed` is false, so that value
//! *skips* them. Only known values skip: that another variable is NULL, or is known, says nothing.

use crate::data::counter::{Counter, Sparse};
use crate::data::rows::Rows;
use crate::data::variable::Variable;
use crate::error::{Result, verify};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// "Practically never" is less than this part of how often the variable is known where it applies.
const NEVER: f64 = 0.02;
/// A group must be so large that it would have this many known values if the variable applied.
const EXPECTED_ROWS: f64 = 20.0;
/// Patterns are sought in at most twice this many rows of a relation, and confirmed in all.
const SEARCHED_ROWS: usize = 40_000;
/// Variables with more combinations than this are not compared.
const MOST_CELLS: usize = 1 << 22;

/// The values of one or two variables that skip another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filter {
    pub variables: Vec<usize>,
    /// Cells of a table over the variables, in order, each with whether no row at all is an exception.
    pub cells: Vec<(u32, bool)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Skip {
    pub filters: Vec<Filter>,
    /// The variables that are practically never known together with this one, whatever their value.
    pub rivals: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skips {
    /// One for each variable.
    pub of: Vec<Skip>,
    /// The variables that can be NULL, the most often known first, so a filter precedes its follow-up.
    pub order: Vec<usize>,
}

impl Filter {
    /// `Some` if `cell` skips the variable, with whether it does so without exception.
    pub fn find(&self, cell: usize) -> Option<bool> {
        self.cells.binary_search_by_key(&(cell as u32), |entry| entry.0).ok().map(|place| self.cells[place].1)
    }
}

/// The rows in one cell of some other variables, and those of them in which the variable is known.
#[derive(Clone, Copy)]
struct Group {
    cell: u32,
    rows: f64,
    known: f64,
}

fn totals(groups: &[Group]) -> (f64, f64) {
    groups.iter().fold((0.0, 0.0), |(rows, known), group| (rows + group.rows, known + group.known))
}

fn skipping(groups: &[Group]) -> impl Iterator<Item = &Group> {
    let (rows, known) = totals(groups);
    // How often it is known among the neighbours of a known value, in the same group.
    let of_several = groups.iter().filter(|group| group.rows > 1.0 && group.known > 1.0);
    let clustered = of_several.map(|group| group.known * (group.known - 1.0) / (group.rows - 1.0)).sum::<f64>() / known;
    let (overall, usual) = (known / rows, clustered.max(known / rows));
    groups.iter().filter(move |group| {
        group.known < NEVER * usual * group.rows
            && group.rows * usual >= EXPECTED_ROWS
            && group.rows * overall >= EXPECTED_ROWS / 4.0
    })
}

struct Tables<'a> {
    variables: &'a [Variable],
    relations: Vec<(&'a Rows, Counter<'a>)>,
}

impl<'a> Tables<'a> {
    fn new(variables: &'a [Variable], sizes: &'a [usize], relations: impl Iterator<Item = &'a Rows>) -> Self {
        Self { variables, relations: relations.map(|rows| (rows, Counter::new(rows, sizes))).collect() }
    }

    /// The groups in which all `others` are known, over the relations that hold them and `variable`.
    fn groups(&mut self, variable: usize, others: &[usize]) -> Vec<Group> {
        let axes = [others, &[variable]].concat();
        let sizes = axes.iter().map(|&axis| self.variables[axis].size());
        let is_small = sizes.map(|size| size as f64).product::<f64>() <= MOST_CELLS as f64;
        let holders =
            self.relations.iter_mut().filter(|(rows, _)| is_small && axes.iter().all(|&axis| rows.holds(axis)));
        let cells: Sparse = holders.map(|(_, counter)| counter.count(&axes)).kmerge_by(|a, b| a.0 < b.0).collect();
        let size = self.variables[variable].size() as u32;
        let group = |cells: &[(u32, f64)]| Group {
            cell: cells[0].0 / size,
            rows: cells.iter().map(|(_, rows)| rows).sum(),
            known: cells.iter().filter(|(cell, _)| cell % size < size - 1).map(|(_, rows)| rows).sum(),
        };
        let is_known = |group: &Group| {
            others
                .iter()
                .zip(self.states(others, group.cell))
                .all(|(&other, state)| self.variables[other].label(state).is_some())
        };
        cells.chunk_by(|a, b| a.0 / size == b.0 / size).map(group).filter(is_known).collect()
    }

    /// The states of one or two variables in a cell of their table.
    fn states(&self, variables: &[usize], cell: u32) -> [usize; 2] {
        let inner = variables.get(1).map_or(1, |&second| self.variables[second].size());
        [cell as usize / inner, cell as usize % inner]
    }
}

impl Skips {
    /// Any one variable can be a filter, and any two that share one of the `families` with the
    /// follow-up. The absence of exceptions counts only if the rows `are_all` that there are.
    pub fn find(variables: &[Variable], families: &[Vec<usize>], relations: &[&Rows], are_all: bool) -> Self {
        let mut skips = Self { of: vec![Skip::default(); variables.len()], order: Vec::new() };
        let nullable = variables.iter().positions(|variable| variable.nullable).collect_vec();
        if nullable.is_empty() {
            return skips;
        }
        let sizes = variables.iter().map(Variable::size).collect_vec();
        let thin = |rows: &&Rows| (rows.len >= 2 * SEARCHED_ROWS).then(|| rows.thinned(rows.len / SEARCHED_ROWS));
        let thinned = relations.iter().map(thin).collect_vec();
        let searched = thinned.iter().zip(relations).map(|(some, all)| some.as_ref().unwrap_or(all));
        let (mut searched, mut all) = (Tables::new(variables, &sizes, searched), None);

        let mut shares = vec![0.0; variables.len()];
        for &variable in &nullable {
            let (rows, known) = totals(&searched.groups(variable, &[]));
            shares[variable] = known / rows;
            let own = families.iter().filter(|family| family.contains(&variable));
            let pairs = own.flat_map(|family| family.iter().copied().sorted().combinations(2)).unique();
            let scopes = (0..variables.len()).map(|other| vec![other]).chain(pairs);
            let Skip { filters, rivals } = &mut skips.of[variable];
            for others in scopes.filter(|others| !others.contains(&variable)) {
                let groups = searched.groups(variable, &others);
                let (together, both_known) = totals(&groups);
                let expected = together * shares[variable];
                if others.len() == 1 && both_known < NEVER * expected && expected >= EXPECTED_ROWS {
                    rivals.push(others[0]);
                }
                let is_new = |group: &&Group| {
                    let states = others.iter().zip(searched.states(&others, group.cell));
                    !states
                        .cartesian_product(&*filters)
                        .any(|((&other, state), known)| known.variables == [other] && known.find(state).is_some())
                };
                if others.iter().any(|other| rivals.contains(other)) || !skipping(&groups).any(|group| is_new(&group)) {
                    continue;
                }
                let all = all.get_or_insert_with(|| Tables::new(variables, &sizes, relations.iter().copied()));
                let groups = all.groups(variable, &others);
                let cells = skipping(&groups).filter(is_new).map(|group| (group.cell, are_all && group.known == 0.0));
                let cells = cells.collect_vec();
                filters.push(Filter { variables: others, cells });
            }
        }
        skips.order = nullable.into_iter().sorted_by(|&a, &b| shares[b].total_cmp(&shares[a])).collect();
        skips
    }

    pub fn validate(&self, variables: &[Variable]) -> Result<()> {
        let is_variable = |&variable: &usize| variable < variables.len();
        let is_filter =
            |filter: &Filter| (1..=2).contains(&filter.variables.len()) && filter.variables.iter().all(is_variable);
        let nullable = variables.iter().positions(|variable| variable.nullable);
        let is_sound = self.of.len() == variables.len()
            && self.order.iter().copied().sorted().eq(nullable)
            && self.of.iter().all(|skip| skip.filters.iter().all(is_filter) && skip.rivals.iter().all(is_variable));
        verify(is_sound, "skip patterns")
    }
}
