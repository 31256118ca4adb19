//! Which relations an answer rests on, and where they have nothing to say.

use super::adjust::across::SMALL;
use super::adjust::cache::Lacking;
use super::adjust::{Footing, answering, holders};
use super::bands;
use super::condition::Condition;
use super::engine::Engine;
use super::evidence::Evidence;
use super::linked::Linked;
use super::query::distribution;
use crate::error::Result;
use crate::network::Network;
use crate::network::provenance::{Provenance, Relation};
use crate::text::{list, percent};
use itertools::Itertools;
use std::cmp::Reverse;

/// Less of the evidence than this may lie where a relation has no rows, without a word.
const NEGLIGIBLE: f64 = 0.01;

pub enum Basis<'a> {
    /// Each of these relations holds the whole question.
    Observed(Vec<&'a Relation>),
    /// These hold it together.
    Linked(Vec<&'a Relation>),
}

impl<'a> Basis<'a> {
    /// `both` is the evidence together with the event.
    pub fn new(network: &Network, provenance: &'a Provenance, event: &Condition, both: &Evidence) -> Self {
        let (observers, others): (Vec<&Relation>, Vec<&Relation>) =
            provenance.relations.iter().partition(|relation| both.variables().all(|variable| relation.holds(variable)));
        let rows = observers.iter().map(|relation| relation.effective_rows()).fold(0.0, f64::max);

        // The search may pass over a small relation, and then the model knows nothing from it.
        let is_dwarfed =
            |variable: usize| others.iter().any(|other| other.holds(variable) && SMALL * other.effective_rows() > rows);
        let is_from_observers = |child: usize| {
            let supports = provenance.support[child].iter().map(|&relation| &provenance.relations[relation]);
            let (own, all) = supports.fold((0.0, 0.0), |(own, all), relation| {
                let rows = relation.effective_rows();
                (if both.variables().all(|variable| relation.holds(variable)) { own + rows } else { own }, all + rows)
            });
            own > 0.0 && SMALL * all <= own
        };
        let is_used =
            || both.variables().flat_map(|variable| network.ancestors(variable).ones()).any(is_from_observers);
        let is_observed = match network.model().margins {
            Some(_) => !answering(network, &both.variables().collect_vec()).is_empty(),
            None => both.variables().nth(1).is_none() || !both.variables().all(is_dwarfed) || is_used(),
        };
        if !observers.is_empty() && is_observed {
            return Self::Observed(observers);
        }

        Self::Linked(sides(network, provenance, &event.variables().collect_vec(), &both.variables().collect_vec()))
    }
}

/// Few relations that together hold the `variables` of a question, starting from one with most of those `asked`.
pub fn sides<'a>(
    network: &Network,
    provenance: &'a Provenance,
    asked: &[usize],
    variables: &[usize],
) -> Vec<&'a Relation> {
    let (observers, others): (Vec<&Relation>, Vec<&Relation>) =
        provenance.relations.iter().partition(|relation| variables.iter().all(|&variable| relation.holds(variable)));
    let (mut sides, mut waiting) = (Vec::<&Relation>::new(), variables.to_vec());
    let has_margins = network.model().margins.is_some();
    while !waiting.is_empty() {
        let merit = |relation: &&&'a Relation| {
            let held = waiting.iter().copied().filter(|&variable| relation.holds(variable)).collect_vec();
            let replaces = |other: &&Relation| {
                SMALL * other.effective_rows() > relation.effective_rows()
                    && held.iter().all(|&variable| other.holds(variable))
                    && shared(other, &[relation]).nth(held.len()).is_some()
            };
            (
                // A small sample is no side where larger relations have a say.
                !has_margins || !answering(network, &held).is_empty(),
                held.len(),
                held.iter().filter(|variable| asked.contains(variable)).count(),
                !has_margins || !others.iter().any(replaces),
                shared(relation, &sides).count(),
                Reverse(&relation.name),
            )
        };
        let helpful = others.iter().filter(|other| waiting.iter().any(|&variable| other.holds(variable)));
        let best = helpful.max_by_key(merit).or(observers.first()).expect("every variable has a relation");
        waiting.retain(|&variable| !best.holds(variable));
        sides.push(best);
    }
    sides
}

/// `variables` are those of the question.
pub fn describe(
    basis: &Basis,
    network: &Network,
    provenance: &Provenance,
    variables: &[usize],
    footing: Footing,
) -> String {
    let sides = match (basis, &network.model().margins) {
        (Basis::Linked(sides), _) => sides,
        (Basis::Observed(observers), None) => {
            return format!("observed in {}", list(observers.iter().map(|relation| &relation.name)));
        }
        (Basis::Observed(_), Some(margins)) => {
            let relations = holders(network, variables);
            let names = list(relations.iter().map(|&relation| &provenance.relations[relation].name));
            let is_reweighted = relations.iter().any(|&relation| margins.relations[relation].is_reweighted);
            return match (footing, is_reweighted) {
                (Footing::Counts, _) if margins.relations[relations[0]].is_published => format!("published in {names}"),
                (Footing::Counts, false) => format!("counted in {names}"),
                (Footing::Counts, true) => format!("reweighted in {names}"),
                (Footing::Pairs | Footing::Correction, false) => format!("fitted to pairs in {names}"),
                (Footing::Pairs | Footing::Correction, true) => format!("fitted to pairs in {names}, reweighted"),
                (Footing::Network, _) => format!("modelled by the network alone, from {names}"),
            };
        }
    };
    let mut links = sides.first().map_or(Vec::new(), |first| shared(first, sides).collect_vec());
    // Other relations may carry the answer from one side to the other.
    if provenance.relations.len() > 2 || links.is_empty() {
        let is_link = |&variable: &usize| {
            provenance.holders(variable).count() > 1 && sides.iter().any(|side| side.holds(variable))
        };
        links = (0..network.variables().len()).filter(is_link).collect();
        if !links.iter().all(|link| variables.contains(link)) {
            links.retain(|link| !variables.contains(link));
        }
    }
    format!("linked through {}", list(links.iter().map(|&variable| &network.variables()[variable].name)))
}

/// The same for an answer across relations that has margins, if it has any links.
pub fn describe_linked(network: &Network, provenance: &Provenance, found: &Linked) -> Option<String> {
    let links = list(found.links.iter().map(|&variable| &network.variables()[variable].name));
    let observers = list(found.observers.iter().map(|&relation| &provenance.relations[relation].name));
    let opening = if observers.is_empty() { String::new() } else { format!("combined: counted in {observers}, and ") };
    (!links.is_empty()).then(|| format!("{opening}linked through {links}"))
}

/// The variables of `relation` that all of `others` hold too, in order.
pub fn shared(relation: &Relation, others: &[&Relation]) -> impl Iterator<Item = usize> {
    relation.variables.iter().copied().filter(|&variable| others.iter().all(|other| other.holds(variable)))
}

/// Says which ranges and values of the evidence act only through their bins, in a table of these `axes`.
pub fn coarsened(network: &Network, event: &Condition, given: &Evidence, axes: &[usize]) -> Option<String> {
    let is_coarse = |&variable: &usize| {
        let finest = network.groupings().finest(variable);
        finest != variable && !axes.contains(&finest) && !event.variables().contains(&variable)
    };
    let names = |is_so: &dyn Fn(usize) -> bool| {
        let variables = given.variables().filter(is_coarse).filter(|&variable| is_so(variable));
        Some(list(variables.map(|variable| &network.variables()[variable].name))).filter(|names| !names.is_empty())
    };
    let ranges = names(&|variable| given.cuts_a_bin(variable)).map(|names| format!("the range of {names} cuts a bin"));
    let values = names(&|variable| network.model().margins.is_some() && given.is_a_value(variable));
    let both = [ranges, values.map(|names| format!("the value of {names} stands for its bin"))];
    both.into_iter().flatten().reduce(|ranges, values| format!("{ranges}; {values}"))
}

/// Says which values of the evidence stand for a piece of several, in a table of these `axes`.
pub fn rounded(network: &Network, given: &Evidence, axes: &[usize]) -> Option<String> {
    let remark = |&axis: &usize| {
        let position = network.groupings().variable(axis);
        let piece = &network.groupings().pieces(position)?.pieces[given.piece(network, position)?];
        let variable = &network.variables()[position];
        let [low, high] = [piece.low, piece.high].map(|point| variable.quantity(point));
        (axis != position && piece.low < piece.high)
            .then(|| format!("the value of {} stands for those from {low} to {high}", variable.name))
    };
    axes.iter().filter_map(remark).reduce(|a, b| format!("{a}; {b}"))
}

/// A range that cuts pieces, within which the values are taken to be spread evenly.
pub struct Cut {
    pub variable: usize,
    /// The rows of the pieces that it has whole, and of all that it touches, as multiples of its own.
    pub inner: f64,
    pub outer: f64,
}

/// Of those `axes` that are fine, and whose pieces a range of `both` cuts.
pub fn cuts(network: &Network, both: &Evidence, axes: &[usize]) -> Vec<Cut> {
    let cut = |&axis: &usize| {
        let variable = network.groupings().variable(axis);
        let weights = both.term(variable).filter(|_| axis != variable)?.weights_on(network, axis);
        let pieces = weights.iter().take(network.groupings().pieces(variable)?.pieces.len()).enumerate();
        let rows = |part: fn(f64) -> f64| -> f64 {
            pieces.clone().map(|(piece, &weight)| part(weight) * network.piece_rows(variable, piece)).sum()
        };
        let own = rows(|weight| weight);
        let (inner, outer) = (rows(|weight| (weight + 1e-9).floor()), rows(|weight| (weight - 1e-9).ceil()));
        (inner < outer).then_some(Cut { variable, inner: inner / own, outer: outer / own })
    };
    axes.iter().filter_map(cut).collect()
}

fn lacking(engine: &mut Engine, relations: &[&Relation]) -> Lacking {
    let network = &*engine.network;
    let of_variable = |&variable: &usize| {
        let lacks = |&state: &usize| {
            relations.iter().all(|relation| relation.marginal(variable).is_some_and(|counts| counts[state] == 0.0))
        };
        (variable, (0..network.variables()[variable].states.len()).filter(lacks).collect_vec())
    };
    let find = || {
        let found = relations[0].variables.iter().map(of_variable).filter(|own| !own.1.is_empty()).collect_vec();
        engine.adjusted.bytes += 128 + found.iter().map(|own| 32 + 8 * own.1.len()).sum::<usize>();
        found.into()
    };
    engine.adjusted.lacking.entry(bands::positions(network, relations)).or_insert_with(find).clone()
}

/// The share of the evidence in states of links that a needed relation has no rows for, and
/// that in words. Nothing bounds the answer there.
pub fn extrapolated(engine: &mut Engine, basis: &Basis, given: &Evidence) -> Result<Option<(f64, String)>> {
    let network = engine.network.clone();
    let groups: Vec<&[&Relation]> = match basis {
        Basis::Observed(observers) => vec![observers],
        Basis::Linked(sides) => sides.chunks(1).collect(),
    };
    let (mut share, mut names) = (0.0, Vec::new());
    for group in groups {
        for (variable, states) in lacking(engine, group).iter() {
            if let Some(cells) = distribution(engine, &[*variable], given)? {
                let own: f64 = states.iter().map(|&state| cells[state]).sum();
                share += own;
                names.extend((own >= NEGLIGIBLE / 10.0).then_some(&network.variables()[*variable].name));
            }
        }
    }
    let share = share.min(1.0);
    Ok((share >= NEGLIGIBLE).then(|| {
        (
            share,
            format!("{} extrapolated to values of {} without rows", percent(share), list(names.into_iter().unique())),
        )
    }))
}
