//! Fusing: giving each recipient the values of one donor in each relation that holds them.
//!
//! The donors are real rows, or else rows drawn from the model. Either way they are a [`Pool`], which
//! becomes [`Donors`] once, and gets a [`Matcher`] for each implicate.

mod bootstrap;
mod effects;
mod matcher;
mod pool;
mod rules;
mod tree;

use super::draw::pick;
use super::evidence::Evidence;
use super::sample::Draws;
use crate::network::Network;
pub use bootstrap::Bootstrap;
use itertools::{Itertools, izip};
pub use matcher::{Donors, Matcher};
pub use pool::Pool;
use rand::Rng;
use std::cmp::Reverse;

/// A donor or a recipient.
pub struct Row {
    /// For each variable of the model, its group on its finest axis.
    groups: Vec<u16>,
    /// For each variable, a recipient's number or date, and else NaN.
    pub points: Vec<f64>,
}

impl Row {
    const UNKNOWN: u16 = u16::MAX;

    pub fn new(network: &Network) -> Self {
        let count = network.variables().len();
        Self { groups: vec![Self::UNKNOWN; count], points: vec![f64::NAN; count] }
    }

    /// Sets some `variables`. A NULL is a group like any other. Evidence such as a band, which
    /// leaves several groups, gets one of them by chance.
    #[inline]
    pub fn read(&mut self, network: &Network, variables: &[usize], evidence: &Evidence, rng: &mut impl Rng) {
        for &variable in variables {
            let axis = network.groupings().finest(variable);
            self.groups[variable] = match (evidence.any_piece(variable), evidence.state(network, variable)) {
                _ if !evidence.has(variable) && !network.variables()[variable].nullable => Self::UNKNOWN,
                _ if !evidence.has(variable) => (network.groupings().sizes[axis] - 1) as u16,
                (_, Some(state)) if axis == variable => state as u16,
                (Some(piece), _) => piece as u16,
                _ => {
                    let groups = evidence.groups(network, axis);
                    let rows = |&(group, weight): &(usize, f64)| {
                        weight
                            * network
                                .groupings()
                                .pieces(variable)
                                .map_or(1.0, |_| network.piece_rows(variable, group) + 1e-9)
                    };
                    let all: f64 = groups.iter().map(rows).sum();
                    groups
                        .get(pick(groups.iter().map(|own| rows(own) / all), rng))
                        .map_or(Self::UNKNOWN, |own| own.0 as u16)
                }
            };
        }
    }

    /// Sets a variable as it is in the latest row of the `draws`, and returns its point if it has one.
    pub fn take_drawn(&mut self, network: &Network, draws: &Draws, variable: usize) -> Option<f64> {
        let (point, state) = (draws.point(variable), draws.state(network, variable) as u16);
        let fine = network.groupings().pieces(variable).filter(|_| network.groupings().finest(variable) != variable);
        self.groups[variable] = fine.map_or(state, |fine| fine.group(point.unwrap_or(f64::NAN)));
        point
    }

    /// Takes what a donor gives, or forgets it if there is none.
    pub fn receive(&mut self, pool: &Pool, donor: Option<usize>) {
        let links = pool.links.len();
        for (&variable, groups, points) in izip!(&pool.variables, &pool.groups[links..], &pool.points[links..]) {
            self.points[variable] = donor.map_or(f64::NAN, |donor| points[donor]);
            self.groups[variable] = donor.map_or(Self::UNKNOWN, |donor| groups[donor]);
        }
    }

    #[inline]
    fn state_of(network: &Network, variable: usize, group: u16) -> u16 {
        let axis = network.groupings().finest(variable);
        if group == Self::UNKNOWN { group } else { network.groupings().state(axis, group.into()).0 as u16 }
    }
}

/// What one relation gives.
pub struct Part {
    /// `None` in an imported model.
    pub relation: Option<usize>,
    pub links: Vec<usize>,
    pub variables: Vec<usize>,
    /// What the recipients have by then, and the relation lacks.
    pub others: Vec<usize>,
}

/// Each of the `wanted` variables comes from the largest relation that holds it, though from published
/// totals or the `recipients` themselves only as a last resort. They have the `known` variables.
pub fn parts(network: &Network, recipients: Option<&str>, known: &[usize], wanted: &[usize]) -> Vec<Part> {
    let Some(provenance) = &network.model().provenance else {
        return vec![Part { relation: None, links: known.into(), variables: wanted.into(), others: Vec::new() }];
    };
    let is_totals = |own: usize| network.model().margins.as_ref().is_some_and(|all| all.relations[own].is_totals);
    let relations = provenance.relations.iter().enumerate().sorted_by_key(|&(position, own)| {
        (is_totals(position), Some(&*own.source) == recipients, Reverse(own.effective_rows() as u64))
    });
    let (mut known, mut wanted, mut parts) = (known.to_vec(), wanted.to_vec(), Vec::new());
    for (position, relation) in relations {
        let variables = wanted.extract_if(.., |own| relation.holds(*own)).collect_vec();
        if !variables.is_empty() {
            let (links, others) = known.iter().partition(|&&own| relation.holds(own));
            known.extend(&variables);
            parts.push(Part { relation: Some(position), links, variables, others });
        }
    }
    parts
}

#[inline]
fn add_scaled(sum: &mut [f32], scale: f32, values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

#[inline]
fn dot(first: &[f32], second: &[f32]) -> f32 {
    ndarray::aview1(first).dot(&ndarray::aview1(second))
}
