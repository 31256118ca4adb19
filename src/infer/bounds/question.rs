//! A question, split among the relations that hold it together.

use crate::data::groupings::product;
use crate::infer::adjust::known_groups;
use crate::infer::evidence::Evidence;
use crate::infer::{bands, basis};
use crate::network::Network;
use crate::network::provenance::Relation;
use std::rc::Rc;

pub struct Question<'a> {
    pub sides: &'a [&'a Relation],
    /// The variables of the event.
    pub asked: &'a [usize],
    pub given: &'a Evidence,
    /// The evidence together with the event.
    pub both: &'a Evidence,
}

impl Question<'_> {
    /// The variables that all sides hold.
    pub(super) fn shared(&self) -> impl Iterator<Item = usize> {
        basis::shared(self.sides[0], self.sides)
    }

    pub(super) fn side_of(&self, variable: usize) -> Option<usize> {
        self.sides.iter().position(|side| side.holds(variable))
    }

    pub(super) fn pooling(&self, network: &Network, links: &[usize]) -> impl Fn(Rc<[f64]>) -> Rc<[f64]> + use<> {
        bands::pooling(network, self.sides, links, [self.given, self.both])
    }

    /// The cells of the `links` that the evidence leaves, with their weights under it and under the event too.
    pub(super) fn cells(&self, network: &Network, links: &[usize]) -> impl Iterator<Item = (usize, [f64; 2])> + use<> {
        let [given, both] = [self.given, self.both].map(|evidence| {
            product(links.iter().map(|&link| {
                let is_filled = network.model().margins.as_ref().is_some_and(|own| own.filled.contains(&link));
                let known = known_groups(network, link, is_filled).into_iter().enumerate();
                known.map(|(state, known)| known * evidence.weight(link, state)).collect()
            }))
        });
        given.into_iter().zip(both).map(<[f64; 2]>::from).enumerate().filter(|(_, weights)| weights[0] > 0.0)
    }
}
