//! The bounds of a model with margins, from each side's counts and with their sampling error.
//!
//! Any set of links gives bounds that hold. More links narrow them, but make the cells thinner, and
//! their table is then raked and not counted. So a few sets are tried, and the narrowest ends are kept.

use super::frechet::{Extremes, Mass, Sampling, Side};
use super::question::Question;
use crate::data::table::{PerVariable, Table};
use crate::error::{Kind, Result};
use crate::infer::adjust::cache::Raked;
use crate::infer::adjust::{self, Footing, answering, margins, sum_to};
use crate::infer::engine::{Engine, Topic};
use crate::infer::evidence::Evidence;
use crate::infer::interval::z;
use crate::network::Network;
use itertools::Itertools;
use std::rc::Rc;

/// So many links are tried alone, and the best so many together, within so many cells.
const SINGLE_LINKS: usize = 6;
const JOINT_LINKS: usize = 5;
const JOINT_CELLS: usize = 400;
/// The most variables and cells of a side's table, unless it is a pair.
const MOST_VARIABLES: usize = 7;
const MOST_CELLS: usize = 1 << 16;
/// The variance of a cell's share is taken as if it had so many more rows, which are like all others.
const PRIOR_ROWS: f64 = 2.0;

pub fn bounds(engine: &mut Engine, question: &Question, level: f64) -> Result<(f64, f64)> {
    let (network, Question { given, both, asked, .. }) = (engine.network.clone(), question);
    if question.sides.iter().any(|side| both.variables().filter(|&own| side.holds(own)).count() > MOST_VARIABLES) {
        return Ok((0.0, 1.0));
    }
    let mut key = vec![level.to_bits(), asked.len() as u64];
    key.extend(asked.iter().map(|&variable| variable as u64));
    for (axis, evidence) in both.variables().map(|own| axis(&network, question, own)).cartesian_product([given, both]) {
        let groups = evidence.groups(&network, axis);
        key.extend([axis as u64, groups.len() as u64]);
        key.extend(groups.iter().flat_map(|&(group, weight)| [group as u64, weight.to_bits()]));
    }
    let ends = engine.remembered(Topic::Bounds, key, |engine| {
        let (mut low, mut high) = (0.0_f64, 1.0_f64);
        for links in candidates(engine, question)? {
            let (own_low, own_high) = through(engine, question, &links, level)?;
            (low, high) = (low.max(own_low), high.min(own_high));
        }
        // Relations that contradict each other can make the ends cross.
        Ok([low.min(high), high.max(low)].into())
    })?;
    Ok((ends[0], ends[1]))
}

/// By its pieces, if the question tells those of a bin apart.
fn axis(network: &Network, Question { given, both, .. }: &Question, variable: usize) -> usize {
    let is_fine = given.cuts_a_bin(variable) || both.cuts_a_bin(variable) || given.piece(network, variable).is_some();
    if is_fine { network.groupings().finest(variable) } else { variable }
}

/// The sets of links to try.
fn candidates(engine: &mut Engine, question: &Question) -> Result<Vec<PerVariable>> {
    let (network, shared) = (engine.network.clone(), question.shared().collect_vec());
    let mut merits = shared.iter().map(|&link| if question.both.has(link) { 1e9 } else { 0.0 }).collect_vec();
    for variable in question.both.variables().filter(|own| !shared.contains(own)) {
        let key = shared.iter().chain([&variable]).map(|&own| own as u64).collect();
        let own = engine.remembered(Topic::Strengths, key, |engine| {
            shared.iter().map(|&link| strength(engine, variable, link)).collect()
        })?;
        merits.iter_mut().zip(&*own).for_each(|(merit, own)| *merit += own);
    }
    let is_open = |&link: &usize| {
        let is_fixed = question.given.states_left(&network, link).nth(1).is_none();
        !is_fixed && axis(&network, question, link) == link
    };
    let ranked = shared.iter().zip(merits).sorted_by(|a, b| b.1.total_cmp(&a.1)).map(|(&link, _)| link);
    let ranked = ranked.filter(is_open).take(SINGLE_LINKS).collect_vec();
    let (mut sets, mut joint) = (vec![PerVariable::new()], PerVariable::new());
    for &link in &ranked {
        sets.push([link][..].into());
        if joint.len() < JOINT_LINKS && network.scope(joint.iter().copied().chain([link])).cells() <= JOINT_CELLS {
            joint.push(link);
            sets.extend((joint.len() > 1).then(|| joint.iter().copied().sorted().collect()));
        }
    }
    Ok(sets)
}

/// The pair's chi-square for each row, beyond chance.
fn strength(engine: &mut Engine, variable: usize, link: usize) -> Result<f64> {
    let Some(Source { table, row, .. }) = source(engine, &[variable, link])? else { return Ok(0.0) };
    let (chi_square, freedom) = Table::dense(table.targets.clone(), table.cells.clone()).chi_square();
    Ok(chi_square - freedom * row)
}

/// A table that some relations hold by themselves.
struct Source {
    table: Rc<Raked>,
    /// The share of one row, or zero for published totals.
    row: f64,
    /// The variance of a share beyond sampling, as a multiple of p(1 − p).
    misfit: f64,
}

fn source(engine: &mut Engine, axes: &[usize]) -> Result<Option<Source>> {
    let network = engine.network.clone();
    let variables = axes.iter().map(|&axis| network.groupings().variable(axis)).sorted().collect_vec();
    let is_small =
        axes.len() <= MOST_VARIABLES && network.groupings().scope(axes.iter().copied()).cells() <= MOST_CELLS;
    let relations = if axes.len() <= 2 || is_small { answering(&network, &variables) } else { Vec::new() };
    if relations.is_empty() {
        return Ok(None);
    }
    let table = match adjust::table(engine, axes) {
        Err(error) if error.kind == Kind::Limit => None,
        table => table?,
    };
    let fits = relations.iter().map(|&relation| &margins(&network).relations[relation]);
    let rows: f64 = fits.clone().map(|fit| if fit.is_published { f64::INFINITY } else { fit.rows }).sum();
    Ok(table.filter(|table| table.footing != Footing::Network && rows > 0.0).map(|table| {
        let is_as_measured = !axes.iter().any(|&axis| network.groupings().is_fine(axis));
        let misfits = fits.filter(|_| table.footing != Footing::Counts);
        let misfit = misfits.map(|fit| fit.misfit_of(&variables, is_as_measured)).fold(0.0, f64::max);
        Source { table, row: 1.0 / rows, misfit }
    }))
}

/// The sum of the rows of `cells` that the evidence on their first `axes` leaves. A row has so many cells.
fn slice(network: &Network, cells: &[f64], axes: &[usize], evidence: &Evidence, width: usize) -> Rc<[f64]> {
    let mut sums = vec![0.0; width];
    adjust::add_rows(network, &network.groupings().scope(axes.iter().copied()), cells, evidence, &mut sums);
    sums.into()
}

/// The bounds within the cells of these `links`, which all sides hold. They are 0 and 1 if some side has no table for them.
pub fn through(engine: &mut Engine, question: &Question, links: &[usize], level: f64) -> Result<(f64, f64)> {
    let (network, Question { given, both, asked, sides }) = (engine.network.clone(), question);
    let (pool, width) = (question.pooling(&network, links), network.scope(links.iter().copied()).cells());
    // Evidence on other links narrows all sides alike.
    let (common, own): (Vec<usize>, Vec<usize>) = both
        .variables()
        .filter(|variable| !links.contains(variable))
        .partition(|&variable| !asked.contains(&variable) && sides.iter().all(|side| side.holds(variable)));
    let axes_with = |own: &[usize]| {
        let before = common.iter().chain(own).map(|&variable| axis(&network, question, variable));
        before.chain(links.iter().copied()).collect_vec()
    };
    // The masses of the cells of the links, in a table whose first so many axes have evidence.
    let masses = |table: &Raked, cells: &[f64], count: usize, evidence: &Evidence| {
        pool(slice(&network, cells, &table.targets.variables()[..count], evidence, width))
    };

    let (mut sampling, mut cells) = (Sampling { reach: z(level), ..Sampling::default() }, Rc::from([1.0]));
    if !(common.is_empty() && links.is_empty()) {
        let Some(Source { table, row, .. }) = source(engine, &axes_with(&[]))? else { return Ok((0.0, 1.0)) };
        (sampling.link_row, cells) = (row, masses(&table, &table.cells, common.len(), given));
    }
    let mut counted = Vec::new();
    for side in 0..sides.len() {
        let own = own.iter().copied().filter(|&variable| question.side_of(variable) == Some(side)).collect_vec();
        if own.is_empty() {
            continue;
        }
        let Some(Source { table, row, misfit }) = source(engine, &axes_with(&own))? else { return Ok((0.0, 1.0)) };
        let (scope, count) = (&table.targets, common.len() + own.len());
        let key = scope.variables().iter().chain([&common.len(), &count]).map(|&own| own as u64).collect();
        let totals = engine.remembered(Topic::Totals, key, |_| {
            let kept = scope.filter(|axis| !own.contains(&network.groupings().variable(axis)));
            Ok(sum_to(&network, &table.cells, scope, &kept).into())
        })?;
        let all = masses(&table, &totals, common.len(), given);
        let [met, hit] = [given, both].map(|evidence| masses(&table, &table.cells, count, evidence));
        sampling.side_row = sampling.side_row.max(row);
        counted.push(Counts::new([all, met, hit], row, misfit));
    }

    let (mut extremes, mut sides) = (Extremes::default(), Vec::new());
    for (cell, weights) in question.cells(&network, links).filter(|(cell, _)| cells[*cell] > 0.0) {
        sides.clear();
        sides.extend(counted.iter().map(|counts| counts.side(cell, cells[cell])));
        extremes.add(cells[cell], weights, &sides);
    }
    let is_known = cells.iter().any(|&mass| mass > 0.0) && counted.iter().all(|counts| counts.usual[0] > 0.0);
    Ok(if is_known { extremes.range(&sampling) } else { (0.0, 1.0) })
}

/// One side's shares of all its rows in each cell of the links: all, those that meet the evidence, and the hits.
struct Counts {
    cells: [Rc<[f64]>; 3],
    /// The parts that meet the evidence and that hit, over all cells.
    usual: [f64; 2],
    row: f64,
    misfit: f64,
}

impl Counts {
    fn new(cells: [Rc<[f64]>; 3], row: f64, misfit: f64) -> Self {
        let [all, met, hit] = cells.each_ref().map(|cells| cells.iter().sum::<f64>());
        Self { cells, usual: [met, hit].map(|part| part / all.max(f64::MIN_POSITIVE)), row, misfit }
    }

    /// As parts of the `mass` that the cell has in the population.
    fn side(&self, cell: usize, mass: f64) -> Side {
        let ([all, met, hit], [usual_met, usual_hit]) = (self.cells.each_ref().map(|cells| cells[cell]), self.usual);
        let part = |own: f64, usual: f64| {
            if usual > 1.0 - 1e-12 {
                return Mass::exact(mass);
            } else if all <= 0.0 {
                return Mass { value: mass * usual, variance: mass * mass * usual * (1.0 - usual) };
            }
            let share = ((own + PRIOR_ROWS * self.row * usual) / (all + PRIOR_ROWS * self.row)).clamp(0.0, 1.0);
            let variance = share * (1.0 - share) * ((self.row / all).min(1.0) + self.misfit);
            Mass { value: mass * own / all, variance: mass * mass * variance }
        };
        Side { met: part(met, usual_met), hit: part(hit, usual_hit), miss: part(met - hit, usual_met - usual_hit) }
    }
}
