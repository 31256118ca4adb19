//! Probabilities, distributions, modes and means. All are over the known values of what is asked.

use super::adjust::unknown::never_known;
use super::adjust::{self, Answer, Footing, Layout, Shares, dot, known_groups};
use super::condition::{Condition, Term};
use super::engine::Engine;
use super::evidence::Evidence;
use super::stacked;
use crate::data::bins::Unit;
use crate::data::groupings::product;
use crate::data::table::PerVariable;
use crate::data::variable::{Domain, Variable};
use crate::error::{Error, Kind, Result};
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::text::{grouped, quoted};

/// The most rows of a joint table.
const MAX_COMBINATIONS: f64 = 1e6;
/// Up to this many combinations, the most probable one is read from the network's table of them.
const LISTED_COMBINATIONS: f64 = 256.0;

/// The first position of the largest weight. Weights within rounding of it count as equal.
pub(super) fn mode(weights: impl Iterator<Item = f64>) -> usize {
    weights.enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 * (1.0 + 1e-12) { next } else { best }).0
}

/// The distribution of the `targets`, which are axes, given the evidence on all other variables.
/// `None` if there is nothing to say of the variables that must be `known`.
#[inline]
pub(super) fn answer(
    engine: &mut Engine,
    targets: &[usize],
    known: &[usize],
    evidence: &Evidence,
) -> Result<Option<Answer>> {
    for &variable in known {
        if never_known(engine, variable, evidence)?.is_some() {
            return Ok(None);
        }
    }
    let network = &*engine.network;
    if network.model().margins.is_some()
        && known.len() == targets.len()
        && stacked::clashes(network, known, evidence).next().is_some()
    {
        let cells = stacked::distribution(engine, known, evidence)?;
        return Ok(cells.map(|cells| Answer {
            cells,
            axes: known.into(),
            footing: Footing::Correction,
            share: None,
            layout: Layout::Network,
        }));
    }
    let answer = adjust::answer(engine, targets, evidence)?;
    let has_no_value = |answer: &Answer| {
        let network = &*engine.network;
        let is_known = |&axis: &usize| known_groups(network, axis, known.contains(&network.groupings().variable(axis)));
        answer.footing == Footing::Counts
            && known.iter().any(|&variable| network.variables()[variable].nullable)
            && dot(&answer.cells, &product(answer.axes.iter().map(is_known))) == 0.0
    };
    // A small group in which the value happens never to be known leans on the network.
    if answer.as_ref().is_some_and(has_no_value) { adjust::of_network(engine, targets, evidence) } else { Ok(answer) }
}

/// The share of each group of a target, its NULL included, that the evidence on the target itself leaves.
pub(super) fn left(network: &Network, axis: usize, evidence: &Evidence) -> Vec<f64> {
    let is_given = evidence.has(network.groupings().variable(axis));
    let mut weights = vec![f64::from(!is_given); network.groupings().sizes[axis]];
    if is_given {
        evidence.groups(network, axis).into_iter().for_each(|(group, weight)| weights[group] = weight);
    }
    weights
}

/// The same without its NULL.
fn known_left(network: &Network, axis: usize, evidence: &Evidence) -> Vec<f64> {
    known_groups(network, axis, true).into_iter().zip(left(network, axis, evidence)).map(|(a, b)| a * b).collect()
}

/// A probability, and how it was found.
pub struct Probability {
    pub value: f64,
    pub footing: Footing,
    /// The share of all rows that it is a probability among, where a table says so.
    pub share: Option<f64>,
    /// That table.
    pub layout: Layout,
}

/// P(event | evidence).
#[inline]
pub fn probability(engine: &mut Engine, event: &Condition, evidence: &Evidence) -> Result<Option<Probability>> {
    let network = &*engine.network;
    let variables = || event.variables().collect::<PerVariable>();
    if event.has_null {
        return Ok(None);
    } else if event.terms.len() == 1
        || (network.model().margins.is_some()
            && variables().iter().all(|own| event.variables().filter(|other| other == own).count() == 1)
            && (adjust::fits(network, &variables())
                || stacked::clashes(network, &variables(), evidence).next().is_some()))
        || event.terms.is_empty()
    {
        return of_table(engine, &event.terms, evidence, true);
    }
    // By the chain rule, which needs no table over all of the event.
    let network = engine.network.clone();
    for variable in event.known_variables() {
        if never_known(engine, variable, evidence)?.is_some() {
            return Ok(None);
        }
    }
    let (mut evidence, mut value) = (evidence.with_known(&network, event.known_variables()), 1.0);
    for term in &event.terms {
        let Some(next) = of_table(engine, std::slice::from_ref(term), &evidence, false)? else { return Ok(None) };
        value *= next.value;
        if value == 0.0 {
            break;
        }
        evidence.restrict(&network, term.variable, term.selection.clone());
    }
    let footing = if network.model().margins.is_some() { Footing::Correction } else { Footing::Network };
    Ok(Some(Probability { value, footing, share: None, layout: Layout::Network }))
}

/// From one table over the variables of the `terms`. Unless they are the `whole` event, the caller
/// has seen to it that there is something to say.
#[inline]
fn of_table(engine: &mut Engine, terms: &[Term], evidence: &Evidence, whole: bool) -> Result<Option<Probability>> {
    let groupings = engine.network.groupings();
    let axis = |term: &Term| {
        if term.cuts_a_bin() || evidence.cuts_a_bin(term.variable) {
            groupings.finest(term.variable)
        } else {
            term.variable
        }
    };
    let (mut targets, mut known) = (PerVariable::new(), PerVariable::new());
    for term in terms {
        targets.push(axis(term));
        if whole && !term.is_null() {
            known.push(term.variable);
        }
    }
    let Some(Answer { cells, axes, footing, share, layout }) = answer(engine, &targets, &known, evidence)? else {
        return Ok(None);
    };
    let network = &*engine.network;
    let (hit, among) = match (terms, &axes[..]) {
        ([term], &[axis]) if !evidence.has(term.variable) => {
            let hidden = usize::from(network.variables()[term.variable].nullable && !term.is_null());
            (dot(&cells, term.weights_on(network, axis)), cells[..cells.len() - hidden].iter().sum())
        }
        _ => {
            let among = |(term, &axis): (&Term, &usize)| match evidence.term(term.variable) {
                Some(given) if term.is_null() => given.weights_on(network, axis).to_vec(),
                None if term.is_null() => known_groups(network, axis, false),
                _ => known_left(network, axis, evidence),
            };
            let hit = |(term, &axis): (&Term, &usize)| match evidence.term(term.variable) {
                Some(given) => Term::new(network, term.variable, given.selection.intersect(&term.selection))
                    .weights_on(network, axis)
                    .to_vec(),
                None => term.weights_on(network, axis).to_vec(),
            };
            (
                dot(&cells, &product(terms.iter().zip(&axes).map(hit))),
                dot(&cells, &product(terms.iter().zip(&axes).map(among))),
            )
        }
    };
    Ok((among > 0.0).then(|| Probability {
        value: (hit / among).min(1.0),
        footing,
        share: share.map(|share| share * among),
        layout,
    }))
}

/// The distribution of known values of distinct `variables`, on their finest axes if they are
/// `in_detail`, and else on as fine ones as the evidence on them needs.
pub(super) fn within_evidence(
    engine: &mut Engine,
    variables: &[usize],
    evidence: &Evidence,
    in_detail: bool,
) -> Result<Option<Answer>> {
    let groupings = engine.network.groupings();
    let axis = |&variable: &usize| {
        if in_detail || evidence.cuts_a_bin(variable) { groupings.finest(variable) } else { variable }
    };
    let targets: PerVariable = variables.iter().map(axis).collect();
    let Some(mut answer) = answer(engine, &targets, variables, evidence)? else { return Ok(None) };
    let network = &*engine.network;
    match *variables {
        [only] if !evidence.has(only) => {
            answer.cells.iter_mut().rev().take(network.variables()[only].nullable.into()).for_each(|null| *null = 0.0)
        }
        _ => {
            let weights = product(answer.axes.iter().map(|&axis| known_left(network, axis, evidence)));
            answer.cells.iter_mut().zip(weights).for_each(|(cell, weight)| *cell *= weight);
        }
    }
    Ok((normalize(&mut answer.cells) > 0.0).then_some(answer))
}

/// The joint distribution of distinct `variables`, the last varying fastest. Cells with a
/// hidden state are there, and zero.
pub fn distribution(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Shares>> {
    let Some(Answer { cells, axes, .. }) = within_evidence(engine, variables, evidence, false)? else {
        return Ok(None);
    };
    if axes[..] == *variables {
        return Ok(Some(cells));
    }
    let [whole, part] = [&axes[..], variables].map(|axes| engine.network.groupings().scope(axes.iter().copied()));
    Ok(Some(adjust::sum_to(&engine.network, &cells, &whole, &part).into()))
}

/// A [`distribution`] that is small enough to be returned as rows.
pub fn joint(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Shares>> {
    let rows: f64 =
        variables.iter().map(|&variable| engine.network.variables()[variable].states.len() as f64).product();
    if rows > MAX_COMBINATIONS {
        return Err(Error::limit(format!("the joint table would have {} rows", grouped(rows)))
            .detail(format!("The limit is {}.", grouped(MAX_COMBINATIONS)))
            .hint("Ask about fewer variables, or draw rows with lrbn_sample."));
    }
    distribution(engine, variables, evidence)
}

pub fn predict(engine: &mut Engine, variable: usize, evidence: &Evidence) -> Result<Option<usize>> {
    Ok(distribution(engine, &[variable], evidence)?.map(|cells| mode(cells.into_iter())))
}

/// The most probable states of distinct `variables`, with all others summed out.
pub fn most_probable(engine: &mut Engine, variables: &[usize], evidence: &Evidence) -> Result<Option<Vec<usize>>> {
    let network = engine.network.clone();
    if network.combinations(variables.iter().copied()) <= LISTED_COMBINATIONS
        || (network.model().margins.is_some() && adjust::fits(&network, variables))
    {
        return Ok(distribution(engine, variables, evidence)?
            .map(|cells| network.states_at(variables, mode(cells.into_iter()))));
    }
    for &variable in variables {
        if never_known(engine, variable, evidence)?.is_some() {
            return Ok(None);
        }
    }
    Ok(engine.trace(variables, evidence.with_known(&network, variables.iter().copied()))?.map(|trace| {
        let mut states = trace.evidence.states.clone();
        trace.choose(&mut states, |weights| mode(weights));
        variables.iter().map(|&variable| states[variable].into()).collect()
    }))
}

/// Fails unless the variable has a mean.
pub(super) fn require_numeric(variable: &Variable) -> Result<()> {
    if variable.truths().is_none()
        && (matches!(variable.domain, Domain::Labels { .. }) || variable.unit() == Some(Unit::Day))
    {
        return Err(Error::new(Kind::WrongType, format!("variable {} is not numeric", quoted(&variable.name)))
            .hint("Use lrbn_dist, lrbn_crosstab or lrbn_predict."));
    }
    Ok(())
}

pub fn mean(engine: &mut Engine, position: usize, evidence: &Evidence) -> Result<Option<f64>> {
    let network = engine.network.clone();
    require_numeric(&network.variables()[position])?;
    if stacked::clashes(&network, &[position], evidence).next().is_none()
        && never_known(engine, position, evidence)?.is_none()
        && let Some(mean) = adjust::means::counted(engine, position, evidence)?
    {
        return Ok(Some(mean));
    }
    let Some(Answer { cells, axes, .. }) = within_evidence(engine, &[position], evidence, true)? else {
        return Ok(None);
    };
    let shares = cells.iter().enumerate().filter(|(_, share)| **share > 0.0);
    Ok(Some(shares.map(|(group, share)| share * mean_of_group(&network, evidence, axes[0], group)).sum()))
}

/// The mean of the values that the evidence leaves in a known group of a numeric variable's axis.
pub(super) fn mean_of_group(network: &Network, evidence: &Evidence, axis: usize, group: usize) -> f64 {
    let position = network.groupings().variable(axis);
    let variable = &network.variables()[position];
    match (&variable.domain, network.groupings().pieces(position).filter(|_| axis != position)) {
        (Domain::Points { points, .. }, _) => points[group],
        (Domain::Bins(_), Some(fine)) if !evidence.has(position) => fine.pieces[group].mean,
        (Domain::Bins(bins), fine) => {
            let (bin, piece) = (network.groupings().state(axis, group).0, fine.map(|fine| &fine.pieces[group]));
            let segments = evidence.segments(position, bins, bin, piece);
            let whole: f64 = segments.iter().map(|segment| segment.weight).sum();
            let mean = segments.iter().map(|segment| segment.weight / whole * segment.mean(bins, bin));
            mean.reduce(|a, b| a + b).or(piece.map(|piece| piece.mean)).unwrap_or(0.0)
        }
        (Domain::Boolean | Domain::Labels { .. }, _) => variable.truths().map_or(0.0, |truths| truths[group].into()),
    }
}
