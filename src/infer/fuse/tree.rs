//! Sorts donors into neighbourhoods by their links, with a regression tree of their features.

use super::pool::{Features, Pool};
use super::{add_scaled, dot};
use crate::infer::sample::facts::ordered_groups;
use crate::network::Network;
use itertools::Itertools;
use rand::{Rng, RngExt};
use std::ops::Range;

/// A neighbourhood has at least so many donors, and is at most so many splits from the root.
const LEAST_DONORS: u32 = 16;
const MOST_DEPTH: usize = 48;

pub struct Node {
    /// Its part of [`Tree::donors`].
    pub donors: Range<usize>,
    pub parent: usize,
    split: Option<Split>,
}

/// The groups that a node's donors have, in order, and whether each goes to the second child.
type Sides = Vec<(u16, bool)>;

struct Split {
    /// The place of a link in the pool.
    link: usize,
    sides: Sides,
    first_child: usize,
    second_share: f32,
}

pub struct Tree {
    pub nodes: Vec<Node>,
    /// Those of each node lie together.
    pub donors: Vec<u32>,
    /// For each link, its groups that are in order. The others are labels or NULL.
    ordered: Vec<u16>,
}

/// The donors of one node in one group of a link.
struct Tally {
    group: u16,
    count: u32,
    weight: f32,
    /// Where the weighted sums of its features start.
    start: usize,
}

impl Tree {
    pub fn grow(network: &Network, pool: &Pool, features: &Features, weights: &[f32]) -> Self {
        let ordered = |&link: &usize| ordered_groups(network, network.groupings().finest(link));
        let mut tree = Self {
            nodes: vec![Node { donors: 0..pool.size(), parent: 0, split: None }],
            donors: (0..pool.size() as u32).collect(),
            ordered: pool.links.iter().map(|link| ordered(link) as u16).collect(),
        };
        let (mut waiting, mut places) = (vec![(0, 0)], vec![u32::MAX; 1 << 16]);
        while let Some((node, depth)) = waiting.pop() {
            crate::interrupt::check();
            let range = tree.nodes[node].donors.clone();
            if range.len() < 2 * LEAST_DONORS as usize || depth == MOST_DEPTH {
                continue;
            }
            let search = Search::new(&tree.donors[range.clone()], features, weights, pool.variables.len());
            let of_link =
                |link: usize| Some((link, search.best(&pool.groups[link], tree.ordered[link] > 0, &mut places)?));
            let best = (0..pool.links.len()).filter_map(of_link).max_by(|a, b| a.1.0.total_cmp(&b.1.0));
            let Some((link, (_, sides, second_share))) = best else { continue };
            let is_first =
                |donor: &u32| !sides[sides.partition_point(|own| own.0 < pool.groups[link][*donor as usize])].1;
            let middle = range.start + itertools::partition(&mut tree.donors[range.clone()], is_first);
            let first_child = tree.nodes.len();
            tree.nodes[node].split = Some(Split { link, sides, first_child, second_share });
            tree.nodes.extend([range.start..middle, middle..range.end].map(|donors| Node {
                donors,
                parent: node,
                split: None,
            }));
            waiting.extend([(first_child, depth + 1), (first_child + 1, depth + 1)]);
        }
        tree
    }

    pub fn leaves(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().positions(|node| node.split.is_none())
    }

    /// The neighbourhood of a row that has this `group` of the link at each place. A number that no
    /// donor of a node has goes with its nearest there, and any other such value by chance.
    #[inline]
    pub fn leaf(&self, group: impl Fn(usize) -> u16, rng: &mut impl Rng) -> usize {
        let mut node = 0;
        while let Some(Split { link, sides, first_child, second_share }) = &self.nodes[node].split {
            let (group, ordered) = (group(*link), self.ordered[*link]);
            let is_second = match sides.binary_search_by_key(&group, |own| own.0) {
                Ok(at) => Some(sides[at].1),
                Err(at) => {
                    let near = sides[at.saturating_sub(1)..].iter().take(2).filter(|own| own.0.max(group) < ordered);
                    near.min_by_key(|own| own.0.abs_diff(group)).map(|own| own.1)
                }
            };
            node = first_child + usize::from(is_second.unwrap_or_else(|| rng.random::<f32>() < *second_share));
        }
        node
    }
}

/// Looks for the best split of one node.
struct Search<'a> {
    donors: &'a [u32],
    features: &'a Features,
    weights: &'a [f32],
    weight: f32,
    mean: Vec<f32>,
    /// About what sorting one more label into two halves gains by chance.
    chance: f32,
}

impl<'a> Search<'a> {
    fn new(donors: &'a [u32], features: &'a Features, weights: &'a [f32], variables: usize) -> Self {
        let (mut mean, mut weight, mut squares, mut heavy) = (vec![0.0; features.width()], 0.0, 0.0, 0.0);
        for &donor in donors {
            let (own, values) = (weights[donor as usize], features.of(donor));
            add_scaled(&mut mean, own, values);
            (weight, squares, heavy) = (weight + own, squares + own * dot(values, values), heavy + own * own);
        }
        mean.iter_mut().for_each(|sum| *sum /= weight);
        let variance = (squares / weight - dot(&mean, &mean)).max(0.0) / variables as f32;
        Self {
            donors,
            features,
            weights,
            weight,
            mean,
            chance: std::f32::consts::FRAC_2_PI * variance * heavy / weight,
        }
    }

    /// Its gain, the side of each group, and the second side's share. `places` is all `u32::MAX`, and is left so.
    fn best(&self, groups: &[u16], is_ordered: bool, places: &mut [u32]) -> Option<(f32, Sides, f32)> {
        let (width, mut tallies, mut sums) = (self.mean.len(), Vec::new(), Vec::new());
        for &donor in self.donors {
            let (group, weight) = (groups[donor as usize], self.weights[donor as usize]);
            if places[usize::from(group)] == u32::MAX {
                places[usize::from(group)] = tallies.len() as u32;
                tallies.push(Tally { group, count: 0, weight: 0.0, start: sums.len() });
                sums.resize(sums.len() + width, 0.0);
            }
            let tally = &mut tallies[places[usize::from(group)] as usize];
            (tally.count, tally.weight) = (tally.count + 1, tally.weight + weight);
            add_scaled(&mut sums[tally.start..][..width], weight, self.features.of(donor));
        }
        for tally in &tallies {
            places[usize::from(tally.group)] = u32::MAX;
            add_scaled(&mut sums[tally.start..][..width], -tally.weight, &self.mean);
        }
        let of = |tally: &Tally| &sums[tally.start..][..width];
        if is_ordered {
            tallies.sort_unstable_by_key(|tally| tally.group);
        } else {
            // Labels are put in order along the direction of the one that stands out most.
            let gain = |tally: &&Tally| dot(of(tally), of(tally)) / tally.weight;
            let direction = of(tallies.iter().max_by(|a, b| gain(a).total_cmp(&gain(b)))?);
            let place = |tally: Tally| (dot(of(&tally), direction) / tally.weight, tally);
            let placed = tallies.into_iter().map(place).sorted_by(|a, b| a.0.total_cmp(&b.0));
            tallies = placed.map(|(_, tally)| tally).collect();
        }
        let (mut sum, mut weight, mut count, mut best) = (vec![0.0; width], 0.0, 0, None::<(f32, usize, f32)>);
        for (at, tally) in tallies.iter().enumerate() {
            add_scaled(&mut sum, 1.0, of(tally));
            (weight, count) = (weight + tally.weight, count + tally.count);
            let share = 1.0 - weight / self.weight;
            if count.min(self.donors.len() as u32 - count) >= LEAST_DONORS && share > 1e-6 {
                let gain = dot(&sum, &sum) / (weight * share);
                best = best.filter(|best| best.0 >= gain).or(Some((gain, at, share)));
            }
        }
        let (gain, last, share) = best?;
        let sides = tallies.iter().enumerate().map(|(at, tally)| (tally.group, at > last)).sorted_unstable().collect();
        Some((gain - if is_ordered { 0.0 } else { self.chance * (tallies.len() - 2) as f32 }, sides, share))
    }
}
