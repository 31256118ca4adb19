//! Skip patterns: where a variable is NULL because it does not apply, and not as an ordinary gap.
//!
//! Hours of work are practically never known among those whose `employed` is false, so that value
//! *skips* them. Only known values skip: that another variable is NULL, or is known, says nothing.

use crate::data::counter::Counter;
use crate::data::rows::Rows;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::error::{Result, verify};
use crate::{interrupt, parallel};
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// "Practically never" is less than this part of how often the variable is known where it applies.
const NEVER: f64 = 0.02;
/// A group speaks for itself if it would have this many known values where the variable applies.
const EXPECTED_ROWS: f64 = 20.0;
/// Groups that would have this many speak together, if those without any known value are ten
/// times as many as those with one. Chance would make them fewer.
const FEW_EXPECTED_ROWS: f64 = 3.0;
/// Patterns are sought in at most twice this many rows of a relation.
const SEARCHED_ROWS: usize = 40_000;
/// Variables with more combinations than this are not compared.
const MOST_CELLS: usize = 1 << 22;

/// The values of some variables that skip another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filter {
    pub scope: Scope,
    /// Cells of the scope, in order, each with whether no row at all is an exception.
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
    /// The variables that can be NULL: filters before their follow-ups, and else the most often known first.
    pub order: Vec<usize>,
}

impl Filter {
    /// `Some` if the variables' states skip the follow-up, with whether they do so without exception.
    #[inline]
    pub fn find(&self, state: impl Fn(usize) -> usize) -> Option<bool> {
        let cell = self.scope.cell(state) as u32;
        self.cells.binary_search_by_key(&cell, |entry| entry.0).ok().map(|place| self.cells[place].1)
    }
}

impl Skip {
    pub fn depends_on(&self, variable: usize) -> bool {
        self.filters.iter().any(|filter| filter.scope.variables().contains(&variable))
    }
}

/// The rows in one cell of some other variables, and those of them in which the variable is known.
#[derive(Clone, Copy)]
struct Group {
    cell: u32,
    rows: f64,
    known: f64,
}

/// The groups in which all variables of `counts` but the last are known.
fn groups(counts: &Table, variables: &[Variable]) -> Vec<Group> {
    let (scope, mut groups) = (counts.scope(), Vec::new());
    let (&size, others) = (scope.sizes().last().expect("it has the variable"), scope.variables().len() - 1);
    counts.for_each_row(|row, cells| {
        let mut states = scope.variables().iter().zip(scope.states(row * size)).take(others);
        if states.all(|(&other, state)| variables[other].label(state).is_some()) {
            let known = cells.iter().filter(|(cell, _)| *cell as usize % size < size - 1).map(|(_, rows)| rows).sum();
            groups.push(Group { cell: row as u32, rows: cells.iter().map(|(_, rows)| rows).sum(), known });
        }
    });
    groups
}

fn totals<'a>(groups: impl IntoIterator<Item = &'a Group>) -> (f64, f64) {
    groups.into_iter().fold((0.0, 0.0), |(rows, known), group| (rows + group.rows, known + group.known))
}

/// The groups in which the variable is practically never known.
fn skipping(groups: &[Group]) -> Vec<Group> {
    let (rows, known) = totals(groups);
    // How often it is known in the other rows of a known value's group.
    let of_several = groups.iter().filter(|group| group.known > 1.0);
    let clustered = of_several.map(|group| group.known * (group.known - 1.0) / (group.rows - 1.0)).sum::<f64>() / known;
    let (overall, usual) = (known / rows, clustered.max(known / rows));
    let is_large = |rows: f64| rows * usual >= EXPECTED_ROWS && rows * overall >= EXPECTED_ROWS / 4.0;
    let small = || groups.iter().filter(|group| group.rows * usual >= FEW_EXPECTED_ROWS && !is_large(group.rows));
    let (empty, single) =
        (small().filter(|group| group.known == 0.0), small().filter(|group| group.known > 0.0 && group.known < 1.5));
    let small_ones_count = is_large(totals(empty.clone()).0) && empty.count() >= 10 * (single.count() + 1);
    let skips = |group: &&Group| {
        (is_large(group.rows) && group.known < NEVER * usual * group.rows)
            || (small_ones_count && group.known == 0.0 && group.rows * usual >= FEW_EXPECTED_ROWS)
    };
    groups.iter().filter(skips).copied().collect()
}

/// Of the filters that cover the same rows, keeps the simplest that covers most. Children are not asked
/// about smoking because of their age, and a small height only stands in for that.
fn without_stand_ins(candidates: Vec<(Scope, Vec<Group>)>, variable: usize, relations: &[&Rows]) -> Vec<Filter> {
    let is_null = |rows: &Rows, size: usize| {
        (0..rows.len).filter(|&row| rows.column(variable).get(row) == size - 1).collect_vec()
    };
    let Some(size) = candidates.first().map(|(scope, _)| scope.sizes()[scope.sizes().len() - 1]) else {
        return Vec::new();
    };
    let mut unexplained =
        relations.iter().filter(|rows| rows.holds(variable)).map(|rows| (rows, is_null(rows, size))).collect_vec();
    let mut filters = Vec::new();
    let by_merit = |a: &(Scope, Vec<Group>), b: &(Scope, Vec<Group>)| {
        a.0.variables().len().cmp(&b.0.variables().len()).then(totals(&b.1).0.total_cmp(&totals(&a.1).0))
    };
    for (scope, groups) in candidates.into_iter().sorted_by(by_merit) {
        interrupt::check();
        let scope = scope.filter(|other| other != variable);
        let holds_all = |rows: &Rows| scope.variables().iter().all(|&other| rows.holds(other));
        let mut left: HashMap<u32, f64> = groups.iter().map(|group| (group.cell, 0.0)).collect();
        for (rows, nulls) in unexplained.iter().filter(|(rows, _)| holds_all(rows)) {
            for &row in nulls {
                left.entry(scope.cell(|other| rows.column(other).get(row)) as u32)
                    .and_modify(|mass| *mass += rows.mass(row));
            }
        }
        let new = groups.iter().filter(|group| left[&group.cell] > 0.1 * group.rows).collect_vec();
        if new.iter().map(|group| left[&group.cell]).sum::<f64>() >= EXPECTED_ROWS / 2.0 {
            let filter = Filter { scope: scope.clone(), cells: new.iter().map(|group| (group.cell, false)).collect() };
            for (rows, nulls) in unexplained.iter_mut().filter(|(rows, _)| holds_all(rows)) {
                nulls.retain(|&row| filter.find(|other| rows.column(other).get(row)).is_none());
            }
            filters.push(filter);
        }
    }
    filters
}

impl Skips {
    /// A filter is any one variable or, of one of the `families` that the follow-up is in, any two
    /// or all the others. No filter is [confirmed](Self::confirm) yet.
    pub fn find(variables: &[Variable], families: &[Scope], relations: &[&Rows]) -> Self {
        let mut skips = Self { of: vec![Skip::default(); variables.len()], order: Vec::new() };
        let nullable = variables.iter().positions(|variable| variable.nullable).collect_vec();
        if nullable.is_empty() {
            return skips;
        }
        let sizes = variables.iter().map(Variable::size).collect_vec();
        let thin = |rows: &&Rows| (rows.len >= 2 * SEARCHED_ROWS).then(|| rows.thinned(rows.len / SEARCHED_ROWS));
        let thinned = relations.iter().map(thin).collect_vec();
        let relations = thinned.iter().zip(relations).map(|(some, all)| some.as_ref().unwrap_or(all)).collect_vec();
        let counters = relations.iter().map(|rows| Counter::new(rows, &sizes)).collect_vec();
        let groups_of = |scope: &Scope| {
            let holds_all = |rows: &Rows| scope.variables().iter().all(|&variable| rows.holds(variable));
            let holders = counters.iter().zip(&relations).filter(|(_, rows)| holds_all(rows));
            let counts = holders.map(|(counter, _)| counter.table(scope)).reduce(|sum, counts| sum.plus(&counts));
            counts.map_or(Vec::new(), |counts| groups(&counts, variables))
        };

        let found = parallel::map(&nullable, |&variable| {
            let (rows, known) = totals(&groups_of(&Scope::new([variable], &sizes)));
            let share = known / rows;
            let own = families.iter().map(Scope::variables).filter(|family| family.contains(&variable));
            let rests =
                own.map(|family| family.iter().copied().filter(|&other| other != variable).sorted().collect_vec());
            let several = rests.flat_map(|rest| rest.clone().into_iter().combinations(2).chain([rest]));
            let singles = (0..variables.len()).filter(|&other| other != variable).map(|other| vec![other]);
            let (mut candidates, mut rivals) = (Vec::new(), Vec::new());
            for others in singles.chain(several.filter(|others| others.len() > 1).unique()) {
                let scope = Scope::new(others.iter().copied().chain([variable]), &sizes);
                if scope.cells() > MOST_CELLS || others.iter().any(|other| rivals.contains(other)) {
                    continue;
                }
                let groups = groups_of(&scope);
                let (together, both_known) = totals(&groups);
                let expected = together * share;
                if others.len() == 1 && both_known < NEVER * expected && expected >= EXPECTED_ROWS {
                    rivals.push(others[0]);
                } else {
                    candidates.extend(Some((scope, skipping(&groups))).filter(|(_, groups)| !groups.is_empty()));
                }
            }
            (share, Skip { filters: without_stand_ins(candidates, variable, &relations), rivals })
        });
        let mut shares = vec![0.0; variables.len()];
        nullable.iter().zip(found).for_each(|(&own, found)| (shares[own], skips.of[own]) = found);

        let mut waiting = nullable.into_iter().sorted_by(|&a, &b| shares[b].total_cmp(&shares[a])).collect_vec();
        while !waiting.is_empty() {
            let is_free = |&variable: &usize| {
                let mut filters = skips.of[variable].filters.iter().flat_map(|filter| filter.scope.variables());
                !filters.any(|other| waiting.contains(other))
            };
            skips.order.push(waiting.remove(waiting.iter().position(is_free).unwrap_or(0)));
        }
        skips
    }

    /// For each filter, the scope of it and its follow-up.
    pub fn scopes(&self, sizes: &[usize]) -> impl Iterator<Item = Scope> {
        let with =
            |variable: usize, filter: &Filter| filter.scope.axes().chain([(variable, sizes[variable])]).collect();
        self.of
            .iter()
            .enumerate()
            .flat_map(move |(variable, skip)| skip.filters.iter().map(move |filter| with(variable, filter)))
    }

    /// Marks the cells that have no exception. `count` gives a table of all rows over one of [`Self::scopes`].
    pub fn confirm(&mut self, variables: &[Variable], count: impl Fn(&Scope) -> Table) {
        let scopes = self.scopes(&variables.iter().map(Variable::size).collect_vec()).collect_vec();
        for (filter, scope) in self.of.iter_mut().flat_map(|skip| &mut skip.filters).zip(scopes) {
            let groups = groups(&count(&scope), variables);
            for (cell, is_absolute) in &mut filter.cells {
                *is_absolute =
                    groups.binary_search_by_key(cell, |group| group.cell).is_ok_and(|at| groups[at].known == 0.0);
            }
        }
    }

    /// Forgets the cells in which `count` has no rows.
    pub fn keep_counted(&mut self, variables: &[Variable], count: impl Fn(&Scope) -> Table) {
        let scopes = self.scopes(&variables.iter().map(Variable::size).collect_vec()).collect_vec();
        for (filter, scope) in self.of.iter_mut().flat_map(|skip| &mut skip.filters).zip(scopes) {
            let groups = groups(&count(&scope), variables);
            filter.cells.retain(|(cell, _)| groups.binary_search_by_key(cell, |group| group.cell).is_ok());
        }
        self.of.iter_mut().for_each(|skip| skip.filters.retain(|filter| !filter.cells.is_empty()));
    }

    pub fn validate(&self, variables: &[Variable], sizes: &[usize]) -> Result<()> {
        self.of.iter().flat_map(|skip| &skip.filters).try_for_each(|filter| filter.scope.validate(sizes))?;
        let nullable = variables.iter().positions(|variable| variable.nullable);
        let are_rivals =
            |(own, skip): (usize, &Skip)| skip.rivals.iter().all(|&rival| rival < variables.len() && rival != own);
        let is_sound = self.of.iter().enumerate().all(are_rivals)
            && self.of.len() == variables.len()
            && self.order.iter().copied().sorted().eq(nullable);
        verify(is_sound, "skip patterns")
    }
}
