//! The network's table over some axes, and the relations' own.

use crate::data::counter::Counter;
use crate::data::groupings::product;
use crate::data::rake::{Target, rake};
use crate::data::table::{Scope, Table};
use crate::error::{Error, Kind, Result};
use crate::infer::draw::sample_rows;
use crate::infer::engine::{Engine, joint_without_evidence};
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::network::margins::{Margin, Margins};
use itertools::Itertools;
use std::rc::Rc;

/// What summing out the other variables may take, beside the table itself. Past it, the table is
/// estimated from a sample of the network, so many times as large as the data, within these rows and values.
const EXACT_BYTES: usize = 2 << 20;
const SAMPLED_TIMES: f64 = 3.0;
const SAMPLED_ROWS: (usize, usize) = (10_000, 100_000);
const SAMPLED_VALUES: usize = 10_000_000;
/// This much of every other cell's share is added to each, since raking cannot fill an empty one.
const TRACE: f64 = 1e-9;

pub fn margins(network: &Network) -> &Margins {
    network.model().margins.as_ref().expect("only a model with margins is adjusted")
}

/// The relations whose counts answer about `variables`: published totals or the population if they hold
/// them, and else all that do. Projections of the same rows count once.
pub fn holders(network: &Network, variables: &[usize]) -> Vec<usize> {
    let relations = network.model().provenance.as_ref().map_or(&[][..], |provenance| &provenance.relations);
    let mut all =
        relations.iter().positions(|relation| variables.iter().all(|&variable| relation.holds(variable))).collect_vec();
    let is_totals = |&own: &usize| network.model().margins.as_ref().is_some_and(|all| all.relations[own].is_totals);
    if let Some(totals) = all.iter().copied().find(is_totals) {
        return vec![totals];
    }
    if let Some(population) =
        network.model().margins.as_ref().and_then(|margins| margins.population).filter(|own| all.contains(own))
    {
        return vec![population];
    }
    crate::infer::bands::keep_finest(network, variables, &mut all);
    let is_same = |a: usize, b: usize| {
        let mut shared = relations[a].variables.iter().filter(|&&variable| relations[b].holds(variable));
        shared.all(|&variable| relations[a].marginal(variable) == relations[b].marginal(variable))
    };
    for place in (1..all.len()).rev() {
        if all[..place].iter().any(|&earlier| is_same(earlier, all[place])) {
            all.remove(place);
        }
    }
    all
}

/// Whether `variables` are at most a pair, or lie in a preserved table.
pub fn has_margin(network: &Network, variables: &[usize]) -> bool {
    variables.len() <= 2 || margins(network).preserved.iter().any(|set| variables.iter().all(|own| set.contains(own)))
}

/// One for each group of an axis, but zero for its NULL if that is `left_out`.
pub fn known_groups(network: &Network, axis: usize, left_out: bool) -> Vec<f64> {
    let mut weights = vec![1.0; network.groupings().sizes[axis]];
    if left_out && network.variables()[network.groupings().variable(axis)].nullable {
        weights.last_mut().into_iter().for_each(|null| *null = 0.0);
    }
    weights
}

#[inline]
pub fn dot(cells: &[f64], weights: &[f64]) -> f64 {
    cells.iter().zip(weights).map(|(cell, weight)| cell * weight).sum()
}

/// The sums of `cells` over the axes of `whole` that `part` lacks.
pub fn sum_to(network: &Network, cells: &[f64], whole: &Scope, part: &Scope) -> Vec<f64> {
    let mut sums = vec![0.0; part.cells()];
    network.groupings().cells_in(whole, part).iter().zip(cells).for_each(|(&cell, value)| sums[cell as usize] += value);
    sums
}

/// The network's shares in the cells of a scope, all of them positive.
pub struct Prior {
    pub cells: Vec<f64>,
    /// The rows that they were estimated from, if they are not exact.
    pub sampled: Option<usize>,
}

pub fn prior(engine: &mut Engine, scope: &Scope) -> Result<Prior> {
    let network = engine.network.clone();
    let coarse = network.groupings().coarse(scope);
    let most = margins(&network).relations.iter().map(|relation| relation.rows).fold(0.0, f64::max);
    let len = ((SAMPLED_TIMES * most) as usize).clamp(SAMPLED_ROWS.0, SAMPLED_ROWS.1);
    let exact_bytes = if engine.limits.is_rough { EXACT_BYTES / SAMPLED_ROWS.1 * len } else { EXACT_BYTES };
    let (cells, sampled) = match joint_without_evidence(&network, coarse.variables(), exact_bytes + 16 * coarse.cells())
    {
        Err(error) if error.kind == Kind::Limit => {
            let rows = match &engine.adjusted.sample {
                Some(rows) => rows.clone(),
                None => {
                    let rows = Rc::new(sample_rows(&network, len.min(SAMPLED_VALUES / network.variables().len())));
                    engine.adjusted.sample.insert(rows).clone()
                }
            };
            let mut cells = Counter::without_bitmaps(&rows, network.sizes()).table(&coarse).values().into_owned();
            // Thin cells lean on independence, which raking then corrects.
            let independent = independent(&network, &cells, &coarse);
            cells.iter_mut().zip(independent).for_each(|(cell, share)| *cell += share * coarse.cells() as f64 / 4.0);
            normalize(&mut cells);
            (cells, Some(rows.len))
        }
        exact => (exact?, None),
    };
    let mut cells = network.groupings().spread(&cells, scope);
    if cells.iter().any(|&cell| cell < f64::EPSILON * TRACE) {
        let independent = independent(&network, &cells, scope);
        cells.iter_mut().zip(independent).for_each(|(cell, share)| *cell += TRACE * share);
    }
    Ok(Prior { cells, sampled })
}

/// The shares that the cells would have if their axes were independent, and no group were empty.
fn independent(network: &Network, cells: &[f64], scope: &Scope) -> Vec<f64> {
    product(scope.axes().map(|axis| {
        let mut shares = sum_to(network, cells, scope, &Scope::from_iter([axis]));
        normalize(&mut shares);
        shares.into_iter().map(|share| share + 1e-6 / axis.1 as f64).collect()
    }))
}

/// A relation's stored margins over the variables of `scope` that say anything about it, as tables
/// that it refines. If one has all of its cells, that is the only one.
pub fn stored(network: &Network, relation: usize, scope: &Scope) -> Result<Vec<Margin>> {
    let groupings = network.groupings();
    let variables = groupings.coarse(scope).variables().iter().copied().sorted().collect_vec();
    let mut found = Vec::new();
    let holding = margins(network)
        .preserved
        .iter()
        .filter(|set| variables.len() > 2 && variables.iter().all(|own| set.contains(own)));
    let mut sets = std::iter::once(&variables).chain(holding);
    let scopes =
        sets.find_map(|set| Some(margins(network).scopes(relation, set, groupings)).filter(|own| !own.is_empty()));
    for own in scopes.into_iter().flatten().sorted_by_key(|own| (!groupings.refines(own, scope), own.cells())) {
        let margin = margins(network).counts(relation, &own, groupings)?;
        let common = groupings.scope(
            scope
                .variables()
                .iter()
                .map(|&axis| if own.variables().contains(&axis) { axis } else { groupings.variable(axis) }),
        );
        if margin.is_complete() {
            let margin = Margin { table: groupings.sum_to(&margin.table, common), ..margin };
            if margin.table.scope() == scope {
                return Ok(vec![margin]);
            }
            found.push(margin);
        } else if groupings.refines(scope, &own) {
            found.push(margin);
        }
    }
    Ok(found)
}

/// A relation's rows in each group of one axis.
pub fn single(network: &Network, relation: usize, axis: usize) -> Result<Vec<f64>> {
    let (groupings, scope) = (network.groupings(), network.groupings().scope([axis]));
    let found = stored(network, relation, &scope)?.into_iter().find(|margin| *margin.table.scope() == scope);
    let found = found.ok_or_else(|| Error::corrupt("A margin is missing."))?;
    let mut rows = found.table.values().into_owned();
    if !found.is_complete() && groupings.is_fine(axis) {
        // The pieces that are not listed share what the others leave of their bin.
        let mut rest =
            single(network, relation, groupings.variable(axis))?.into_iter().map(|own| (own, 0.0)).collect_vec();
        let states = (0..rows.len()).map(|group| groupings.state(axis, group));
        for ((state, share), &own) in states.clone().zip(&rows) {
            rest[state] = (rest[state].0 - own, rest[state].1 + if own == 0.0 { share } else { 0.0 });
        }
        for ((state, share), own) in states.zip(&mut rows).filter(|((_, share), own)| **own == 0.0 && *share > 0.0) {
            *own = rest[state].0.max(0.0) * share / rest[state].1;
        }
    }
    Ok(rows)
}

/// The effective rows of some relations in every cell of `scope`, or `None` if they have no margin
/// for it. Where a margin is coarser or has left cells out, the network shares its rows out.
pub fn counts(engine: &mut Engine, relations: &[usize], scope: &Scope) -> Result<Option<Vec<f64>>> {
    let (network, mut sum) = (engine.network.clone(), None::<Vec<f64>>);
    for &relation in relations {
        let cells = match &stored(&network, relation, scope)?[..] {
            [] => continue,
            [only] if only.is_complete() && only.table.scope() == scope => only.table.values().into_owned(),
            several => {
                let (mut cells, rows) = (prior(engine, scope)?.cells, margins(&network).relations[relation].rows);
                let mut targets = Vec::new();
                for &axis in scope.variables() {
                    let groups = network.groupings().cells_in(scope, &network.groupings().scope([axis]));
                    targets.push(Target { groups, totals: single(&network, relation, axis)? });
                }
                targets.extend(
                    several
                        .iter()
                        .sorted_by_key(|margin| margin.is_complete())
                        .map(|margin| target(&network, margin, scope, rows)),
                );
                rake(&mut cells, &targets, 1e-7 * rows, 30);
                cells
            }
        };
        match &mut sum {
            Some(sum) => sum.iter_mut().zip(cells).for_each(|(sum, cell)| *sum += cell),
            None => sum = Some(cells),
        }
    }
    Ok(sum)
}

/// For each cell of `scope`, whether [`counts`] estimates it. Empty if it estimates none.
pub fn estimated(network: &Network, relations: &[usize], scope: &Scope) -> Result<Vec<bool>> {
    let mut is_estimated = vec![false; scope.cells()];
    for &relation in relations {
        // A margin that is not complete has its axes in the stored order.
        let has_axes = |margin: &&Margin| network.groupings().refines(margin.table.scope(), scope);
        match stored(network, relation, scope)?.iter().find(has_axes) {
            Some(margin) if margin.is_complete() => {}
            Some(margin) => {
                let cells = margin.table.values();
                for (own, cell) in
                    is_estimated.iter_mut().zip(network.groupings().cells_in(scope, margin.table.scope()))
                {
                    *own |= cells[cell as usize] == 0.0 && margin.is_open(cell as usize);
                }
            }
            None => is_estimated.fill(true),
        }
    }
    Ok(if is_estimated.contains(&true) { is_estimated } else { Vec::new() })
}

/// Each listed cell is a group, and the open ones together are one more.
fn target(network: &Network, margin: &Margin, scope: &Scope, rows: f64) -> Target {
    let (mut groups, mut totals) =
        (network.groupings().cells_in(scope, margin.table.scope()), margin.table.values().into_owned());
    if !margin.is_complete() {
        let is_open = (0..totals.len()).map(|cell| totals[cell] == 0.0 && margin.is_open(cell)).collect_vec();
        groups.iter_mut().filter(|group| is_open[**group as usize]).for_each(|group| *group = totals.len() as u32);
        totals.push((rows - margin.table.total()).max(0.0));
    }
    Target { groups, totals }
}

/// The cells of a pair that its margins list, with none that the network would share out.
pub fn listed(network: &Network, axes: [usize; 2]) -> Result<Option<Table>> {
    let (groupings, scope, mut tables) = (network.groupings(), network.groupings().scope(axes), Vec::new());
    for relation in holders(network, groupings.coarse(&scope).variables()) {
        let found =
            stored(network, relation, &scope)?.into_iter().find(|own| groupings.refines(own.table.scope(), &scope));
        tables.extend(found.map(|own| groupings.sum_to(&own.table, scope.clone())));
    }
    Ok(tables.into_iter().reduce(|sum, table| sum.plus(&table)))
}

/// The same as [`counts`] as a table, for a pair that is small enough.
pub fn pair(engine: &mut Engine, axes: [usize; 2]) -> Result<Option<Table>> {
    let network = engine.network.clone();
    let scope = network.groupings().scope(axes);
    if scope.cells() > super::TABLE_CELLS {
        return Ok(None);
    }
    let relations = holders(&network, network.groupings().coarse(&scope).variables());
    Ok(counts(engine, &relations, &scope)?.map(|cells| Table::dense(scope, cells)))
}
