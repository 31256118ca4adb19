//! Published totals: which relations are such tables, and the weights under which the others meet them.
//!
//! Totals that the option `margins` names must be met, or learning fails. A table that only looks like
//! totals is met as far as it can be, and is otherwise a relation like any other.

mod reading;
mod sums;

use super::matching::{self, Match, Wanted};
use super::schema::Sample;
use super::spec::Spec;
use super::statistics::Census;
use crate::data::codes::Codes;
use crate::data::counter::Counter;
use crate::data::counting::{Counting, reweighted};
use crate::data::label::{NO_SUM, is_named_a_sum};
use crate::data::rows::Rows;
use crate::data::source::Source;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::error::{Error, Result};
use crate::text::{counted, grouped, quoted, quoted_list};
use itertools::Itertools;
pub use reading::{Figures, TotalsReader};

/// A relation with `counts` is a census if it has so many times the rows of those without.
const CENSUS: f64 = 20.0;
/// The most cells and variables of a table of totals.
const LARGEST: (usize, usize) = (1 << 21, 8);
/// A share that is no further than this from its total meets it.
const MET: f64 = 0.0005;
const ROUNDS: usize = 3000;
const SHOWN_CELLS: usize = 5;

pub struct Totals<'a> {
    spec: &'a Spec,
    sources: &'a [Source],
    variables: &'a [Variable],
    sizes: Vec<usize>,
    /// Whether each relation is a table of totals.
    pub is_table: Vec<bool>,
    /// For each other relation, the tables that it is to meet.
    pub wanted: Vec<Vec<Wanted>>,
    /// And the factors under which it does.
    pub factors: Vec<Vec<Table>>,
}

impl<'a> Totals<'a> {
    /// Tables that differ by rounding are made to agree with the more exact ones, in `samples`.
    pub fn new(
        spec: &'a Spec,
        sources: &'a [Source],
        variables: &'a [Variable],
        figures: &[Figures],
        samples: &mut [Sample],
        census: &mut Census,
    ) -> Result<Self> {
        let (count, sizes) = (samples.len(), variables.iter().map(Variable::size).collect());
        let (is_table, wanted) = (vec![false; count], vec![Vec::new(); count]);
        let mut totals = Self { spec, sources, variables, sizes, is_table, wanted, factors: Vec::new() };
        let mut tables = totals.choose(figures, samples)?;
        tables.sort_by(|&a, &b| figures[a].rounding.total_cmp(&figures[b].rounding));
        for (place, &table) in tables.iter().enumerate() {
            totals.is_table[table] = true;
            let parts = tables[..place].iter().filter_map(|&other| totals.part(samples, other, table)).collect_vec();
            let (rows, mut factors) = (&mut samples[table].rows, Vec::new());
            matching::meet(variables, (table, rows), &parts, &mut factors, ROUNDS);
            rows.masses = Some(reweighted(rows, &factors));
        }
        for relation in 0..count {
            let parts = tables.iter().filter(|_| !totals.is_table[relation]);
            let parts = parts.filter_map(|&table| totals.part(samples, table, relation)).collect_vec();
            let cells = totals.cells((relation, &mut samples[relation]), &parts, &[], census)?;
            let rows = cells.as_ref().unwrap_or(&samples[relation].rows);
            for part in parts {
                let parts = totals.reachable(relation, rows, part)?;
                totals.wanted[relation].extend(parts);
            }
            totals.factors.push(totals.meet(relation, rows)?);
        }
        Ok(totals)
    }

    pub fn exist(&self) -> bool {
        self.is_table.contains(&true)
    }

    fn name(&self, relation: usize) -> String {
        quoted(&self.sources[relation].name)
    }

    fn scope(&self, rows: &Rows) -> Scope {
        Scope::new((0..self.sizes.len()).filter(|&variable| rows.holds(variable)), &self.sizes)
    }

    /// A table of totals, summed to the variables that another relation holds too, if there are any.
    fn part(&self, samples: &[Sample], table: usize, other: usize) -> Option<Wanted> {
        let rows = &samples[table].rows;
        let scope = self.scope(rows).filter(|variable| samples[other].rows.holds(variable));
        let table_of = || Counter::without_bitmaps(rows, &self.sizes).table(&scope);
        (!scope.variables().is_empty()).then(|| Wanted { table: table_of(), relations: vec![table] })
    }

    /// The relations that are tables of totals.
    fn choose(&self, figures: &[Figures], samples: &[Sample]) -> Result<Vec<usize>> {
        let Spec { published, population, weightings, .. } = self.spec;
        let fits = |relation: usize| {
            let scope = self.scope(&samples[relation].rows);
            scope.cells() <= LARGEST.0 && scope.variables().len() <= LARGEST.1
        };
        if let Some(&large) = published.iter().find(|&&relation| !fits(relation)) {
            let (cells, columns) = (grouped(LARGEST.0 as f64), LARGEST.1);
            return Err(Error::limit(format!("the table of totals in {} is too large", self.name(large)))
                .detail(format!("It may have {columns} columns, and their values {cells} combinations."))
                .hint("Exclude columns, or give several narrower tables."));
        }
        let contradiction = |a: usize, b: usize| self.contradiction(figures, samples, [a, b]);
        if let Some(error) = published.iter().array_combinations().find_map(|[&a, &b]| contradiction(a, b)) {
            return Err(error);
        }

        let (all, rows) = (0..samples.len(), |relation: usize| samples[relation].totals.effective_rows());
        let has_counts = |relation: usize| figures[relation].are_exact || weightings[relation].counts.is_some();
        let largest_sample = all.clone().filter(|&relation| !has_counts(relation)).map(rows).reduce(f64::max);
        let least = CENSUS * largest_sample.unwrap_or_else(|| all.clone().map(rows).fold(f64::MAX, f64::min));
        let is_census = |&relation: &usize| {
            has_counts(relation) && samples[relation].is_whole && rows(relation) >= least && fits(relation)
        };
        let censuses = all.clone().filter(is_census).filter(|own| !published.contains(own)).collect_vec();
        // Only a table's own counts can tell of a value that a sample lacks.
        let is_covered = |table: usize| {
            let others = all.clone().filter(|other| !censuses.contains(other) && !published.contains(other));
            others.filter_map(|other| Some((other, self.part(samples, table, other)?))).all(|(other, part)| {
                narrower(&part, 1).iter().all(|one| self.matched(other, &samples[other].rows, one).lacking.is_empty())
            })
        };
        let mut tables = published.clone();
        for &table in censuses.iter().sorted_by_key(|&&table| Some(table) != *population) {
            let is_led = population.is_none_or(|own| own == table || tables.contains(&own));
            let rivals = if population.is_none() && published.is_empty() { &censuses } else { &tables };
            let agrees = rivals.iter().all(|&other| other == table || contradiction(table, other).is_none());
            tables.extend((is_led && agrees && is_covered(table)).then_some(table));
        }
        Ok(tables)
    }

    fn matched(&self, relation: usize, rows: &Rows, wanted: &Wanted) -> Match {
        Match::new(self.variables, relation, rows, wanted)
    }

    /// The error, if two tables differ by more than rounding explains.
    fn contradiction(&self, figures: &[Figures], samples: &[Sample], [own, other]: [usize; 2]) -> Option<Error> {
        let rows = &samples[own].rows;
        let found = self.matched(own, rows, &self.part(samples, other, own)?);
        let shares = found.target.shares(&reweighted(rows, &[]));
        let groups = shares.iter().filter(|&&share| share > 0.0).count() as f64;
        // The errors of many rounded figures partly cancel.
        let slack = |table: usize| {
            let parts = (samples[table].rows.len as f64 / groups).max(1.0);
            0.499 * figures[table].rounding * parts.min(2.0 * parts.sqrt())
        };
        let mut theirs = found.target.totals.clone();
        let matched = 1.0 - found.lacking.iter().map(|(_, share)| share).sum::<f64>();
        theirs.iter_mut().for_each(|share| *share *= matched);
        found.lacking.iter().for_each(|&(group, share)| theirs[group] = share);
        let cells = self.misses(&found, [(own, &shares), (other, &theirs)], MET.max(slack(own) + slack(other)))?;
        let message = format!("the totals in {} and {} contradict each other", self.name(own), self.name(other));
        Some(Error::invalid(message).detail(cells).hint("Check that both count the same people, or leave one out."))
    }

    /// A sentence for each group whose shares in two relations are further apart than `allowed`.
    fn misses(&self, found: &Match, [(a, first), (b, second)]: [(usize, &[f64]); 2], allowed: f64) -> Option<String> {
        let gap = |group: usize| (first[group] - second[group]).abs();
        let sentence = |group: usize| {
            let (cell, [a, b]) = (found.describe(self.variables, group), [a, b].map(|own| self.name(own)));
            format!("{cell} has {:.2}% in {a} and {:.2}% in {b}.", 100.0 * first[group], 100.0 * second[group])
        };
        worst((0..first.len()).map(|group| (group, gap(group))).filter(|(_, gap)| *gap > allowed), sentence)
    }

    /// The `part` if the relation has rows in all of its cells, and else those of its own parts that are so.
    fn reachable(&self, relation: usize, rows: &Rows, part: Wanted) -> Result<Vec<Wanted>> {
        let table = part.relations[0];
        let found = self.matched(relation, rows, &part);
        let sentence = |group: usize| format!("It has no rows with {}.", found.describe(self.variables, group));
        let is_total = |&(group, _): &(usize, f64)| found.labels(self.variables, group).any(is_named_a_sum);
        let hint = match found.lacking.iter().any(is_total) {
            true => NO_SUM,
            false => {
                "In a view, merge such cells with others, respell their labels or leave them out. Or give narrower tables."
            }
        };
        match worst(found.lacking.iter().copied(), sentence) {
            None => Ok(vec![part]),
            Some(cells) if self.spec.published.contains(&table) => {
                Err(self.unmet(relation, &[table]).detail(cells).hint(hint))
            }
            Some(_) => {
                let is_reachable = |part: &Wanted| self.matched(relation, rows, part).lacking.is_empty();
                Ok(narrower(&part, 2).into_iter().filter(is_reachable).chain(narrower(&part, 1)).collect())
            }
        }
    }

    fn unmet(&self, relation: usize, tables: &[usize]) -> Error {
        let tables = quoted_list(tables.iter().map(|&table| &self.sources[table].name));
        Error::invalid(format!("no weights make {} meet the totals in {tables}", self.name(relation)))
    }

    /// For a relation that is not all in memory, a row for each combination of the variables of the
    /// `parts`, with its mass under the `factors`. That takes a pass, and makes all rows meet the totals.
    fn cells(
        &self,
        (relation, sample): (usize, &mut Sample),
        parts: &[Wanted],
        factors: &[Table],
        census: &mut Census,
    ) -> Result<Option<Rows>> {
        let scope = Scope::new(variables_of(parts), &self.sizes);
        if sample.is_whole || parts.is_empty() || scope.cells() >= u32::MAX as usize {
            return Ok(None);
        }
        let counting = Counting { scopes: vec![scope.clone()], factors: factors.to_vec(), ..Counting::default() };
        let [counted] = census.count(relation, sample, [&counting])?;
        let (cells, mut columns) = (counted.tables[0].nonzero(), vec![None; self.sizes.len()]);
        for ((variable, size), stride) in scope.axes().zip(scope.strides()) {
            let states = cells.iter().map(|&(cell, _)| (cell as usize / stride % size) as u16);
            columns[variable] = Some(Codes::collect(size, states));
        }
        Ok(Some(Rows { len: cells.len(), columns, masses: Some(cells.iter().map(|(_, mass)| *mass).collect()) }))
    }

    /// Adds to a relation's `factors` those under which it meets its totals again.
    pub fn meet_again(
        &self,
        relation: usize,
        sample: &mut Sample,
        factors: &mut Vec<Table>,
        census: &mut Census,
    ) -> Result<()> {
        let wanted = &self.wanted[relation];
        match self.cells((relation, sample), wanted, factors, census)? {
            Some(cells) => factors.extend(self.meet(relation, &cells)?),
            None => matching::meet(self.variables, (relation, &sample.rows), wanted, factors, ROUNDS),
        }
        Ok(())
    }

    /// The factors under which a relation's `rows` meet its totals.
    fn meet(&self, relation: usize, rows: &Rows) -> Result<Vec<Table>> {
        let (wanted, mut factors) = (&self.wanted[relation], Vec::new());
        matching::meet(self.variables, (relation, rows), wanted, &mut factors, ROUNDS);
        let tables = wanted.iter().map(|part| part.relations[0]).dedup().collect_vec();
        if !tables.iter().any(|table| self.spec.published.contains(table)) {
            return Ok(factors);
        }
        let masses = reweighted(rows, &factors);
        let matches = wanted.iter().map(|part| self.matched(relation, rows, part)).collect_vec();
        // Tables that are met by different rows, because of NULLs, need not quite agree.
        let allowed = MET + matches.iter().map(|found| found.null_share).fold(0.0, f64::max);
        let misses = |(found, part): (&Match, &Wanted)| {
            let shares = found.target.shares(&masses);
            self.misses(found, [(part.relations[0], &found.target.totals), (relation, &shares)], allowed)
        };
        matches.iter().zip(wanted).find_map(misses).map_or(Ok(factors), |cells| {
            Err(self.unmet(relation, &tables).detail(format!("Raking does not converge.\n{cells}")).hint(
                "Its rows lack the combinations that these totals need together. Merge labels in a view, or leave a table out.",
            ))
        })
    }

    /// The variables of a relation that are raked to totals.
    pub fn raked_variables(&self, relation: usize) -> Vec<usize> {
        variables_of(&self.wanted[relation])
    }

    /// The sets of more than two variables that answers must meet.
    pub fn wide_tables(&self, samples: &[Sample]) -> Vec<Vec<usize>> {
        let whole = self.is_table.iter().positions(|&is| is).map(|table| self.scope(&samples[table].rows));
        let parts = self.wanted.iter().flatten().map(|part| part.table.scope().clone());
        whole.chain(parts).map(|scope| scope.variables().to_vec()).filter(|set| set.len() > 2).collect()
    }

    /// What the rows of a relation are multiplied by in the search. Where a table of totals is all that
    /// ties some variables of the samples together, it competes with those, and so must not outweigh them.
    pub fn search_factor(&self, relation: usize, samples: &[Sample]) -> Option<Table> {
        let others = || self.is_table.iter().positions(|&is| !is).map(|other| &samples[other].rows);
        let own = self.is_table[relation].then_some(&samples[relation].rows)?;
        let shared = self.scope(own).filter(|variable| others().any(|rows| rows.holds(variable)));
        let is_bridge = !others().any(|rows| shared.variables().iter().all(|&variable| rows.holds(variable)));
        let most = others().map(Rows::total).reduce(f64::max).filter(|_| is_bridge)?;
        Some(Table::dense(Scope::default(), vec![most / own.total()]))
    }
}

fn variables_of(parts: &[Wanted]) -> Vec<usize> {
    parts.iter().flat_map(|part| part.table.scope().variables()).copied().sorted().dedup().collect()
}

/// The sums of a table to each set of so many of its variables.
fn narrower(Wanted { table, relations }: &Wanted, count: usize) -> Vec<Wanted> {
    let sum = |axes| Wanted { table: table.sum_to(Scope::from_iter(axes)), relations: relations.clone() };
    table.scope().axes().combinations(count).map(sum).collect()
}

/// The `sentence` of each of the groups with the largest figures, if there is any.
fn worst(groups: impl Iterator<Item = (usize, f64)>, sentence: impl Fn(usize) -> String) -> Option<String> {
    let groups = groups.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
    let more = (groups.len() > SHOWN_CELLS)
        .then(|| format!("That leaves {} unlisted.", counted(groups.len() - SHOWN_CELLS, "cell")));
    let shown = groups.iter().take(SHOWN_CELLS).map(|&(group, _)| sentence(group));
    (!groups.is_empty()).then(|| shown.chain(more).join("\n"))
}
