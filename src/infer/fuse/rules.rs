//! Which donors a recipient's links rule out.

use super::Row;
use super::pool::Pool;
use crate::infer::sample::facts::{chance, gaps, ordered_groups};
use crate::network::Network;
use fixedbitset::FixedBitSet;
use itertools::Itertools;

/// A larger pair of a link and a variable rules nothing out.
const MOST_CELLS: usize = 1 << 24;

pub struct Rules {
    /// For each link, its groups that lie outside what the donors' relation covers.
    outside: Vec<FixedBitSet>,
    /// The places of a link and a variable, the variable's size, and the cells of their table that are ruled out.
    pairs: Vec<(usize, usize, usize, FixedBitSet)>,
    /// For each variable, the state of each donor.
    states: Vec<Vec<u16>>,
}

impl Rules {
    /// `shares` has those of the model for the finest groups of each link, if it has margins.
    pub fn new(network: &Network, pool: &Pool, shares: &[Vec<f64>]) -> Self {
        let states =
            (0..pool.variables.len()).map(|place| pool.states(network, pool.links.len() + place)).collect_vec();
        let (mut outside, mut pairs, donors) = (Vec::new(), Vec::new(), pool.size() as f64);
        let tally = |codes: &[u16], size: usize| {
            let mut counts = vec![0.0; size];
            codes.iter().for_each(|&code| counts.get_mut(usize::from(code)).into_iter().for_each(|own| *own += 1.0));
            counts
        };
        for (place, &link) in pool.links.iter().enumerate() {
            let (variable, size) =
                (&network.variables()[link], network.groupings().sizes[network.groupings().finest(link)]);
            let (counts, known) = (tally(&pool.groups[place], size), size - usize::from(variable.nullable));
            let ordered = ordered_groups(network, network.groupings().finest(link));
            // A gap between two numbers that donors do have is only a coarser way to record them.
            let ends = counts[..ordered].iter().positions(|&count| count > 0.0).minmax().into_option();
            let is_beyond =
                |group: usize| counts[group] == 0.0 && ends.is_none_or(|(low, high)| group < low || group > high);
            let expect = |group: usize| shares.get(place).map_or(0.0, |own| own[group] * donors);
            outside.push(FixedBitSet::from_iter(gaps(known, ordered, is_beyond, expect)));

            for (other, (&given, states)) in pool.variables.iter().zip(&states).enumerate() {
                crate::interrupt::check();
                let width = network.sizes()[given];
                if size * width > MOST_CELLS {
                    continue;
                }
                let cell = |(&group, &state): (&u16, &u16)| usize::from(group) * width + usize::from(state);
                let cells =
                    pool.groups[place].iter().zip(states).filter(|(group, _)| **group != Row::UNKNOWN).map(cell);
                let (seen, mut ruled_out) = (FixedBitSet::from_iter(cells), FixedBitSet::new());
                for (state, rows) in tally(states, width).into_iter().enumerate().filter(|(_, rows)| *rows > 0.0) {
                    let scale = chance(network, [link, given], rows, donors);
                    let is_empty = |group: usize| !seen.contains(group * width + state);
                    let found = gaps(size, ordered, is_empty, |group| counts[group] * scale);
                    ruled_out.extend(found.into_iter().map(|group| group * width + state));
                }
                pairs.extend((!ruled_out.is_clear()).then_some((place, other, width, ruled_out)));
            }
        }
        Self { outside, pairs, states }
    }

    /// The place of a link in whose `group` the donors' relation has nobody.
    pub fn outside(&self, group: impl Fn(usize) -> u16) -> Option<usize> {
        self.outside.iter().enumerate().position(|(place, own)| own.contains(group(place).into()))
    }

    #[inline]
    pub fn allow(&self, group: impl Fn(usize) -> u16, donor: u32) -> bool {
        !self.pairs.iter().any(|(link, variable, width, ruled_out)| {
            ruled_out.contains(usize::from(group(*link)) * width + usize::from(self.states[*variable][donor as usize]))
        })
    }
}
