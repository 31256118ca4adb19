//! Chooses the table that answers one shape of question.

use super::cache::{Layout, Miss, Outline};
use super::counts::{has_margin, pair, prior, sum_to};
use super::raking::{answering, excess, raked};
use super::{TABLE_CELLS, across, sparse};
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::network::Network;
use itertools::Itertools;
use std::rc::Rc;

/// The most cells times pairs in a table of over four variables, or one that only corrects.
const WIDE_WORK: usize = 1_500_000;
/// A miss counts from so many standard deviations of what chance gives.
const CLEAR: f64 = 3.0;

/// Whether all of a question's axes make a table that is quick enough to rake.
pub fn fits(network: &Network, axes: &[usize]) -> bool {
    let cells = network.groupings().scope(axes.iter().copied()).cells();
    if axes.len() <= 4 { cells <= TABLE_CELLS } else { is_small(network, axes) }
}

fn is_small(network: &Network, axes: &[usize]) -> bool {
    network.groupings().scope(axes.iter().copied()).cells().saturating_mul(axes.len() * (axes.len() - 1) / 2)
        <= WIDE_WORK
}

/// How far the network misses the pair of an axis and a variable.
fn miss(engine: &mut Engine, first: usize, second: usize) -> Result<Miss> {
    if let Some(&known) = engine.adjusted.misses.get(&(first, second)) {
        return Ok(known);
    }
    let (network, mut miss) = (engine.network.clone(), Miss::default());
    let (groupings, finest) = (network.groupings(), network.groupings().finest(second));
    if let Some(completed) = across::completed(engine, [first, second])? {
        let rows = across::rows(&network, &[groupings.variable(first)]).min(across::rows(&network, &[second]));
        let modelled = prior(engine, &groupings.scope([first, second]))?.cells;
        let [own, modelled] =
            [&completed.cells, &modelled].map(|cells| cells.iter().map(|own| own * rows).collect_vec());
        // It has next to no noise of its own.
        miss.excess = (excess(&own, &modelled, 0.0).0 - CLEAR).max(0.0);
    } else if let Some(table) = pair(engine, [first, second])? {
        let (counts, rows, network_table) = (table.values(), table.total(), prior(engine, table.scope())?);
        let expected = network_table.cells.iter().map(|share| share * rows).collect_vec();
        let noise = 1.0 + network_table.sampled.map_or(0.0, |sampled| rows / sampled as f64);
        let filled = expected.iter().map(|rows| rows / (rows + 0.5)).sum::<f64>();
        miss.excess = (excess(&counts, &expected, noise).0 - CLEAR * noise * (2.0 * filled).sqrt()).max(0.0);
        if finest != second
            && let Some(fine) = pair(engine, [first, finest])?
        {
            // Each piece with its own rows, and the shares of its bin.
            let of_pieces = sum_to(&network, &fine.values(), fine.scope(), &groupings.scope([finest]));
            let of_bins = sum_to(&network, &counts, table.scope(), &groupings.scope([second]));
            let expected = groupings.cells_in(fine.scope(), table.scope()).into_iter().zip(of_pieces.iter().cycle());
            let expected = expected
                .map(|(cell, rows)| counts[cell as usize] * rows / of_bins[cell as usize % of_bins.len()].max(1e-300))
                .collect_vec();
            // Akaike's rule: the gain must be as large again as what chance gives.
            miss.excess_of_pieces = excess(&fine.values(), &expected, 2.0).0.max(0.0);
        }
    }
    engine.adjusted.bytes += 48;
    engine.adjusted.misses.insert((first, second), miss);
    Ok(miss)
}

/// Whether the pieces of `variable` say more than its bins do about any of the `others`, which are axes.
#[inline]
pub fn needs_pieces(engine: &mut Engine, others: &[usize], variable: usize) -> Result<bool> {
    for &axis in others {
        let other = engine.network.groupings().variable(axis);
        for first in [other, axis].into_iter().dedup().filter(|_| other != variable) {
            if miss(engine, first, variable)?.excess_of_pieces > 0.0 {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The `candidates` whose pairs with any of the `axes` the network clearly misses, the worst first.
/// `variables` are those of the question.
fn most_missed(engine: &mut Engine, candidates: &[usize], axes: &[usize], variables: &[usize]) -> Result<Vec<usize>> {
    let (network, mut missed) = (engine.network.clone(), Vec::new());
    for &axis in candidates {
        let mut sum = 0.0;
        let own = network.groupings().variable(axis);
        for &other_axis in axes {
            let other = network.groupings().variable(other_axis);
            if across::completed(engine, [other, own])?.is_some_and(|pair| pair.follows_from(variables)) {
                continue;
            }
            let by_states = miss(engine, other, own)?;
            sum += by_states.excess;
            if axis != own {
                sum += by_states.excess_of_pieces.max(miss(engine, other_axis, own)?.excess_of_pieces);
            }
            if other_axis != other {
                sum += miss(engine, own, other)?.excess_of_pieces;
            }
        }
        missed.extend((sum > 0.0).then_some((sum, axis)));
    }
    Ok(missed.into_iter().sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, axis)| axis).collect())
}

/// The layout for targets and given axes that are as fine as the question would like.
pub fn choose(engine: &mut Engine, (count, wanted): &Outline) -> Result<Layout> {
    let network = engine.network.clone();
    let (groupings, mut axes) = (network.groupings(), wanted.clone());
    let variables = axes.iter().map(|&axis| groupings.variable(axis)).collect_vec();
    let is_held = !answering(&network, &variables).is_empty();
    if is_held && *count == 1 && has_margin(&network, &variables) && !fits(&network, &axes) {
        return sparse::table(engine, &axes[1..], axes[0]);
    }
    // An axis gives up its pieces unless they matter, as prices do to a product. Several targets do
    // so in any case, to leave room for those of the evidence.
    let is_fine = |place: &usize| wanted[*place] != variables[*place];
    for place in (0..axes.len()).rev().filter(is_fine).filter(|_| fits(&network, &variables)) {
        let others = if place < *count { &wanted[..] } else { &wanted[..*count] };
        if !fits(&network, &axes) && !needs_pieces(engine, others, variables[place])? {
            axes[place] = variables[place];
        }
    }
    for place in (0..*count).rev() {
        if !fits(&network, if *count > 1 && fits(&network, &variables) { &axes } else { &axes[..*count] }) {
            axes[place] = variables[place];
        }
    }
    let is_whole = fits(&network, &axes);
    if !is_whole {
        let given = axes.drain(*count..).collect_vec();
        if !fits(&network, &axes) {
            return Ok(Layout::Network);
        }
        for axis in most_missed(engine, &given, &axes.clone(), &variables)? {
            let has_room = |&axis: &usize| {
                let longer = [&axes[..], &[axis]].concat();
                is_small(&network, &longer) || (longer.len() == 2 && fits(&network, &longer))
            };
            let found = [axis, groupings.variable(axis)].into_iter().find(has_room);
            axes.extend(found);
        }
        axes[*count..].sort_unstable();
    }

    let outline = ((*count, axes.clone()), is_whole);
    if let Some(known) = engine.adjusted.tables.get(&outline) {
        return Ok(known.clone());
    }
    let table = raked(engine, &axes[*count..], &axes[..*count], is_whole)?;
    engine.adjusted.bytes += 256
        + table.estimated.iter().map(Vec::len).sum::<usize>()
        + 8 * (table.cells.len() + table.plain.as_ref().map_or(0, Vec::len));
    let layout = Layout::Dense(Rc::new(table));
    engine.adjusted.tables.insert(outline, layout.clone());
    Ok(layout)
}
