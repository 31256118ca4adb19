//! The donors of one relation, and the numbers that stand for what they have to give.

use super::Row;
use crate::data::rake::{Target, rake};
use crate::data::weight::Weight;
use crate::error::Result;
use crate::infer::adjust::across;
use crate::infer::engine::Engine;
use crate::network::Network;
use itertools::Itertools;
use ndarray::{Array2, Axis};

/// The most features of all variables, and the least and the most states of one that get a feature.
const MOST_FEATURES: usize = 64;
const STATES: (usize, usize) = (2, 16);
/// A value counts as at most so many standard deviations from the mean.
const OUTLYING: f64 = 5.0;
/// A state of a number gets a feature of its own if it has this share of the donors, as zero often does.
const HEAVY: f64 = 0.2;

pub struct Pool {
    /// The variables that donors and recipients share, and those that the donors give.
    pub links: Vec<usize>,
    pub variables: Vec<usize>,
    /// For each link and then each variable, the group of every donor on its finest axis.
    pub groups: Vec<Vec<u16>>,
    /// Likewise, the value of every donor if it is a number or a date, and else NaN.
    pub points: Vec<Vec<f64>>,
    pub weights: Vec<Weight>,
}

impl Pool {
    pub fn new(links: Vec<usize>, variables: Vec<usize>) -> Self {
        let count = links.len() + variables.len();
        let (groups, points) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        Self { links, variables, groups, points, weights: Vec::new() }
    }

    /// What one donor takes, here and in a matcher.
    pub fn bytes_of_each(&self) -> usize {
        64 + 16 * self.links.len() + 10 * self.variables.len() + 4 * MOST_FEATURES.max(STATES.0 * self.variables.len())
    }

    /// `points` has one for each link and variable.
    pub fn push(&mut self, row: &Row, points: impl Iterator<Item = Option<f64>>, weight: Weight) {
        let all = self.links.iter().chain(&self.variables);
        self.groups.iter_mut().zip(all).for_each(|(groups, &variable)| groups.push(row.groups[variable]));
        self.points.iter_mut().zip(points).for_each(|(all, own)| all.push(own.unwrap_or(f64::NAN)));
        self.weights.push(weight);
    }

    pub fn size(&self) -> usize {
        self.weights.len()
    }

    /// The state of every donor in the link or variable at this place.
    pub fn states(&self, network: &Network, place: usize) -> Vec<u16> {
        let variable = *self.links.iter().chain(&self.variables).nth(place).expect("it has that place");
        self.groups[place].iter().map(|&group| Row::state_of(network, variable, group)).collect()
    }

    /// Weights the donors to the model's population, as their relation was when it was learned.
    pub fn reweight(&mut self, engine: &mut Engine) -> Result<()> {
        let (network, mut targets) = (engine.network.clone(), Vec::new());
        for (place, &variable) in self.links.iter().chain(&self.variables).enumerate() {
            let groups = self.states(&network, place).into_iter().map(u32::from).collect();
            let totals = across::shares(engine, variable)?.into_iter().map(|share| share.max(1e-12)).collect();
            targets.push(Target { groups, totals });
        }
        let mut masses = self.weights.iter().map(|weight| weight.mass()).collect_vec();
        rake(&mut masses, &targets, 1e-5, 30);
        self.weights.iter_mut().zip(masses).for_each(|(own, mass)| own.weight = mass / own.copies);
        Ok(())
    }

    /// A row for each donor. The features of each variable have a mean of zero, and a variance of one together.
    pub fn features(&self, network: &Network) -> Features {
        let most = (MOST_FEATURES / self.variables.len()).clamp(STATES.0, STATES.1);
        let (mut columns, mut owners) = (Vec::new(), Vec::new());
        for (place, points) in self.points[self.links.len()..].iter().enumerate() {
            let states = self.states(network, self.links.len() + place);
            let commonest = states.iter().copied().counts().into_iter().sorted_by_key(|&(state, rows)| (!rows, state));
            let (mut own, is_number) = (Vec::new(), points.iter().any(|point| point.is_finite()));
            if is_number {
                own.extend([standardised(ranks(points)), standardised(points.clone())]);
            }
            let known = network.variables()[self.variables[place]].states.len();
            let stands_out = |&(state, rows): &(u16, usize)| {
                !is_number || usize::from(state) >= known || rows as f64 >= HEAVY * self.size() as f64
            };
            for (state, rows) in commonest.filter(stands_out).take(most - own.len()) {
                let share = rows as f64 / self.size() as f64;
                own.push(states.iter().map(|&other| f64::from(other == state) - share).collect());
            }
            let variance = own.iter().flatten().map(|value| value * value).sum::<f64>() / self.size() as f64;
            let scale = crate::data::matrix::scale(variance);
            owners.extend(own.iter().map(|_| place));
            columns.extend(own.into_iter().flatten().map(|value| (value * scale) as f32));
        }
        let columns = Array2::from_shape_vec((owners.len(), self.size()), columns).expect("whole columns");
        Features { values: columns.reversed_axes().as_standard_layout().into_owned(), owners }
    }
}

pub struct Features {
    pub values: Array2<f32>,
    /// For each column, the place of its variable among those that are given.
    pub owners: Vec<usize>,
}

impl Features {
    pub fn width(&self) -> usize {
        self.values.len_of(Axis(1))
    }

    #[inline]
    pub fn of(&self, donor: u32) -> &[f32] {
        &self.values.as_slice().expect("standard layout")[donor as usize * self.width()..][..self.width()]
    }
}

/// Equal values share their mean rank. NaN stays.
fn ranks(points: &[f64]) -> Vec<f64> {
    let sorted = points.iter().copied().filter(|point| point.is_finite()).sorted_by(f64::total_cmp).collect_vec();
    let rank = |point: f64| sorted.partition_point(|&own| own < point) + sorted.partition_point(|&own| own <= point);
    points.iter().map(|&point| if point.is_finite() { rank(point) as f64 } else { f64::NAN }).collect()
}

/// NaN becomes the mean.
fn standardised(mut values: Vec<f64>) -> Vec<f64> {
    let known = || values.iter().filter(|value| value.is_finite());
    let count = known().count() as f64;
    let mean = known().map(|value| value / count).sum::<f64>();
    let spread = known().map(|value| (value - mean).powi(2) / count).sum::<f64>().sqrt();
    let score = |value: f64| Some((value - mean) / spread).filter(|own| own.is_finite()).unwrap_or(0.0);
    values.iter_mut().for_each(|value| *value = score(*value).clamp(-OUTLYING, OUTLYING));
    values
}
