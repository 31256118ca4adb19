//! What differs between two models: variables, labels, shares and edges.

use super::condition::Condition;
use super::engine::Engine;
use super::evidence::Evidence;
use super::query;
use super::selection::Selection;
use crate::data::bins::Unit;
use crate::data::variable::{Domain, Place, Variable};
use crate::error::Result;
use crate::interrupt;
use crate::network::Network;
use crate::text::{counted, percent, quoted};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The most labels, and the most shares, that are listed for one variable.
const OF_A_VARIABLE: usize = 20;
/// The most changes that are listed.
const IN_ALL: usize = 1000;
/// Shares that are closer than this are equal.
const ROUNDING: f64 = 1e-7;

/// A figure before and after. It is `None` where its subject does not exist.
type Figures = [Option<f64>; 2];

pub struct Change {
    pub kind: &'static str,
    pub subject: String,
    pub figures: Figures,
    pub finding: String,
}

fn size([before, after]: Figures) -> f64 {
    (after.unwrap_or(0.0) - before.unwrap_or(0.0)).abs()
}

/// A model with the answers that are compared.
pub struct Side {
    network: Rc<Network>,
    /// For each variable, the share of each state among its known values, and that of NULL among all.
    shares: Vec<(Vec<f64>, f64)>,
}

impl Side {
    pub fn of(engine: &mut Engine) -> Result<Self> {
        let network = engine.network.clone();
        let nothing = Evidence::none(&network);
        let shares = network.variables().iter().enumerate().map(|(position, variable)| {
            interrupt::check();
            let known = query::distribution(engine, &[position], &nothing)?;
            let known = (0..variable.states.len()).map(|state| known.as_ref().map_or(0.0, |cells| cells[state]));
            let null = match variable.nullable {
                true => query::probability(engine, &Condition::single(&network, position, Selection::Null), &nothing)?,
                false => None,
            };
            Ok((known.collect(), null.map_or(0.0, |found| found.value)))
        });
        Ok(Self { shares: shares.collect::<Result<_>>()?, network })
    }

    fn is_link(&self, variable: usize) -> Option<bool> {
        self.network.model().provenance.as_ref().map(|provenance| provenance.holders(variable).count() > 1)
    }
}

/// The largest first. A last row counts those that are not listed.
pub fn diff(before: &Side, after: &Side) -> Vec<Change> {
    let (old, new) = (&*before.network, &*after.network);
    let partner = |own: usize| {
        new.find(&old.variables()[own].name).filter(|&other| old.find(&new.variables()[other].name) == Some(own))
    };
    let partners = (0..old.variables().len()).map(partner).collect_vec();
    let (mut changes, mut unlisted) = (Vec::new(), 0);
    for pair in pairs(&partners, new.variables().len()) {
        interrupt::check();
        changes.extend(of_variable([before, after], pair));
        if let [Some(own), Some(other)] = pair {
            unlisted += of_states([(before, own), (after, other)], &mut changes);
        }
    }
    changes.extend(of_edges(old, new, &partners));
    let rank = |change: &Change| (change.kind == "variable", size(change.figures));
    changes.sort_by(|a, b| rank(b).0.cmp(&rank(a).0).then(rank(b).1.total_cmp(&rank(a).1)));
    unlisted += changes.len().saturating_sub(IN_ALL);
    changes.truncate(IN_ALL);
    changes.extend((unlisted > 0).then(|| Change {
        kind: "more",
        subject: String::new(),
        figures: [None; 2],
        finding: format!("not listed: {}", counted(unlisted, "further difference")),
    }));
    changes
}

/// Each old thing with its partner, and then those of the `count` new things that are nobody's.
fn pairs(partners: &[Option<usize>], count: usize) -> impl Iterator<Item = [Option<usize>; 2]> {
    let mut is_new = vec![true; count];
    partners.iter().flatten().for_each(|&partner| is_new[partner] = false);
    let new = is_new.into_iter().positions(|is_new| is_new).map(|other| [None, Some(other)]);
    partners.iter().enumerate().map(|(own, &other)| [Some(own), other]).chain(new)
}

fn holds(variable: &Variable) -> &'static str {
    match variable.unit() {
        Some(Unit::Day) => "dates",
        Some(_) => "numbers",
        None => "labels",
    }
}

/// Its figures are the numbers of states.
fn of_variable(sides: [&Side; 2], pair: [Option<usize>; 2]) -> Option<Change> {
    let variables = [0, 1].map(|side| pair[side].map(|own| &sides[side].network.variables()[own]));
    let are_links = [0, 1].map(|side| sides[side].is_link(pair[side]?));
    let what = match (variables, are_links) {
        ([None, _], _) => "is new".to_owned(),
        ([_, None], _) => "is gone".to_owned(),
        ([Some(old), Some(new)], _) if holds(old) != holds(new) => {
            format!("has {} in place of {}", holds(new), holds(old))
        }
        (_, [Some(false), Some(true)]) => "has become a link".to_owned(),
        (_, [Some(true), Some(false)]) => "is no longer a link".to_owned(),
        _ => return None,
    };
    let subject = variables[0].or(variables[1])?.name.clone();
    let figures = variables.map(|variable| variable.map(|own| own.states.len() as f64));
    Some(Change { kind: "variable", finding: format!("variable {} {what}", quoted(&subject)), subject, figures })
}

/// The shares of a scale between `edges`.
fn rebinned(variable: &Variable, shares: &[f64], edges: &[f64]) -> Vec<f64> {
    let mut parts = vec![0.0; edges.len() + 1];
    let part_of = |point: f64| edges.partition_point(|&edge| edge <= point);
    for (state, share) in shares.iter().enumerate() {
        match &variable.domain {
            Domain::Points { points, .. } => parts[part_of(points[state])] += share,
            Domain::Bins(bins) => {
                let (whole, mut below) = (bins.interval(state), 0.0);
                for (part, sum) in parts.iter_mut().enumerate().skip(part_of(whole.low)) {
                    let edge = edges.get(part).filter(|&&edge| edge < whole.high);
                    let upto = edge.map_or(1.0, |&edge| bins.share_below(state, edge));
                    *sum += share * (upto - std::mem::replace(&mut below, upto));
                    if edge.is_none() {
                        break;
                    }
                }
            }
            Domain::Labels { .. } | Domain::Boolean => {}
        }
    }
    parts
}

/// The shares of each label on both sides. Scales are compared over the bins of the first that has any.
fn aligned<'a>(variables: [&'a Variable; 2], shares: [&[f64]; 2]) -> Vec<(&'a str, Figures)> {
    let binned =
        variables.iter().find_map(|&own| if let Domain::Bins(bins) = &own.domain { Some((own, bins)) } else { None });
    if let Some((binned, bins)) = binned {
        let [before, after] = [0, 1].map(|side| rebinned(variables[side], shares[side], &bins.edges));
        let bins = binned.states.iter().enumerate().filter(|_| holds(variables[0]) == holds(variables[1]));
        return bins.map(|(bin, label)| (&**label, [Some(before[bin]), Some(after[bin])])).collect();
    }
    let find = |from: usize, state: usize| match variables[1 - from].place(&variables[from].value(state)) {
        Place::State(found) => Some(usize::from(found)),
        _ => None,
    };
    let partners =
        (0..shares[0].len()).map(|own| find(0, own).filter(|&other| find(1, other) == Some(own))).collect_vec();
    let entry = |pair: [Option<usize>; 2]| {
        let label = (0..2).find_map(|side| variables[side].label(pair[side]?))?;
        Some((label, [0, 1].map(|side| pair[side].map(|state| shares[side][state]))))
    };
    pairs(&partners, shares[1].len()).filter_map(entry).collect()
}

/// Adds the labels and shares of a variable that both sides have, and counts those that it leaves out.
fn of_states(sides: [(&Side, usize); 2], changes: &mut Vec<Change>) -> usize {
    let variables = sides.map(|(side, own)| &side.network.variables()[own]);
    let known = aligned(variables, sides.map(|(side, own)| &side.shares[own].0[..]));
    let all = known.into_iter().map(|(label, figures)| (Some(label), figures));
    let all = all.chain([(None, sides.map(|(side, own)| Some(side.shares[own].1)))]);
    let (labels, mut shares): (Vec<_>, Vec<_>) = all.partition(|(_, figures)| figures.contains(&None));
    shares.retain(|(_, figures)| size(*figures) > ROUNDING);
    let (name, mut unlisted) = (&variables[0].name, 0);
    for (kind, mut found) in [("label", labels), ("share", shares)] {
        unlisted += found.len().saturating_sub(OF_A_VARIABLE);
        found.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
        changes.extend(found.into_iter().take(OF_A_VARIABLE).map(|(label, figures)| {
            let what = match figures.map(|figure| figure.map(percent)) {
                [Some(before), Some(after)] => {
                    let verb = if figures[1] > figures[0] { "rose" } else { "fell" };
                    format!("{verb} by {:.2} points, from {before} to {after}", 100.0 * size(figures))
                }
                [Some(before), None] => format!("is gone, and had {before}"),
                [None, after] => format!("is new, and has {}", after.unwrap_or_default()),
            };
            let subject = label.map_or_else(|| format!("{name} is NULL"), |label| format!("{name} = {label}"));
            let finding = format!("{} in {} {what}", label.map_or("NULL".into(), quoted), quoted(name));
            Change { kind, subject, figures, finding }
        }));
    }
    unlisted
}

/// Their figures are strengths, which an imported model lacks.
fn of_edges(old: &Network, new: &Network, partners: &[Option<usize>]) -> Vec<Change> {
    let old_name =
        |own: usize| partners[own].map_or(&old.variables()[own], |other| &new.variables()[other]).name.clone();
    let edges = |network: &Network, name: &dyn Fn(usize) -> String| -> BTreeMap<[String; 2], Option<f64>> {
        let tables = network.model().tables.iter().enumerate();
        let of_table = tables.flat_map(|(child, table)| {
            let parents = table.parents.iter().enumerate();
            parents.map(move |(place, &parent)| ([name(parent), name(child)], table.strengths.get(place).copied()))
        });
        of_table.collect()
    };
    let (before, mut after) = (edges(old, &old_name), edges(new, &|own| new.variables()[own].name.clone()));
    let change = |[parent, child]: &[String; 2], figures, what: &str| Change {
        kind: "edge",
        subject: format!("{parent} -> {child}"),
        figures,
        finding: format!("the edge from {} to {} {what}", quoted(parent), quoted(child)),
    };
    let mut changes = Vec::new();
    for (edge, strength) in before {
        if after.remove(&edge).is_none() {
            let reversed = after.remove(&[edge[1].clone(), edge[0].clone()]);
            let what = if reversed.is_some() { "is reversed" } else { "is gone" };
            changes.push(change(&edge, [strength, reversed.flatten()], what));
        }
    }
    changes.extend(after.iter().map(|(edge, &strength)| change(edge, [None, strength], "is new")));
    changes
}
