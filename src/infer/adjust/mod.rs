//! The network's answers, adjusted to the margins.
//!
//! | Question | Answer |
//! |---|---|
//! | One or two variables of a relation, or a preserved table | Its counts |
//! | Two variables of different relations | Their completed table; see [`across`] |
//! | A few more | The network's table, raked to the pairs inside it |
//! | Most of a row as evidence | The network's answer times its calibration |
//! | Any other that is too wide for a table | The network's answer times the ratio of raked to plain, over the given variables that it misses most |

pub mod across;
pub(super) mod blocks;
pub(super) mod cache;
mod counts;
mod layout;
pub(super) mod means;
mod raking;
mod sparse;
pub(super) mod unknown;

use super::engine::Engine;
use super::evidence::{Evidence, HARD};
use crate::data::table::{PerVariable, Scope};
use crate::error::Result;
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::network::margins::Calibration;
pub use cache::{Footing, Layout};
use cache::{Outline, Raked};
pub(super) use counts::{counts, dot, holders, known_groups, listed, margins, pair, sum_to};
pub(super) use layout::{fits, needs_pieces};
pub(super) use raking::answering;
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;

/// The most cells of a dense table.
const TABLE_CELLS: usize = 1 << 20;
/// From so many given variables on, if they are half of a relation's, the evidence counts as a row.
pub const WHOLE_ROW: usize = 5;

pub type Shares = SmallVec<[f64; 8]>;

pub struct Answer {
    /// The joint distribution of the targets, hidden states included, the last varying fastest.
    pub cells: Shares,
    /// The axis that each target got, which is by its states if its pieces were too many.
    pub axes: PerVariable,
    pub footing: Footing,
    /// The share of all rows that meet the evidence, where a table says so.
    pub share: Option<f64>,
    /// That table.
    pub layout: Layout,
}

/// The distribution of the `targets`, which are axes of distinct variables, given the evidence on
/// all other variables. `None` if that is impossible.
#[inline]
pub fn answer(engine: &mut Engine, targets: &[usize], evidence: &Evidence) -> Result<Option<Answer>> {
    let network = engine.network.clone();
    let (Some(margins), groupings) =
        (network.model().margins.as_ref().filter(|_| !targets.is_empty()), network.groupings())
    else {
        return of_network(engine, targets, evidence);
    };
    if evidence.is_contradictory() {
        return Ok(None);
    }
    let is_given = |&variable: &usize| !targets.iter().any(|&axis| groupings.variable(axis) == variable);
    let asked = targets.iter().filter(|&&axis| evidence.has(groupings.variable(axis))).count();
    let (mut count, mut look_up) = (evidence.count() - asked, None);
    if let [only] = *targets {
        let target = groupings.variable(only);
        let determines = |&&(from, to): &&(usize, usize)| to == target && evidence.state(&network, from).is_some();
        if let Some(&(from, _)) = margins.look_ups.iter().take_while(|_| count > 1).find(determines) {
            (count, look_up) = (1, Some(from));
        } else if count >= WHOLE_ROW
            && let Some(calibration) = calibration(engine, target, evidence, count)?
        {
            return calibrated(engine, target, evidence, &calibration);
        }
    }

    let mut outline: Outline = (targets.len(), PerVariable::from_slice(targets));
    for variable in evidence.variables().filter(|own| look_up.map_or_else(|| is_given(own), |from| from == *own)) {
        // Beside other evidence, the piece of a value is worth its noise only where it says more than the bin.
        let is_fine = evidence.cuts_a_bin(variable)
            || (evidence.piece(&network, variable).is_some()
                && (count == 1 || layout::needs_pieces(engine, targets, variable)?));
        outline.1.push(if is_fine { groupings.finest(variable) } else { variable });
    }
    let layout = find_layout(engine, &outline)?;
    let (mut cells, axes, footing, plain) = match &layout {
        Layout::Network => return of_network(engine, targets, evidence),
        Layout::Sparse(table) => {
            let target = table.listed.scope().variables().last().copied();
            (table.slice(&network, evidence).into(), target.into_iter().collect(), Footing::Counts, None)
        }
        Layout::Dense(table) => {
            let plain = table.plain.as_ref().map(|plain| slice(&network, table, plain, evidence));
            let axes = PerVariable::from_slice(table.targets.variables());
            (slice(&network, table, &table.cells, evidence), axes, table.footing, plain)
        }
    };
    let share = normalize(&mut cells);
    if share == 0.0 || !share.is_finite() {
        return of_network(engine, targets, evidence);
    }
    if let Some(plain) = plain {
        let Some(base) = of_network(engine, &axes, evidence)? else { return Ok(None) };
        let base = network.groupings().spread(&base.cells, &groupings.scope(axes.iter().copied()));
        cells
            .iter_mut()
            .zip(base)
            .zip(plain)
            .for_each(|((cell, base), plain)| *cell *= if plain > 0.0 { base / plain } else { 0.0 });
        if !normalize(&mut cells).is_normal() {
            return of_network(engine, targets, evidence);
        }
    }
    Ok(Some(Answer { cells, axes, footing, share: (footing != Footing::Correction).then_some(share), layout }))
}

/// The counted or raked table over `axes`, if it is an answer by itself. An axis may have lost its pieces.
pub(super) fn table(engine: &mut Engine, axes: &[usize]) -> Result<Option<Rc<Raked>>> {
    Ok(match find_layout(engine, &(axes.len(), axes.into()))? {
        Layout::Dense(table) if table.plain.is_none() => Some(table),
        _ => None,
    })
}

/// By the targets' states, however fine their axes.
#[inline]
pub(super) fn of_network(engine: &mut Engine, targets: &[usize], evidence: &Evidence) -> Result<Option<Answer>> {
    let axes: PerVariable = targets.iter().map(|&axis| engine.network.groupings().variable(axis)).collect();
    let cells = engine.posterior(&axes, evidence)?.map(Shares::from_slice);
    Ok(cells.map(|cells| Answer { cells, axes, footing: Footing::Network, share: None, layout: Layout::Network }))
}

#[inline]
fn find_layout(engine: &mut Engine, outline: &Outline) -> Result<Layout> {
    if let Some((_, layout)) = engine.adjusted.latest.as_ref().filter(|(latest, _)| latest == outline) {
        return Ok(layout.clone());
    }
    let layout = match engine.adjusted.layouts.get(outline) {
        Some(known) => known.clone(),
        None => {
            engine.make_room();
            let layout = layout::choose(engine, outline)?;
            engine.adjusted.bytes += 128 + 8 * outline.1.len();
            engine.adjusted.layouts.insert(outline.clone(), layout.clone());
            layout
        }
    };
    Ok(engine.adjusted.latest.insert((outline.clone(), layout)).1.clone())
}

/// The sum of the rows of a table's `cells` that the evidence leaves.
#[inline]
fn slice(network: &Network, table: &Raked, cells: &[f64], evidence: &Evidence) -> Shares {
    let mut sums: Shares = smallvec![0.0; table.targets.cells()];
    add_rows(network, &table.given, cells, evidence, &mut sums);
    sums
}

/// Adds those rows to `sums`. There is a row for each cell of `given`.
#[inline]
pub(super) fn add_rows(network: &Network, given: &Scope, cells: &[f64], evidence: &Evidence, sums: &mut [f64]) {
    let mut rows: SmallVec<[(usize, f64); 1]> = smallvec![(0, 1.0)];
    for (axis, size) in given.axes() {
        match &evidence.groups(network, axis)[..] {
            [(group, own)] => {
                rows.iter_mut().for_each(|(row, weight)| (*row, *weight) = (*row * size + group, *weight * own))
            }
            groups => {
                rows = rows
                    .iter()
                    .flat_map(|&(row, weight)| {
                        groups.iter().map(move |(group, own)| (row * size + group, weight * own))
                    })
                    .collect()
            }
        }
    }
    for (row, weight) in rows {
        let row = &cells[row * sums.len()..];
        sums.iter_mut().zip(row).for_each(|(sum, cell)| *sum += weight * cell);
    }
}

/// The calibration of `target`, if the `count` other given variables are most of the relation that it is for.
#[inline]
fn calibration(
    engine: &mut Engine,
    target: usize,
    evidence: &Evidence,
    count: usize,
) -> Result<Option<Rc<Calibration>>> {
    let (network, cache) = (&*engine.network, &mut engine.adjusted);
    let found = match cache.calibrations.get(&target) {
        Some(known) => known.clone(),
        None => {
            let found = counts::margins(network).calibration(
                target,
                network.variables()[target].states.len(),
                network.sizes(),
            )?;
            cache.bytes +=
                found.iter().flat_map(|own| &own.factors).map(|(_, factors)| 4 * factors.len()).sum::<usize>();
            cache.calibrations.entry(target).or_insert(found.map(Rc::new)).clone()
        }
    };
    let relations = &network.provenance("a calibration")?.relations;
    Ok(found.filter(|own| {
        let relation = &relations[own.relation];
        let held = if relations.len() == 1 {
            count
        } else {
            relation.variables.iter().filter(|&&variable| variable != target && evidence.has(variable)).count()
        };
        2 * held >= relation.variables.len() - 1
    }))
}

#[inline]
fn calibrated(
    engine: &mut Engine,
    target: usize,
    evidence: &Evidence,
    calibration: &Calibration,
) -> Result<Option<Answer>> {
    let Some(mut cells) = engine.posterior(&[target], evidence)?.map(Shares::from_slice) else { return Ok(None) };
    let known = &mut cells[..engine.network.variables()[target].states.len()];
    let (before, width) = (known.iter().sum::<f64>(), known.len());
    for (other, factors) in calibration.factors.iter().filter(|(other, _)| evidence.roles[*other] == HARD) {
        known
            .iter_mut()
            .zip(&factors[usize::from(evidence.states[*other]) * width..])
            .for_each(|(share, &factor)| *share *= f64::from(factor));
    }
    normalize(known);
    known.iter_mut().for_each(|share| *share *= before);
    Ok(Some(Answer {
        cells,
        axes: smallvec![target],
        footing: Footing::Correction,
        share: None,
        layout: Layout::Network,
    }))
}
