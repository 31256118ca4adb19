//! Weights under which all relations describe one population.
//!
//! A relation is reweighted only if the user has named another as the population, or if its links
//! differ from the others' beyond noise. Otherwise its answers are its own counts.

use crate::data::counter::Counter;
use crate::data::counting::reweighted;
use crate::data::rake::{Target, rake};
use crate::data::rows::Rows;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::learn::check::Distance;
use crate::learn::schema::Sample;
use itertools::Itertools;

/// Two links are matched as a pair if both sides have this many rows for each of its cells.
const PAIR_ROWS: f64 = 20.0;
/// With the links themselves, at most so many tables are matched.
const MOST_TABLES: usize = 40;
const ROUNDS: usize = 100;

/// For each relation, the tables by which the masses of its rows are to be multiplied.
pub fn factors(variables: &[Variable], samples: &[Sample], population: Option<usize>) -> Vec<Vec<Table>> {
    if samples.len() == 1 {
        return vec![Vec::new()];
    }
    let sizes = variables.iter().map(Variable::size).collect_vec();
    let holders = |scope: &Scope| {
        samples.iter().positions(|own| scope.variables().iter().all(|&link| own.rows.holds(link))).collect_vec()
    };
    let links = (0..sizes.len())
        .map(|variable| Scope::new([variable], &sizes))
        .filter(|link| holders(link).len() > 1)
        .collect_vec();
    let mut counters = samples.iter().map(|sample| Counter::new(&sample.rows, &sizes)).collect_vec();
    let known = |table: &Table| table.values()[..variables[table.scope().variables()[0]].states.len()].to_vec();
    let mut differs = vec![false; samples.len()];
    for link in &links {
        let counts =
            holders(link).into_iter().map(|relation| (relation, known(&counters[relation].table(link)))).collect_vec();
        if counts.iter().array_combinations().any(|[a, b]| Distance::between(&a.1, &b.1).is_serious) {
            counts.iter().for_each(|(relation, _)| differs[*relation] = true);
        }
    }

    let of_relation = |(relation, Sample { rows, .. }): (usize, &Sample)| {
        if population.map_or(!differs[relation], |population| population == relation) {
            return Vec::new();
        }
        let own = links.iter().map(|link| link.variables()[0]).filter(|&link| rows.holds(link)).collect_vec();
        let pairs = own.iter().copied().array_combinations::<2>().map(|pair| Scope::new(pair, &sizes));
        let least_rows = |scope: &Scope| {
            holders(scope).into_iter().map(|holder| samples[holder].totals.effective_rows()).fold(f64::MAX, f64::min)
        };
        let pairs = pairs.filter(|pair| holders(pair).len() > 1 && least_rows(pair) >= PAIR_ROWS * pair.cells() as f64);
        let singles = own.iter().map(|&link| Scope::new([link], &sizes));
        let wanted = |scope: Scope| {
            let all = holders(&scope);
            let counted =
                population.filter(|population| all.contains(population)).map_or(all, |population| vec![population]);
            let tables = counted.into_iter().map(|holder| {
                let mut table = counters[holder].table(&scope);
                table.scale(samples[holder].totals.effective_rows() / samples[holder].rows.total());
                table
            });
            tables.reduce(|sum, table| sum.plus(&table)).expect("it is a link")
        };
        // The links come last, so that they are met even where the pairs cannot be.
        let scopes = pairs.take(MOST_TABLES.saturating_sub(own.len())).chain(singles.take(MOST_TABLES));
        fit(rows, &scopes.map(wanted).collect_vec(), variables)
    };
    samples.iter().enumerate().map(of_relation).collect()
}

/// Rakes the rows to the `wanted` tables. Cells with a NULL keep their share.
fn fit(rows: &Rows, wanted: &[Table], variables: &[Variable]) -> Vec<Table> {
    let total = rows.total();
    let mut masses = (0..rows.len).map(|row| rows.mass(row)).collect_vec();
    let target = |wanted: &Table| {
        let (scope, wanted) = (wanted.scope(), wanted.values());
        let groups = (0..rows.len).map(|row| scope.cell(|link| rows.column(link).get(row)) as u32).collect_vec();
        let mut totals = vec![0.0; scope.cells()];
        groups.iter().zip(&masses).for_each(|(&group, mass)| totals[group as usize] += mass);
        let is_matched = |&cell: &usize| {
            let is_known = scope
                .variables()
                .iter()
                .zip(scope.states(cell))
                .all(|(&link, state)| variables[link].label(state).is_some());
            is_known && totals[cell] > 0.0
        };
        let matched = (0..totals.len()).filter(is_matched).collect_vec();
        let [own, theirs] =
            [&totals[..], &wanted[..]].map(|cells| matched.iter().map(|&cell| cells[cell]).sum::<f64>());
        // A row outside the population keeps a trace of weight, so that it can still be asked about.
        matched
            .iter()
            .filter(|_| theirs > 0.0)
            .for_each(|&cell| totals[cell] = (wanted[cell] * own / theirs).max(1e-9 * totals[cell]));
        Target { groups, totals }
    };
    let targets = wanted.iter().map(target).collect_vec();
    let factors = rake(&mut masses, &targets, 1e-9 * total, ROUNDS);
    let bounded = |factors: Vec<f64>| factors.into_iter().map(|factor| factor.clamp(1e-30, 1e30)).collect();
    let mut tables = wanted
        .iter()
        .zip(factors)
        .map(|(wanted, factors)| Table::dense(wanted.scope().clone(), bounded(factors)))
        .collect_vec();

    // Unequal weights are worth fewer rows (Kish).
    let masses = reweighted(rows, &tables);
    let squares: f64 = masses.iter().enumerate().map(|(row, mass)| mass * mass / rows.mass(row)).sum();
    tables.iter_mut().take(1).for_each(|table| table.scale(masses.iter().sum::<f64>() / squares));
    tables
}
