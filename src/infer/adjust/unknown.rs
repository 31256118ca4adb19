//! What the rows cannot tell: a variable in a group that was never asked, and two variables that
//! were never known together.

use super::cache::{Bridge, KnownRows};
use super::counts::{holders, pair};
use crate::data::table::{PerVariable, Table};
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::infer::evidence::Evidence;
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::network::skips::Filter;
use itertools::Itertools;
use std::rc::Rc;

/// A group without a known value says "never" if it should have had so many. Beside other evidence
/// it takes more, since one of many small groups will be empty by chance.
const EXPECTED_ROWS: [f64; 2] = [3.0, 10.0];
/// With more evidence than this, only the variable's filters are asked.
const FEW_GIVEN: usize = 8;
/// Two groups of rows are separate in a variable if they overlap by less than this.
const OVERLAP: f64 = 0.02;
/// The most cells of the links between two variables, and how clearly each must be tied to both.
const LINK_CELLS: usize = 200;
const CLEAR: f64 = 3.0;

/// A variable whose given values leave only rows in which `variable` was never known.
#[inline]
pub fn never_known(engine: &mut Engine, variable: usize, evidence: &Evidence) -> Result<Option<usize>> {
    if !engine.network.variables()[variable].nullable {
        return Ok(None);
    }
    let network = engine.network.clone();
    let filters = network.model().skips.as_ref().map_or(&[][..], |skips| &skips.of[variable].filters);
    if let Some(filter) = filters.iter().find(|filter| rules_out(&network, filter, evidence)) {
        return Ok(filter.scope.variables().first().copied());
    } else if network.model().margins.is_none() {
        return Ok(None);
    }
    let count = evidence.count() - usize::from(evidence.has(variable));
    let mut others: PerVariable = match count {
        ..=FEW_GIVEN => evidence.variables().collect(),
        _ => filters.iter().filter_map(|filter| filter.scope.variables().iter().exactly_one().ok().copied()).collect(),
    };
    others.retain(|other| *other != variable && evidence.has(*other) && !rivals(&network, variable).contains(other));
    others.sort_unstable();
    for other in others {
        let exact = evidence.exact_piece(&network, other);
        let axis =
            if exact.is_some() || evidence.cuts_a_bin(other) { network.groupings().finest(other) } else { other };
        let Some((all, groups)) = known_rows(engine, variable, axis)?.split_last().map(|(all, groups)| {
            let selected = exact
                .filter(|_| axis != other)
                .map_or_else(|| evidence.groups(&network, axis), |piece| [(piece, 1.0)].into_iter().collect());
            (
                *all,
                selected.iter().fold((0.0, 0.0), |sum, &(group, weight)| {
                    (sum.0 + weight * groups[group].0, sum.1 + groups[group].1)
                }),
            )
        }) else {
            continue;
        };
        if groups.1 < 1e-9 * groups.0 && groups.0 * all.1 / all.0 >= EXPECTED_ROWS[usize::from(count > 1)] {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

#[inline]
fn rules_out(network: &Network, filter: &Filter, evidence: &Evidence) -> bool {
    let variables = filter.scope.variables();
    if !variables.iter().all(|&other| evidence.has(other)) {
        return false;
    } else if variables.iter().all(|&other| evidence.state(network, other).is_some()) {
        return filter.find(|other| evidence.states[other].into()) == Some(true);
    }
    let left = variables.iter().map(|&other| evidence.states_left(network, other).collect_vec());
    left.multi_cartesian_product().all(|states| {
        filter.find(|other| states[variables.iter().take_while(|&&own| own != other).count()]) == Some(true)
    })
}

/// For each group of `axis`, and last for all together, its rows and those in which `variable` is
/// known. Empty if no margin says.
fn known_rows(engine: &mut Engine, variable: usize, axis: usize) -> Result<KnownRows> {
    if let Some(known) = engine.adjusted.known.get(&(variable, axis)) {
        return Ok(known.clone());
    }
    let (size, mut groups) = (engine.network.sizes()[variable], Vec::new());
    if let Some(table) = pair(engine, [axis, variable])? {
        groups.extend(
            table.values().chunks(size).map(|row| (row.iter().sum::<f64>(), row[..size - 1].iter().sum::<f64>())),
        );
        groups.push(groups.iter().fold((0.0, 0.0), |sum, group| (sum.0 + group.0, sum.1 + group.1)));
    }
    engine.adjusted.bytes += 64 + 16 * groups.len();
    Ok(engine.adjusted.known.entry((variable, axis)).or_insert(groups.into()).clone())
}

/// The variables that are practically never known together with `variable`.
#[inline]
pub fn rivals(network: &Network, variable: usize) -> &[usize] {
    network.model().skips.as_ref().map_or(&[], |skips| &skips.of[variable].rivals)
}

/// How a variable and its rival are tied, as two relations would be by their links.
pub fn bridge(engine: &mut Engine, variable: usize, rival: usize) -> Result<Rc<Bridge>> {
    if let Some(known) = engine.adjusted.bridges.get(&(variable, rival)) {
        return Ok(known.clone());
    }
    let (network, mut links, mut separator) = (engine.network.clone(), Vec::new(), None);
    let is_candidate = |other: &usize| {
        [variable, rival].iter().all(|&end| end != *other && !rivals(&network, end).contains(other))
            && !holders(&network, &[variable, rival, *other]).is_empty()
    };
    for other in (0..network.variables().len()).filter(is_candidate) {
        let Some((first, second)) = known_part(engine, other, variable)?.zip(known_part(engine, other, rival)?) else {
            continue;
        };
        let [own, theirs] = [&first, &second].map(|table| {
            let mut shares = table.sum_to(table.scope().filter(|axis| axis == other)).values().into_owned();
            let rows = normalize(&mut shares);
            (shares, rows)
        });
        // Among many labels, two samples differ by chance.
        let is_enough = own.1.min(theirs.1) >= EXPECTED_ROWS[0] * own.0.len() as f64 / 2.0;
        if is_enough && own.0.iter().zip(&theirs.0).map(|(a, b)| a.min(*b)).sum::<f64>() < OVERLAP {
            separator = separator.into_iter().chain([other]).min_by_key(|&own| network.sizes()[own]);
        }
        let [own, theirs] = [first, second].map(|table| (table.chi_square(), table.total()));
        if [own, theirs].iter().all(|((statistic, freedom), _)| statistic - freedom > CLEAR * (2.0 * freedom).sqrt()) {
            links.push((
                [own, theirs].iter().map(|((statistic, freedom), rows)| (statistic - freedom) / rows).product::<f64>(),
                other,
            ));
        }
    }
    let mut cells = 1;
    let has_room = |&link: &usize| {
        (cells == 1 || cells * network.sizes()[link] <= LINK_CELLS).then(|| cells *= network.sizes()[link]).is_some()
    };
    let links = links
        .into_iter()
        .sorted_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, link)| link)
        .filter(has_room)
        .take(3)
        .sorted()
        .collect();
    let bridge = Rc::new(separator.map_or(Bridge::Links(links), Bridge::SeparatedBy));
    Ok(engine.adjusted.bridges.entry((variable, rival)).or_insert(bridge).clone())
}

/// The counts of a pair in the rows in which both are known.
fn known_part(engine: &mut Engine, first: usize, second: usize) -> Result<Option<Table>> {
    let known = [first, second].map(|variable| engine.network.variables()[variable].states.len());
    Ok(pair(engine, [first, second])?.map(|table| {
        let is_known = |(cell, _): &(u32, f64)| {
            table.scope().states(*cell as usize).iter().zip(known).all(|(&state, known)| state < known)
        };
        Table::sparse(table.scope().clone(), table.nonzero().iter().copied().filter(is_known).collect())
    }))
}
