//! Refuses relations that are not linked, or whose codings of a link cannot be reconciled.

use super::profile::Profile;
use super::scale;
use crate::data::band::Written;
use crate::data::bins::Unit;
use crate::data::source::Source;
use crate::data::variable::{Domain, Place, Variable};
use crate::error::{Error, Result};
use crate::learn::check::unmatched_share;
use crate::learn::summary;
use crate::network::finding::Finding;
use crate::text::{quoted, quoted_list};
use itertools::Itertools;
use petgraph::unionfind::UnionFind;

/// When each side has this much of its rows in labels that the other lacks, the codings differ.
const UNMATCHED: f64 = 0.35;

/// For each relation, a number that it shares with those it is linked to, directly or not.
pub fn components(relations: usize, holders: impl Iterator<Item = Vec<usize>>) -> Vec<usize> {
    let mut components = UnionFind::new(relations);
    for (first, second) in holders.flat_map(|holders| holders.into_iter().tuple_windows()) {
        components.union(first, second);
    }
    components.into_labeling()
}

pub fn require_connected(sources: &[Source], components: &[usize], findings: &[Finding]) -> Result<()> {
    if components.iter().all_equal() {
        return Ok(());
    }
    let sizes = components.iter().counts();
    let smallest = components.iter().rev().min_by_key(|component| sizes[component]);
    let (apart, rest): (Vec<_>, Vec<_>) =
        sources.iter().zip(components).partition(|(_, component)| Some(*component) == smallest);
    let [apart, rest] = [apart, rest].map(|side| quoted_list(side.iter().map(|(source, _)| &source.name)));
    let mut error = Error::invalid(format!("no usable column links {apart} to {rest}")).hint(
        "Columns of the same name link relations. Pair others in the option links, or list all that you want in columns.",
    );
    error.detail = summary::skipped(findings);
    Err(error)
}

/// Compares each column with all the others together.
pub fn require_compatible(variable: &Variable, profiles: &[Profile]) -> Result<()> {
    // Bands were compared when their variable was made.
    if profiles.len() < 2 || !variable.shares.is_empty() {
        return Ok(());
    }
    let masses: Vec<Vec<f64>> = profiles.iter().map(|profile| masses(variable, profile)).collect();
    for (index, profile) in profiles.iter().enumerate() {
        let others =
            || profiles.iter().zip(&masses).enumerate().filter(|(other, _)| *other != index).map(|(_, both)| both);
        let rest: Vec<f64> =
            (0..variable.states.len()).map(|state| others().map(|(_, masses)| masses[state]).sum()).collect();
        let own = &masses[index];
        let are_two = |masses: &[f64]| masses.iter().filter(|mass| **mass > 0.0).count() == 2;
        let is_compatible = if let Domain::Bins(_) = variable.domain {
            let (low, high) = extent(variable, profile);
            others().map(|(other, _)| extent(variable, other)).any(|other| other.0 <= high && low <= other.1)
        } else {
            own.iter().zip(&rest).any(|(a, b)| *a > 0.0 && *b > 0.0)
                && unmatched_share(own, &rest).min(unmatched_share(&rest, own))
                    <= if are_two(own) && are_two(&rest) { 0.0 } else { UNMATCHED }
                && !bands_overlap(variable, own, &rest)
        };
        if !is_compatible {
            return Err(coded_differently(
                profiles,
                variable.unit().filter(|_| matches!(variable.domain, Domain::Bins(_))),
            ));
        }
    }
    Ok(())
}

/// The effective rows in each known state.
pub fn masses(variable: &Variable, profile: &Profile) -> Vec<f64> {
    let mut masses = vec![0.0; variable.states.len()];
    for (value, mass) in profile.listed().take_while(|_| !matches!(variable.domain, Domain::Bins(_))) {
        if let Place::State(state) = variable.place_from(value, Some(profile.relation)) {
            masses[usize::from(state)] += mass;
        }
    }
    masses
}

fn extent(variable: &Variable, profile: &Profile) -> (f64, f64) {
    scale::extent(profile, variable.unit() == Some(Unit::Day))
}

/// With a `unit`, the columns of numbers or dates are shown by their ranges.
pub fn coded_differently(profiles: &[Profile], unit: Option<Unit>) -> Error {
    let describe = |profile: &Profile| match unit.filter(|_| profile.encoder.bands.is_empty()) {
        Some(unit) => {
            let (low, high) = scale::extent(profile, unit == Unit::Day);
            format!("values from {} to {}", unit.value(low), unit.value(high))
        }
        None => quoted_list(profile.listed().map(|(value, _)| value.to_string()).sorted().dedup()),
    };
    let mut shown =
        profiles.iter().map(|profile| format!("{} has {}.", quoted(&profile.source.name), describe(profile)));
    Error::invalid(format!("the relations code column {} differently", quoted(&profiles[0].candidate.name)))
        .detail(shown.join("\n"))
        .hint("Recode one of them in a view, with CASE, and learn from the view. If the columns are unrelated, exclude one.")
}

/// Whether a band that only one side has, such as `18-24`, overlaps one that only the other has.
fn bands_overlap(variable: &Variable, first: &[f64], second: &[f64]) -> bool {
    let only = |has: &[f64], lacks: &[f64]| -> Vec<(f64, f64)> {
        let states = (0..has.len()).filter(|&state| has[state] > 0.0 && lacks[state] == 0.0);
        states.filter_map(|state| band(&variable.states[state])).take(100).collect()
    };
    let is_banding = variable.states.len() <= 100
        && 2 * variable.states.iter().filter_map(|label| band(label)).count() >= first.len();
    is_banding && only(first, second).iter().cartesian_product(only(second, first)).any(|(a, b)| a.0 < b.1 && b.0 < a.1)
}

fn band(label: &str) -> Option<(f64, f64)> {
    Some(Written::read(label)?.ends()).filter(|(low, high)| low < high)
}
