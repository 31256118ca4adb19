//! Where an answer rests on splitting a band, and how far that leaves it open.

use super::adjust::across::SMALL;
use super::basis::shared;
use super::evidence::Evidence;
use crate::data::table::PerVariable;
use crate::data::variable::Variable;
use crate::network::Network;
use crate::network::provenance::Relation;
use crate::text::list;
use itertools::Itertools;
use std::rc::Rc;

/// The share of its state that a value is taken to have, if it has no piece of its own.
const VALUE_SHARE: f64 = 1e-3;

/// Leaves out the `relations` that another one sees some of the `variables` more finely than, and none
/// less so, unless that one is only a small sample beside them.
pub fn keep_finest(network: &Network, variables: &[usize], relations: &mut Vec<usize>) {
    let mixed = variables.iter().map(|&variable| &network.variables()[variable]).filter(|own| !own.shares.is_empty());
    let refines = |a: usize, b: usize| {
        mixed.clone().all(|variable| {
            let mut groups = variable.grouping(a).into_iter().zip(variable.grouping(b)).tuple_windows();
            (variable.is_banded_in(b) || !variable.is_banded_in(a)) && groups.all(|(x, y)| x.0 != y.0 || x.1 == y.1)
        })
    };
    if mixed.clone().next().is_some() {
        let (all, fits) = (relations.clone(), network.model().margins.as_ref().map(|margins| &margins.relations));
        let is_small = |a: usize, b: usize| fits.is_some_and(|fits| fits[a].rows < SMALL * fits[b].rows);
        let is_better = |other: usize, own: usize| refines(other, own) && !refines(own, other) && !is_small(other, own);
        relations.retain(|&own| !all.iter().any(|&other| is_better(other, own)));
    }
}

fn has_bands(variable: &Variable, relation: usize) -> bool {
    !variable.spans.is_empty() || variable.is_banded_in(relation)
}

/// Evidence that takes part of a band.
struct Split {
    is_of_event: bool,
    /// The rows of the bands that it has whole, and of all that it touches, as multiples of its own.
    inner: f64,
    outer: f64,
}

impl Split {
    fn find(
        network: &Network,
        relation: usize,
        position: usize,
        evidence: &Evidence,
        is_of_event: bool,
    ) -> Option<Self> {
        let variable = &network.variables()[position];
        let rows = network.model().provenance.as_ref()?.relations[relation].marginal(position)?;
        if !evidence.has(position) || !has_bands(variable, relation) {
            return None;
        }
        let piece = evidence.exact_piece(network, position).zip(network.groupings().pieces(position));
        let part =
            piece.map_or(if evidence.is_a_value(position) { VALUE_SHARE } else { 1.0 }, |(at, fine)| fine.shares[at]);
        let mut bands = vec![(0.0, 0.0); rows.len()];
        for (state, group) in variable.grouping(relation).into_iter().enumerate() {
            let (taken, all) = &mut bands[usize::from(group)];
            (*taken, *all) = (*taken + rows[state] * part * evidence.weight(position, state), *all + rows[state]);
        }
        let own: f64 = bands.iter().map(|(taken, _)| taken).sum();
        let from = |share: f64| bands.iter().filter(|own| own.0 > share * own.1).map(|own| own.1).sum::<f64>() / own;
        let (inner, outer) = (from(1.0 - 1e-9), from(0.0));
        (inner < outer).then_some(Self { is_of_event, inner: inner + 0.0, outer })
    }

    /// What a probability can be, however the rows lie within the band.
    fn widen(&self, (low, high): (f64, f64)) -> (f64, f64) {
        match self.is_of_event {
            true => (low * self.inner, (high * self.outer).min(1.0)),
            false if self.inner > 0.0 => (low * self.inner, 1.0 - self.inner * (1.0 - high)),
            false => ((1.0 - (1.0 - low) * self.outer).max(0.0), (high * self.outer).min(1.0)),
        }
    }
}

/// The positions in the model of some of its relations.
pub fn positions(network: &Network, relations: &[&Relation]) -> PerVariable {
    let all = network.model().provenance.iter().flat_map(|provenance| &provenance.relations);
    all.positions(|own| relations.iter().any(|&other| std::ptr::eq(own, other))).collect()
}

/// Widens the `ranges` of an answer from these `sides` for each band that it splits, and says
/// which. `both` is the evidence together with the event, which is about the variables `asked`.
pub fn widen(
    network: &Network,
    sides: &[&Relation],
    (asked, given, both): (&[usize], &Evidence, &Evidence),
    mut ranges: [&mut (f64, f64); 2],
) -> Option<String> {
    let (relations, mut names) = (positions(network, sides), Vec::new());
    let is_banded = |&variable: &usize| relations.iter().any(|&own| has_bands(&network.variables()[variable], own));
    for variable in both.variables().filter(is_banded) {
        for (evidence, is_of_event) in
            [(given, false), (both, true)].into_iter().take(1 + usize::from(asked.contains(&variable)))
        {
            let splits = relations.iter().filter_map(|&own| Split::find(network, own, variable, evidence, is_of_event));
            if let Some(split) = splits.max_by(|a, b| (a.outer - a.inner).total_cmp(&(b.outer - b.inner))) {
                ranges.iter_mut().for_each(|range| **range = split.widen(**range));
                names.push(&network.variables()[variable].name);
            }
        }
    }
    (!names.is_empty()).then(|| format!("a band of {} is split by assumption", list(names.into_iter().dedup())))
}

/// Says which links between the `sides` of a question one of them has only in bands.
pub fn coarse_links(network: &Network, sides: &[&Relation]) -> Option<String> {
    let relations = positions(network, sides);
    let links = shared(sides.first()?, sides).map(|link| &network.variables()[link]);
    let coarse = links.filter(|link| relations.iter().any(|&own| link.bands(own).is_some())).collect_vec();
    (!coarse.is_empty()).then(|| format!("bands of {} are split to match", list(coarse.iter().map(|link| &link.name))))
}

/// Pools the cells of a table over `links` that one of the `sides` cannot tell apart, and that the
/// `evidence` weighs alike. Each pool goes to its first cell.
pub fn pooling(
    network: &Network,
    sides: &[&Relation],
    links: &[usize],
    evidence: [&Evidence; 2],
) -> impl Fn(Rc<[f64]>) -> Rc<[f64]> + use<> {
    let relations = positions(network, sides);
    let bands = |link: usize| relations.iter().filter_map(move |&own| network.variables()[link].bands(own));
    let extend = |cells: Vec<usize>, &link: &usize| {
        let (bands, mut firsts) = (bands(link).collect_vec(), (0..network.sizes()[link]).collect_vec());
        for state in 1..firsts.len() {
            if bands.iter().any(|groups| groups[state] == groups[state - 1])
                && evidence.iter().all(|own| own.weight(link, state) == own.weight(link, state - 1))
            {
                firsts[state] = firsts[state - 1];
            }
        }
        cells.iter().cartesian_product(&firsts).map(|(cell, first)| cell * firsts.len() + first).collect()
    };
    let firsts = links.iter().any(|&link| bands(link).next().is_some()).then(|| links.iter().fold(vec![0], extend));
    move |cells| {
        let Some(firsts) = &firsts else { return cells };
        let mut pooled = vec![0.0; cells.len()];
        firsts.iter().zip(cells.iter()).for_each(|(&first, mass)| pooled[first] += mass);
        pooled.into()
    }
}
