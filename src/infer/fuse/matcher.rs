//! Chooses a donor for each recipient.
//!
//! The candidates are the recipient's neighbourhood in a [`Tree`], which is alike in the links that
//! matter most. Their chances are then tilted toward what the other links, and the recipient's own
//! columns, say of the features.

use super::effects::Effects;
use super::pool::{Features, Pool};
use super::rules::Rules;
use super::tree::Tree;
use super::{Row, add_scaled, dot};
use crate::data::matrix;
use crate::error::Result;
use crate::infer::adjust::across;
use crate::infer::engine::Engine;
use crate::network::Network;
use itertools::Itertools;
use nalgebra::DMatrix;
use ndarray::{Array2, Axis};
use rand::{Rng, RngExt};
use std::ops::Range;

/// From more donors than this, so many are drawn as candidates.
const CANDIDATES: usize = 48;
/// Where the tree has no donor for a recipient, so many are tried that share a link with it.
const SEARCHED: usize = 512;
/// Added to the variance of each feature, as a part of their mean.
const RIDGE: f64 = 0.05;
/// The most that tilting changes the logarithm of a chance.
const MOST_TILT: f32 = 6.0;

/// What all implicates share.
pub struct Donors {
    pub pool: Pool,
    features: Features,
    rules: Rules,
    across: Effects,
    /// For each link, the donors in the order of their groups.
    by_group: Vec<Vec<u32>>,
}

impl Donors {
    /// `others` are the recipients' variables that the pool lacks. The pool must not be empty.
    pub fn new(engine: &mut Engine, pool: Pool, others: &[usize]) -> Result<Self> {
        let (network, features) = (engine.network.clone(), pool.features(&engine.network));
        let links = pool.links.iter().filter(|_| network.model().margins.is_some());
        let shares: Vec<_> =
            links.map(|&link| across::shares(engine, network.groupings().finest(link))).try_collect()?;
        let sorted = |groups: &Vec<u16>| (0..pool.size() as u32).sorted_by_key(|&own| groups[own as usize]).collect();
        Ok(Self {
            rules: Rules::new(engine, &pool, &shares)?,
            across: Effects::across(engine, &pool, &features, others)?,
            by_group: pool.groups[..pool.links.len()].iter().map(sorted).collect(),
            features,
            pool,
        })
    }

    /// The link, if there is one, by which a row is of a kind that the donors' relation does not cover.
    pub fn outside(&self, row: &Row) -> Option<usize> {
        self.rules.outside(&self.pool, row)
    }
}

/// For one implicate.
pub struct Matcher {
    tree: Tree,
    /// Each times the inverse of the features' covariance: how a row tilts the chances.
    of_links: Effects,
    across: Effects,
    /// For each leaf, the mean tilt of its own donors.
    centres: Array2<f32>,
    weights: Vec<f32>,
    /// The running sums of the weights, in the tree's order.
    sums: Vec<f64>,
    tilt: Vec<f32>,
    candidates: Vec<(u32, f32)>,
}

impl Matcher {
    /// `masses` are the donors' weights in this implicate.
    pub fn new(network: &Network, donors: &Donors, masses: &[f64]) -> Self {
        let Donors { pool, features, .. } = donors;
        let mean = masses.iter().sum::<f64>() / masses.len() as f64;
        let weights = masses.iter().map(|mass| ((mass / mean) as f32).max(1e-9)).collect_vec();

        let tree = Tree::grow(network, pool, features, &weights);
        let (of_links, left) = Effects::of_links(network, pool, features, &weights);
        let precision = precision(&tree, left, &weights);
        let mut matcher = Self {
            of_links: of_links.times(precision.view()),
            across: donors.across.times(precision.view()),
            centres: Array2::zeros((tree.nodes.len(), features.width())),
            tilt: vec![0.0; features.width()],
            candidates: Vec::new(),
            sums: Vec::new(),
            weights,
            tree,
        };
        matcher.tree.leaves().collect_vec().into_iter().for_each(|leaf| matcher.balance(network, donors, leaf));
        let weights = matcher.tree.donors.iter().map(|&donor| f64::from(matcher.weights[donor as usize]));
        matcher.sums = [0.0].into_iter().chain(weights).collect();
        (1..matcher.sums.len()).for_each(|at| matcher.sums[at] += matcher.sums[at - 1]);
        matcher
    }

    /// Finds a leaf's centre. Tilts favour unusual donors, so it also lowers their weights until
    /// recipients like its own donors would use each as often as it should be.
    fn balance(&mut self, network: &Network, Donors { pool, features, .. }: &Donors, leaf: usize) {
        crate::interrupt::check();
        let own = &self.tree.donors[self.tree.nodes[leaf].donors.clone()];
        let weights = ndarray::Array1::from_iter(own.iter().map(|&donor| self.weights[donor as usize]));
        let mut tilts = Array2::zeros((own.len(), features.width()));
        for (&donor, mut tilt) in own.iter().zip(tilts.rows_mut()) {
            let tilt = tilt.as_slice_mut().expect("standard layout");
            self.of_links.add_to(tilt, network, |place| pool.groups[place][donor as usize]);
        }
        let centre = weights.dot(&tilts) / weights.sum();
        self.centres.row_mut(leaf).assign(&centre);
        if own.len() <= CANDIDATES {
            let values = features.values.select(Axis(0), &own.iter().map(|&donor| donor as usize).collect_vec());
            let mut chances = (tilts - &centre).dot(&values.t());
            for mut row in chances.rows_mut() {
                let highest = row.fold(f32::MIN, |highest, &own| highest.max(own));
                row.mapv_inplace(|own| (own - highest).max(-2.0 * MOST_TILT).exp());
            }
            let balance =
                |balanced: ndarray::Array1<f32>, _| &weights / (&weights / chances.dot(&balanced)).dot(&chances);
            let balanced = (0..4).fold(weights.clone(), balance);
            let scale = weights.sum() / balanced.sum();
            own.iter().zip(balanced).for_each(|(&donor, weight)| self.weights[donor as usize] = weight * scale);
        }
    }

    pub fn choose(&mut self, network: &Network, donors: &Donors, row: &Row, rng: &mut impl Rng) -> usize {
        let group = |place: usize| row.groups[donors.pool.links[place]];
        let leaf = self.tree.leaf(group, rng);
        self.find_candidates(donors, leaf, row, rng);
        self.tilt.fill(0.0);
        add_scaled(&mut self.tilt, -1.0, self.centres.row(leaf).as_slice().expect("standard layout"));
        self.of_links.add_to(&mut self.tilt, network, group);
        self.across.add_to(&mut self.tilt, network, |place| row.groups[self.across.0[place].0]);

        let tilts: smallvec::SmallVec<[f32; 64]> =
            self.candidates.iter().map(|&(donor, _)| dot(&self.tilt, donors.features.of(donor))).collect();
        let (highest, mut sum) = (tilts.iter().copied().fold(f32::MIN, f32::max), 0.0);
        for ((_, weight), tilt) in self.candidates.iter_mut().zip(tilts) {
            sum += *weight * (tilt - highest).max(-2.0 * MOST_TILT).exp();
            *weight = sum;
        }
        let point = rng.random::<f32>() * sum;
        self.candidates[self.candidates[1..].len().min(self.candidates.partition_point(|own| own.1 <= point))].0
            as usize
    }

    /// Those of the leaf that the links allow. If there are none, it looks ever further.
    fn find_candidates(&mut self, donors: &Donors, leaf: usize, row: &Row, rng: &mut impl Rng) {
        let group = |place: usize| row.groups[donors.pool.links[place]];
        let broken = |&(donor, _): &(u32, f32)| donors.rules.broken(&donors.pool, row, donor);
        let is_allowed = |candidate: &(u32, f32)| broken(candidate).next().is_none();
        let mut node = leaf;
        loop {
            self.offer(self.tree.nodes[node].donors.clone(), rng);
            self.candidates.retain(is_allowed);
            if !self.candidates.is_empty() {
                return;
            } else if node == 0 {
                break;
            }
            node = self.tree.nodes[node].parent;
        }
        let alike = donors.by_group.iter().zip(&donors.pool.groups).enumerate().map(|(place, (sorted, groups))| {
            let before = |own: usize| sorted.partition_point(|&donor| usize::from(groups[donor as usize]) < own);
            &sorted[before(group(place).into())..before(usize::from(group(place)) + 1)]
        });
        let (looked_up, start) = (donors.rules.looked_up(row), rng.random::<u32>() as usize);
        let search = |all: &'_ [u32]| {
            let (before, after) = all.split_at(start % all.len().max(1));
            after.iter().chain(before).take(SEARCHED).map(|&own| (own, self.weights[own as usize])).collect_vec()
        };
        for alike in alike.sorted_by_key(|own| own.len()).chain([looked_up]) {
            self.candidates.extend(search(alike).into_iter().filter(is_allowed).take(CANDIDATES));
            if !self.candidates.is_empty() {
                return;
            }
        }
        // No donor suits all of the recipient's links.
        self.candidates = search(looked_up);
        if self.candidates.is_empty() || looked_up.len() == donors.pool.size() {
            self.offer(self.tree.nodes[leaf].donors.clone(), rng);
        }
        self.candidates = self.candidates.iter().copied().min_set_by_key(|own| broken(own).count());
    }

    /// Makes some of the tree's donors the candidates: all with their weights, or a draw by them.
    fn offer(&mut self, range: Range<usize>, rng: &mut impl Rng) {
        self.candidates.clear();
        if range.len() <= CANDIDATES {
            self.candidates.extend(self.tree.donors[range].iter().map(|&donor| (donor, self.weights[donor as usize])));
            return;
        }
        let (low, sums) = (self.sums[range.start], &self.sums[range.start + 1..=range.end]);
        let (step, start) = ((sums[sums.len() - 1] - low) / CANDIDATES as f64, rng.random::<f64>());
        let place = |at: usize| sums[..sums.len() - 1].partition_point(|&sum| sum <= low + (at as f64 + start) * step);
        self.candidates.extend((0..CANDIDATES).map(|at| (self.tree.donors[range.start + place(at)], 1.0)));
    }
}

/// The inverse of the covariance, within the leaves, of what the links have `left` of the features.
fn precision(tree: &Tree, mut left: Array2<f32>, weights: &[f32]) -> Array2<f32> {
    let width = left.ncols();
    let cells = left.as_slice_mut().expect("standard layout");
    for leaf in tree.leaves() {
        let (own, mut sum) =
            (tree.donors[tree.nodes[leaf].donors.clone()].iter().map(|&own| own as usize), vec![0.0; width]);
        own.clone().for_each(|donor| add_scaled(&mut sum, weights[donor], &cells[donor * width..][..width]));
        let weight: f32 = own.clone().map(|donor| weights[donor]).sum();
        for donor in own {
            let row = cells[donor * width..][..width].iter_mut().zip(&sum);
            row.for_each(|(value, sum)| *value = (*value - sum / weight) * weights[donor].sqrt());
        }
    }
    let covariances = left.t().dot(&left) / weights.iter().sum::<f32>();
    let ridge = RIDGE * f64::from(covariances.diag().mean().unwrap_or(0.0)) + 1e-6;
    let covariances = DMatrix::from_fn(width, width, |row, column| f64::from(covariances[(row, column)]));
    let root = matrix::root(covariances, |variance| 1.0 / (variance.max(0.0) + ridge));
    let inverse = &root * root.transpose();
    Array2::from_shape_fn((width, width), |(row, column)| inverse[(row, column)] as f32)
}
