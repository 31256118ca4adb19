//! Weights under which all relations describe one population.
//!
//! A relation is reweighted only if there are published totals, if the user has named another as the
//! population, or if its links differ from the others' beyond noise. Otherwise its answers are its own counts.

use crate::data::counter::Counter;
use crate::data::counting::reweighted;
use crate::data::rows::Rows;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::error::Result;
use crate::learn::check::Distance;
use crate::learn::matching::{TRACE, Wanted, groups, known_by_group, meet};
use crate::learn::schema::Sample;
use crate::learn::statistics::Census;
use crate::learn::totals::Totals;
use crate::network::finding::{Severity, What};
use itertools::Itertools;

/// Two links are matched as a pair if both sides have this many rows for each of its cells.
const PAIR_ROWS: f64 = 20.0;
/// With the links themselves, at most so many tables are matched.
const MOST_TABLES: usize = 40;
const ROUNDS: usize = 100;
/// Weights are extreme if they leave less than this part of the effective rows, if one is so many
/// times the mean, or if totals have no place for this part of the rows.
const EXTREME: (f64, f64, f64) = (0.1, 50.0, 0.05);

/// For each relation, the tables by which the masses of its rows are to be multiplied.
pub fn factors(
    census: &mut Census,
    samples: &mut [Sample],
    totals: &Totals,
    population: Option<usize>,
) -> Result<Vec<Vec<Table>>> {
    let (variables, mut all) = (census.variables, totals.factors.clone());
    samples.iter().zip(&mut all).for_each(|(sample, factors)| keep_effective_rows(&sample.rows, factors));
    let population = population.filter(|&relation| !totals.is_table[relation]);
    let links = under(samples, &all, |samples| links(variables, samples, totals, population));
    for ((relation, factors), links) in all.iter_mut().enumerate().zip(links).filter(|(_, own)| !own.is_empty()) {
        let (rows, own) = (&samples[relation].rows, &totals.wanted[relation]);
        meet(variables, (relation, rows), &[&links[..], own].concat(), factors, ROUNDS);
        // The totals are met even where the links cannot be.
        totals.meet_again(relation, &mut samples[relation], factors, census)?;
        keep_effective_rows(&samples[relation].rows, factors);
    }
    Ok(all)
}

/// Does some `work` while the masses of each relation's rows are multiplied by its `factors`.
pub fn under<T>(samples: &mut [Sample], factors: &[Vec<Table>], work: impl FnOnce(&[Sample]) -> T) -> T {
    let replace = |(Sample { rows, .. }, factors): (&mut Sample, &Vec<Table>)| {
        (!factors.is_empty()).then(|| reweighted(rows, factors)).map(|masses| rows.masses.replace(masses))
    };
    let raw = samples.iter_mut().zip(factors).map(replace).collect_vec();
    let result = work(samples);
    samples.iter_mut().zip(raw).for_each(|(own, raw)| own.rows.masses = raw.unwrap_or(own.rows.masses.take()));
    result
}

/// For each relation, the tables of its links that it is to meet. Tables of totals take no part.
fn links(variables: &[Variable], samples: &[Sample], totals: &Totals, population: Option<usize>) -> Vec<Vec<Wanted>> {
    if samples.len() == 1 {
        return vec![Vec::new()];
    }
    let sizes = variables.iter().map(Variable::size).collect_vec();
    let holders = |scope: &Scope| {
        let all = samples.iter().positions(|own| scope.variables().iter().all(|&link| own.rows.holds(link)));
        all.filter(|&relation| !totals.is_table[relation]).collect_vec()
    };
    let single = |link: usize| Scope::new([link], &sizes);
    let links = (0..sizes.len()).filter(|&link| holders(&single(link)).len() > 1).collect_vec();
    let counters = samples.iter().map(|sample| Counter::new(&sample.rows, &sizes)).collect_vec();
    let mut differs = vec![false; samples.len()];
    for &link in &links {
        let (holders, variable) = (holders(&single(link)), &variables[link]);
        let groups = groups(variable, holders.iter().copied());
        let known =
            |&holder: &usize| known_by_group(&counters[holder].table(&single(link)).values(), variable, &groups);
        let counts = holders.iter().map(known).collect_vec();
        if counts.iter().array_combinations().any(|[a, b]| Distance::between(a, b).is_serious) {
            holders.iter().for_each(|&relation| differs[relation] = true);
        }
    }

    let raked = (0..samples.len()).map(|relation| totals.raked_variables(relation)).collect_vec();
    let knows_more =
        |a: usize, b: usize| raked[a].len() > raked[b].len() && raked[b].iter().all(|own| raked[a].contains(own));
    let of_relation = |(relation, Sample { rows, .. }): (usize, &Sample)| {
        let is_needed = population.is_some() || differs[relation];
        if population == Some(relation) || totals.is_table[relation] || !(is_needed || totals.exist()) {
            return Vec::new();
        }
        // A link that has totals is settled, unless it is part of a pair.
        let own = links.iter().copied().filter(|&link| rows.holds(link)).collect_vec();
        let singles = own.iter().filter(|link| !raked[relation].contains(link)).map(|&link| single(link));
        let pairs = own.iter().copied().array_combinations::<2>().map(|pair| Scope::new(pair, &sizes));
        let least_rows = |scope: &Scope| {
            holders(scope).into_iter().map(|holder| samples[holder].totals.effective_rows()).fold(f64::MAX, f64::min)
        };
        // The thin cells of one sample's pair would fight the totals in another.
        let are_peers =
            |all: Vec<usize>| all.len() > 1 && (population.is_some() || all.iter().map(|&own| &raked[own]).all_equal());
        let pairs = pairs.filter(|pair| {
            is_needed && are_peers(holders(pair)) && least_rows(pair) >= PAIR_ROWS * pair.cells() as f64
        });
        let wanted = |scope: Scope| {
            // A relation that has met more of the totals shows how those move the links.
            let all = holders(&scope);
            let best = all.iter().copied().filter(|&holder| !all.iter().any(|&other| knows_more(other, holder)));
            let relations = population.filter(|own| all.contains(own)).map_or_else(|| best.collect(), |own| vec![own]);
            let tables = relations.iter().map(|&holder| {
                let mut table = counters[holder].table(&scope);
                table.scale(samples[holder].totals.effective_rows() / samples[holder].rows.total());
                table
            });
            Wanted { table: tables.reduce(|sum, table| sum.plus(&table)).expect("it is a link"), relations }
        };
        // The links come last, so that they are met even where the pairs cannot be.
        let scopes = pairs.take(MOST_TABLES.saturating_sub(own.len())).chain(singles.take(MOST_TABLES));
        let wanted = scopes.map(wanted).collect_vec();
        if wanted.iter().all(|own| own.relations == [relation]) { Vec::new() } else { wanted }
    };
    samples.iter().enumerate().map(of_relation).collect()
}

/// Unequal weights are worth fewer rows (Kish).
fn keep_effective_rows(rows: &Rows, factors: &mut [Table]) {
    if !factors.is_empty() {
        let masses = reweighted(rows, factors);
        let squares: f64 = masses.iter().enumerate().map(|(row, mass)| mass * mass / rows.mass(row)).sum();
        factors[0].scale(masses.iter().sum::<f64>() / squares);
    }
}

/// How extreme a relation's `factors` are, if it has any.
pub fn extremes(Sample { rows, totals, .. }: &Sample, factors: &[Table], has_totals: bool) -> Option<What> {
    let masses = (!factors.is_empty()).then(|| reweighted(rows, factors))?;
    let kept = masses.iter().sum::<f64>() / rows.total();
    let weight = |row: usize| masses[row] / rows.mass(row) / kept;
    let is_inside = |row: &usize| weight(*row) > 1e3 * TRACE;
    let (least, most) = (0..rows.len).filter(is_inside).map(weight).minmax().into_option()?;
    let outside = (0..rows.len).filter(|row| !is_inside(row)).map(|row| rows.mass(row)).sum::<f64>() / rows.total();
    let is_extreme = kept < EXTREME.0 * (1.0 - outside) || most * (1.0 - outside) > EXTREME.1;
    let severity = if is_extreme || (has_totals && outside > EXTREME.2) { Severity::Warning } else { Severity::Info };
    let rows = [1.0, kept].map(|part| part * totals.effective_rows());
    Some(What::Weights { range: [least, most], rows, outside, severity })
}
