//! Which pairs of variables are answered through links, and through which.

use crate::infer::adjust::counts::{holders, margins};
use crate::network::Network;
use crate::network::margins::Fit;
use crate::network::provenance::Relation;
use itertools::Itertools;

/// Rows that are fewer than this part of a relation's are a small sample beside it.
pub const SMALL: f64 = 0.5;

/// What is known of a pair that no relation holds, or only a small one.
pub struct Tie {
    /// The variables that larger relations hold with each of the two, in order.
    pub links: Vec<usize>,
    /// The small relations that hold both, and their effective rows.
    pub observers: Vec<usize>,
    pub rows: f64,
}

fn relations(network: &Network) -> &[Relation] {
    network.model().provenance.as_ref().map_or(&[], |provenance| &provenance.relations)
}

/// The effective rows of the relations that answer about `variables`.
pub fn rows(network: &Network, variables: &[usize]) -> f64 {
    holders(network, variables).into_iter().map(|relation| margins(network).relations[relation].rows).sum()
}

/// `None` if the pair is answered by its own counts.
pub fn tie(network: &Network, a: usize, b: usize) -> Option<Tie> {
    let (all, margins) = (relations(network), network.model().margins.as_ref()?);
    if all.len() < 2 {
        return None;
    }
    let (observers, rows) = (holders(network, &[a, b]), rows(network, &[a, b]));
    if observers.iter().any(|&relation| margins.population == Some(relation) || margins.relations[relation].is_totals) {
        return None;
    }
    // A survey has been raked to the totals, so they have had their say in it.
    let is_larger = |fit: &Fit| SMALL * fit.rows > rows && (observers.is_empty() || !fit.is_totals);
    let [with_a, with_b] = [a, b].map(|end| {
        let larger = all.iter().zip(&margins.relations).filter(|(own, fit)| own.holds(end) && is_larger(fit));
        larger.map(|(own, _)| own.variables.iter().copied()).kmerge().dedup()
    });
    let links = with_a.merge(with_b).tuple_windows().filter_map(|(x, y)| (x == y).then_some(x)).collect_vec();
    (observers.is_empty() || !(links.is_empty() || links.contains(&a))).then_some(Tie { links, observers, rows })
}

/// The relations whose counts alone answer about `variables`. There are none if larger ones have a
/// say in some pair of them.
pub fn sources(network: &Network, variables: &[usize]) -> Vec<usize> {
    let (found, all) = (holders(network, variables), relations(network));
    if found.is_empty() || found.len() == all.len() {
        return found;
    }
    // Variables that the same relations hold have the same ties.
    let kinds = variables.iter().unique_by(|&&variable| all.iter().positions(|own| own.holds(variable)).collect_vec());
    let kinds = kinds.copied().collect_vec();
    if kinds.into_iter().array_combinations().any(|[a, b]| tie(network, a, b).is_some()) { Vec::new() } else { found }
}
