//! What a total counts.

use crate::network::Network;
use crate::text::grouped;

pub struct Units {
    /// In all rows together.
    pub all: f64,
    /// For `basis`.
    pub remark: String,
}

/// Those of the population or of published head counts, and else of the largest relation that holds `variable`.
pub fn units(network: &Network, variable: usize) -> Option<Units> {
    let (relations, margins) = (&network.model().provenance.as_ref()?.relations, network.model().margins.as_ref());
    let of_relation = |position: usize| {
        let rows = relations[position].rows as f64;
        // Without margins, only a relation without weights has known units.
        let plain = ((relations[position].effective_rows() - rows).abs() < 1e-6).then_some(rows);
        Some((position, margins.map_or(plain, |margins| margins.relations[position].units)?))
    };
    let leaders = margins.into_iter().flat_map(|margins| {
        margins.population.into_iter().chain((0..relations.len()).filter(|&own| margins.relations[own].is_totals))
    });
    let holders = (0..relations.len()).filter(|&own| relations[own].holds(variable));
    let largest = || holders.filter_map(of_relation).max_by_key(|(own, _)| relations[*own].rows);
    let (position, all) = leaders.filter_map(of_relation).next().or_else(largest)?;
    let relation = &relations[position];
    let what = if all == relation.rows as f64 { "rows" } else { "weighted or counted units" };
    Some(Units { all, remark: format!("; totals are of the {} {what} of {}", grouped(all.round()), relation.name) })
}
