//! Questions about variables that one relation holds and never knows together, as when two surveys
//! are stacked in one table. They are answered as if each survey were a relation.

use super::adjust::cache::Bridge;
use super::adjust::unknown::{bridge, rivals};
use super::adjust::{self, Shares, WHOLE_ROW};
use super::engine::Engine;
use super::evidence::Evidence;
use super::interval::{widened, wilson};
use crate::error::Result;
use crate::network::Network;
use crate::network::across::Across;
use crate::network::conditional::normalize;
use itertools::Itertools;

/// Each of the `targets` with each of its rivals that is asked about or is given as known.
#[inline]
pub fn clashes<'a>(
    network: &'a Network,
    targets: &'a [usize],
    evidence: &'a Evidence,
) -> impl Iterator<Item = (usize, usize)> + 'a {
    let is_known =
        move |rival: usize| targets.contains(&rival) || (evidence.has(rival) && !evidence.is_null(network, rival));
    let pairs =
        targets.iter().flat_map(move |&target| rivals(network, target).iter().map(move |&rival| (target, rival)));
    pairs.filter(move |&(_, rival)| is_known(rival))
}

/// The variables that tie the clashes of a question together, or else one that keeps them apart.
pub fn ties(
    engine: &mut Engine,
    targets: &[usize],
    evidence: &Evidence,
) -> Result<std::result::Result<Vec<usize>, usize>> {
    let (network, mut links) = (engine.network.clone(), Vec::new());
    for (target, rival) in clashes(&network, targets, evidence) {
        match &*bridge(engine, target, rival)? {
            Bridge::SeparatedBy(variable) => return Ok(Err(*variable)),
            Bridge::Links(own) if links.is_empty() => links.clone_from(own),
            Bridge::Links(_) => {}
        }
    }
    Ok(Ok(links))
}

/// The joint distribution of known values of the `targets`, by their states. `None` if the evidence
/// is impossible, or a variable separates the rows that know them.
pub fn distribution(engine: &mut Engine, targets: &[usize], evidence: &Evidence) -> Result<Option<Shares>> {
    let Some((&first, rest)) = targets.split_first() else { return Ok(Some([1.0].into_iter().collect())) };
    let Some(shares) = of_one(engine, first, &evidence.only(|variable| !targets.contains(&variable)))? else {
        return Ok(None);
    };
    let (mut cells, mut evidence) = (Shares::new(), evidence.only(|variable| !targets.contains(&variable)));
    for (state, share) in shares.into_iter().enumerate() {
        evidence.observe(first, state as u16);
        let others = if share > 0.0 { distribution(engine, rest, &evidence)? } else { None };
        let width = engine.network.scope(rest.iter().copied()).cells();
        cells.extend((0..width).map(|cell| others.as_ref().map_or(0.0, |others| share * others[cell])));
    }
    Ok((normalize(&mut cells) > 0.0).then_some(cells))
}

/// The sum over the links of P(links | evidence) · P(target | links, the evidence but its rivals).
fn of_one(engine: &mut Engine, target: usize, evidence: &Evidence) -> Result<Option<Shares>> {
    let network = engine.network.clone();
    let Ok(links) = ties(engine, &[target], evidence)? else { return Ok(None) };
    let mut rest = evidence.only(|variable| !rivals(&network, target).contains(&variable));
    let links = links
        .into_iter()
        .filter(|&link| !evidence.has(link) && rest.variables().nth(WHOLE_ROW).is_none())
        .collect_vec();
    let Some(weights) = adjust::answer(engine, &links, evidence)? else { return Ok(None) };
    let (scope, known) = (network.scope(links.iter().copied()), network.variables()[target].states.len());
    let mut sums: Shares = std::iter::repeat_n(0.0, network.sizes()[target]).collect();
    for (cell, weight) in weights.cells.into_iter().enumerate().filter(|(_, weight)| *weight > 1e-9) {
        links.iter().zip(scope.states(cell)).for_each(|(&link, state)| rest.observe(link, state as u16));
        let Some(mut own) = adjust::answer(engine, &[target], &rest)? else { continue };
        normalize(&mut own.cells[..known]);
        sums.iter_mut().zip(&own.cells[..known]).for_each(|(sum, share)| *sum += weight * share);
    }
    Ok((normalize(&mut sums) > 0.0).then_some(sums))
}

/// It rests on the rows of the smaller half of a stack, or of the other half that meet the evidence,
/// and allows for the default error of assuming independence.
pub fn interval(
    engine: &mut Engine,
    (probability, level): (f64, f64),
    [variable, rival]: [usize; 2],
    given: &Evidence,
) -> Result<(f64, f64)> {
    let network = engine.network.clone();
    let known = |variable: usize| -> f64 {
        let holders = network.model().provenance.iter().flat_map(|provenance| provenance.holders(variable));
        holders
            .filter_map(|relation| relation.marginal(variable))
            .flat_map(|counts| &counts[..network.variables()[variable].states.len()])
            .sum()
    };
    let all = network
        .model()
        .provenance
        .iter()
        .flat_map(|provenance| provenance.holders(rival))
        .map(|relation| relation.effective_rows());
    let all: f64 = all.sum();
    let rows = known(variable).min(all * engine.ln_probability(&given.only(|other| other != variable))?.exp());
    let group =
        (all * engine.ln_probability(&given.only(|other| other == rival))?.exp() / known(rival)).clamp(1e-9, 1.0);
    let unit = |share: f64| Across::unit(share * (1.0 - share), share * (1.0 - share));
    let reach = Across::default().correlation(level) * unit(probability) * unit(group) / group;
    Ok(widened(probability, wilson(probability, rows, level), reach * reach))
}
