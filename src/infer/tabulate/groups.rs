//! The combinations of states that have rows, and how large each is.

use super::Request;
use crate::error::{Error, Result};
use crate::infer::adjust::unknown::never_known;
use crate::infer::adjust::{self, Footing, across, answering, dot, known_groups};
use crate::infer::engine::Engine;
use crate::infer::estimate::check_level;
use crate::infer::evidence::Evidence;
use crate::infer::query::left;
use crate::infer::selection::Selection;
use crate::infer::within;
use crate::network::Network;
use crate::text::{grouped, quoted};
use itertools::Itertools;

/// The most groups, and the most rows of a table.
const MAX_GROUPS: usize = 1_000_000;
const MAX_ROWS: usize = 10_000_000;
/// A group that is not counted is left out if it expects fewer rows.
const LEAST_ROWS: f64 = 1e-3;

pub struct Group {
    /// Of each variable that is grouped by. It may be the hidden one.
    pub states: Vec<usize>,
    /// The share of all rows that are in it and meet the evidence.
    share: f64,
}

/// How much of a group knows the variable.
pub struct Size {
    /// Of all rows.
    pub share: f64,
    /// Effective ones. Published totals and imported models have none.
    pub rows: Option<f64>,
    pub is_counted: bool,
}

/// The share of each state of a variable, its NULL included, that meets the evidence on it, given that on all others.
fn shares(engine: &mut Engine, variable: usize, evidence: &Evidence) -> Result<(Vec<f64>, Footing)> {
    let (network, mut shares) = (engine.network.clone(), vec![0.0; engine.network.sizes()[variable]]);
    let is_fine = evidence.cuts_a_bin(variable) || evidence.piece(&network, variable).is_some();
    let axis = if is_fine { network.groupings().finest(variable) } else { variable };
    let Some(answer) = adjust::answer(engine, &[axis], evidence)? else { return Ok((shares, Footing::Network)) };
    for (group, (cell, weight)) in answer.cells.iter().zip(left(&network, answer.axes[0], evidence)).enumerate() {
        shares[network.groupings().state(answer.axes[0], group).0] += cell * weight;
    }
    Ok((shares, answer.footing))
}

/// The effective rows of the relations that answer about a variable.
fn rows_of(network: &Network, variable: usize) -> Option<f64> {
    let holders = network.model().provenance.as_ref()?.holders(variable);
    Some(match network.model().margins {
        Some(_) => across::rows(network, &[variable]),
        None => holders.map(|relation| relation.effective_rows()).sum(),
    })
}

impl Request<'_> {
    /// In the variables' own order, with NULL last. Each group is to give so many rows.
    pub(super) fn groups(&self, engine: &mut Engine, rows_of_each: usize) -> Result<Vec<Group>> {
        let network = engine.network.clone();
        check_level(self.level)?;
        if let Some(&twice) = self.by.iter().chain([&self.variable]).duplicates().next() {
            let name = quoted(&network.variables()[twice].name);
            return Err(Error::invalid(format!("variable {name} is named twice in variable and by")));
        }
        // By the chain rule. The evidence on a variable of `by` counts when that one's turn comes.
        let (mut share, mut known) = (1.0, Vec::new());
        for variable in self.evidence.variables().filter(|own| !self.by.contains(own)) {
            known.push(variable);
            share *= shares(engine, variable, &self.evidence.only(|own| known.contains(&own)))?.0.iter().sum::<f64>();
        }
        let mut groups = Vec::from_iter((share > 0.0).then(|| Group { states: Vec::new(), share }));
        for (place, &variable) in self.by.iter().enumerate() {
            let (least, mut longer) = (rows_of(&network, variable).map_or(0.0, |rows| LEAST_ROWS / rows), Vec::new());
            for group in &groups {
                let evidence = self.evidence_of(&network, group).only(|own| !self.by[place + 1..].contains(&own));
                let (shares, footing) = shares(engine, variable, &evidence)?;
                let shares = shares.into_iter().map(|share| share * group.share).enumerate();
                let kept = shares.filter(|(_, share)| *share > if footing == Footing::Counts { 0.0 } else { least });
                longer
                    .extend(kept.map(|(state, share)| Group { states: [&group.states[..], &[state]].concat(), share }));
                if longer.len() > MAX_GROUPS.min(MAX_ROWS / rows_of_each) {
                    let (groups, rows) = (grouped(MAX_GROUPS as f64), grouped(MAX_ROWS as f64));
                    return Err(Error::limit("the table would have too many rows")
                        .detail(format!("The limits are {groups} groups and {rows} rows."))
                        .hint("Group by fewer variables, or choose some of their values in given."));
                }
            }
            groups = longer;
        }
        Ok(groups)
    }

    pub(super) fn evidence_of(&self, network: &Network, group: &Group) -> Evidence {
        let mut evidence = self.evidence.clone();
        for (&variable, &state) in self.by.iter().zip(&group.states) {
            match evidence.has(variable) {
                // A value stays as exact as it was given.
                true if evidence.state(network, variable).is_some() => {}
                true => {
                    let selection = Selection::of_states(&network.variables()[variable], state..state + 1);
                    evidence.restrict(network, variable, selection);
                }
                false => evidence.observe(variable, state as u16),
            }
        }
        evidence
    }

    /// `evidence` is that of the group.
    pub(super) fn size(&self, engine: &mut Engine, group: &Group, evidence: &Evidence) -> Result<Size> {
        let (network, variable) = (engine.network.clone(), self.variable);
        let axis = if evidence.cuts_a_bin(variable) { network.groupings().finest(variable) } else { variable };
        let (mut share, mut is_counted) = (0.0, false);
        if never_known(engine, variable, evidence)?.is_none()
            && let Some(answer) = adjust::answer(engine, &[axis], evidence)?
        {
            let axis = answer.axes[0];
            let weights = if evidence.has(variable) {
                left(&network, axis, evidence)
            } else {
                known_groups(&network, axis, true)
            };
            let known = dot(&answer.cells, &weights);
            // A table has the group's share in the very rows that answer.
            let modelled = group.share * if evidence.has(variable) { 1.0 } else { known };
            (share, is_counted) = (answer.share.map_or(modelled, |own| own * known), answer.footing == Footing::Counts);
        }
        let variables = evidence.variables().chain([variable]).sorted().dedup().collect_vec();
        let margins = network.model().margins.as_ref();
        let rows = match margins.map(|margins| (margins, answering(&network, &variables))) {
            Some((margins, found)) if found.iter().any(|&own| margins.relations[own].is_published) => None,
            Some((_, found)) if !found.is_empty() => Some(share * within::worth(engine, &found, evidence)?),
            _ => {
                let of_group = evidence.variables().filter_map(|own| rows_of(&network, own)).map(|rows| rows * share);
                rows_of(&network, variable).map(|rows| of_group.fold(rows, f64::min))
            }
        };
        Ok(Size { share, rows, is_counted })
    }
}
