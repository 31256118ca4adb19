//! Which tables and sums to count in each relation.
//!
//! That is every pair, by the finest groups that its variables have. Where those would be too many
//! cells, the groups get coarser, and at last the least related pairs are left out.

use super::{held, is_countable};
use crate::data::bins::Unit;
use crate::data::counter::Counter;
use crate::data::counting::Counting;
use crate::data::groupings::Groupings;
use crate::data::rows::Rows;
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::error::{Error, Result};
use crate::learn::schema::Sample;
use crate::parallel;
use crate::text::{grouped, quoted_list};
use itertools::{Either, Itertools};

/// The most cells with rows that the pairs of all relations may have, and the most in all sums.
const MOST_CELLS: usize = 6_000_000;
const MOST_SUMS: usize = 1_000_000;
/// What a table takes beside its cells, in cells.
const OVERHEAD: usize = 60;
/// Pairs are ranked on about so many rows.
const RANKED_ROWS: usize = 2_000;
/// Pairs are listed in blocks of so many variables, so that a second pass needs few aggregates.
const BLOCK: usize = 40;

#[derive(Clone, Copy)]
enum Detail {
    BothFine,
    EachFine,
    States,
}

/// A pair is given by its finest axes.
fn scopes(groupings: &Groupings, (fine_a, fine_b): (usize, usize), detail: Detail) -> Vec<Scope> {
    let (a, b) = (groupings.variable(fine_a), groupings.variable(fine_b));
    let axes = match detail {
        Detail::EachFine if fine_a != a && fine_b != b => vec![[fine_a, b], [a, fine_b]],
        Detail::BothFine | Detail::EachFine => vec![[fine_a, fine_b]],
        Detail::States => vec![[a, b]],
    };
    axes.into_iter().map(|axes| groupings.scope(axes)).filter(is_countable).collect()
}

/// The counting of each relation, whose first scope is a single variable, and the tie of each pair that is left out.
pub fn countings(
    variables: &[Variable],
    groupings: &Groupings,
    samples: &[Sample],
    preserved: &[Vec<usize>],
) -> Result<(Vec<Counting>, Vec<f64>)> {
    let held = samples.iter().map(|sample| held(&sample.rows, groupings)).collect_vec();
    // Bands say nothing of pieces, and have no sums.
    let finest = |relation: usize, variable: usize| {
        if variables[variable].is_banded_in(relation) { variable } else { groupings.finest(variable) }
    };
    let axes = |relation: usize, (a, b): (usize, usize)| (finest(relation, a), finest(relation, b));
    let of_relation = |(relation, own): (usize, &Vec<usize>)| {
        own.iter().copied().array_combinations().map(move |[a, b]| (relation, (a, b))).collect_vec()
    };
    let mut pairs = held.iter().enumerate().flat_map(of_relation).collect_vec();
    let cost = |&(relation, pair): &Pair, detail| -> usize {
        scopes(groupings, axes(relation, pair), detail)
            .iter()
            .map(|scope| OVERHEAD + scope.cells().min(samples[relation].totals.rows as usize))
            .sum()
    };
    let fits = |&detail: &Detail| {
        pairs.iter().try_fold(0, |sum, pair| Some(sum + cost(pair, detail)).filter(|&sum| sum <= MOST_CELLS)).is_some()
    };
    let (detail, mut left_out) =
        ([Detail::BothFine, Detail::EachFine, Detail::States].into_iter().find(fits), Vec::new());
    if detail.is_none() {
        let mut spent = 0;
        let choose = |(pair, Dependence { tie, .. })| match spent + cost(&pair, Detail::States) {
            total @ ..=MOST_CELLS => {
                spent = total;
                Either::Left(pair)
            }
            _ => Either::Right(tie),
        };
        (pairs, left_out) = by_dependence(pairs, samples, groupings).into_iter().partition_map(choose);
    }
    pairs.sort_by_key(|&(relation, (a, b))| (relation, a / BLOCK, b / BLOCK, a, b));

    let mut countings = vec![Counting::default(); samples.len()];
    let is_number = |relation: usize, variable: usize| {
        groupings.pieces(variable).is_some()
            && variables[variable].unit() != Some(Unit::Day)
            && !variables[variable].is_banded_in(relation)
    };
    let is_discrete = |variable: usize| {
        let has_points =
            groupings.pieces(variable).is_some_and(|fine| fine.pieces.iter().all(|piece| piece.low == piece.high));
        has_points || variables[variable].unit().is_some_and(Unit::is_whole)
    };
    for (relation, (counting, held)) in countings.iter_mut().zip(&held).enumerate() {
        counting.scopes.extend(held.iter().map(|&variable| groupings.scope([groupings.finest(variable)])));
        counting.sums.extend(
            held.iter().filter(|&&variable| is_number(relation, variable)).map(|&variable| (variable, variable)),
        );
    }
    let mut sums = 0;
    for &(relation, (a, b)) in &pairs {
        countings[relation].scopes.extend(scopes(groupings, axes(relation, (a, b)), detail.unwrap_or(Detail::States)));
        for (number, by) in [(a, b), (b, a)].into_iter().filter(|&(number, _)| is_number(relation, number)) {
            let axis = if is_discrete(by) && matches!(detail, Some(Detail::BothFine | Detail::EachFine)) {
                finest(relation, by)
            } else {
                by
            };
            sums += groupings.sizes[axis];
            countings[relation].sums.extend((sums <= MOST_SUMS).then_some((number, axis)));
        }
    }
    countings.iter_mut().for_each(|counting| counting.sums.sort_unstable());
    for set in preserved {
        let names = quoted_list(set.iter().map(|&variable| &variables[variable].name));
        let holders = held.iter().positions(|held| set.iter().all(|variable| held.contains(variable))).collect_vec();
        if holders.is_empty() {
            return Err(Error::invalid(format!("no relation holds all of {names}, which preserve lists")));
        }
        for relation in holders {
            let is_small = |scope: &Scope| {
                is_countable(scope) && scope.cells().min(samples[relation].totals.rows as usize) <= MOST_CELLS
            };
            let finest = groupings.scope(set.iter().map(|&variable| finest(relation, variable)));
            let scope = [finest, groupings.scope(set.iter().copied())].into_iter().find(is_small).ok_or_else(|| {
                Error::limit(format!("the table of {names}, which preserve lists, is too large")).detail(format!(
                    "It may have {} cells, of which {} have rows.",
                    grouped(u32::MAX.into()),
                    grouped(MOST_CELLS as f64)
                ))
            })?;
            countings[relation].scopes.push(scope);
        }
    }
    Ok((countings, left_out))
}

/// Under `min_count`, fine cells are often thin, so the coarser tables are counted by themselves.
/// Sums are not counted: the rows behind a mean could be worked out, and means then subtracted.
pub fn for_rounding(counting: &mut Counting, groupings: &Groupings) {
    let coarser = |scope: &Scope| {
        let scopes = match *scope.variables() {
            [a, b] => scopes(groupings, (a, b), Detail::EachFine),
            [_] => vec![scope.clone()],
            _ => Vec::new(),
        };
        [groupings.coarse(scope)].into_iter().chain(scopes)
    };
    counting.scopes = counting.scopes.iter().flat_map(coarser).unique().collect();
    counting.sums.clear();
}

/// A relation, and two of its variables.
type Pair = (usize, (usize, usize));

#[derive(Default)]
struct Dependence {
    /// The chi-square statistic beyond chance, in standard deviations.
    clarity: f64,
    /// What is clearly beyond chance, for each row. No squared correlation of an event of one
    /// variable with an event of the other is much larger.
    tie: f64,
}

impl Dependence {
    fn of(pair: &Table) -> Self {
        let (chi_square, freedom) = pair.chi_square();
        let (excess, noise) = (chi_square - freedom, (2.0 * freedom + 1.0).sqrt());
        Self { clarity: excess / noise, tie: ((excess - 2.0 * noise) / pair.total()).max(0.0) }
    }
}

/// The pairs, those that are most clearly related first.
fn by_dependence(pairs: Vec<Pair>, samples: &[Sample], groupings: &Groupings) -> Vec<(Pair, Dependence)> {
    let thinned: Vec<Rows> =
        samples.iter().map(|sample| sample.rows.thinned((sample.rows.len / RANKED_ROWS).max(1))).collect();
    let counters = thinned.iter().map(|rows| Counter::new(rows, &groupings.sizes)).collect_vec();
    let measure = |&(relation, pair): &Pair| {
        let table = scopes(groupings, pair, Detail::States).first().map(|scope| counters[relation].table(scope));
        ((relation, pair), table.as_ref().map(Dependence::of).unwrap_or_default())
    };
    let measured = parallel::map(pairs.chunks(BLOCK), |some| some.iter().map(measure).collect_vec());
    measured.into_iter().flatten().sorted_by(|a, b| b.1.clarity.total_cmp(&a.1.clarity)).collect()
}
