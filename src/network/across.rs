//! What learning found out about answers across relations.

use crate::error::{Result, verify};
use serde::{Deserialize, Serialize};

/// How many strengths a small sample's prior may have; see `infer::adjust::across::third`.
pub const STRENGTHS: usize = 11;
pub const MOST_TRAITS: usize = 20;
/// It takes so many links that go together to show a hidden trait.
pub const FEWEST_SIGNS: usize = 3;
/// The rehearsals' correlations include noise and gain nothing from the traits, so a lower quantile of
/// them holds the truth often enough: the level to this power.
const LEVEL_POWER: f64 = 2.4;
/// The mean size of a correlation that the links leave, where none could be measured.
const USUAL_CORRELATION: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Across {
    /// How common each strength is among the pairs that only a small relation holds.
    pub strengths: [f64; STRENGTHS],
    /// Evenly spaced quantiles, from the least to the greatest, of the correlations that the links
    /// left in the rehearsals. Empty if there were none.
    pub correlations: Vec<f64>,
    pub rehearsals: Vec<Rehearsal>,
    /// The number of hidden traits, the multiple of their effect that answers take, and the links that are signs of them.
    pub traits: usize,
    pub extrapolation: f64,
    pub signs: Vec<usize>,
}

/// How well pairs of a relation's own variables were answered through its links, as if they lay in
/// different relations. An error is the mean total variation from their counted tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    pub relation: usize,
    pub links: Vec<usize>,
    pub pairs: usize,
    pub error: f64,
    /// With independence given the links, and what sampling alone would give.
    pub independent_error: f64,
    pub noise: f64,
    /// The share of cells that a 95% interval held, its width taken from the other pairs.
    pub coverage: Option<f64>,
}

impl Default for Across {
    fn default() -> Self {
        let (correlations, rehearsals, signs) = Default::default();
        Self { strengths: [1.0; STRENGTHS], correlations, rehearsals, traits: 0, extrapolation: 0.0, signs }
    }
}

impl Across {
    /// What such a correlation is multiplied by to give a covariance, for a group with this `variance`
    /// of which the links leave a part. Small groups have smaller correlations.
    pub fn unit(variance: f64, left: f64) -> f64 {
        left.max(0.0).sqrt() * (4.0 * variance.max(0.0)).powf(0.15)
    }

    /// The size that the correlation of two groups, given the links, stays within at this `level`.
    pub fn correlation(&self, level: f64) -> f64 {
        let Some(last) = self.correlations.len().checked_sub(1).filter(|&last| last > 0) else {
            return -USUAL_CORRELATION * (1.0 - level * level).ln();
        };
        let place = level.powf(LEVEL_POWER) * last as f64;
        let below = (place as usize).min(last - 1);
        self.correlations[below] + (place - below as f64) * (self.correlations[below + 1] - self.correlations[below])
    }

    pub fn validate(&self, relations: usize, variables: usize) -> Result<()> {
        let is_size = |size: &f64| (0.0..1e9).contains(size);
        let is_rehearsal = |own: &Rehearsal| {
            own.relation < relations
                && own.links.iter().all(|&link| link < variables)
                && [own.error, own.independent_error, own.noise].iter().chain(&own.coverage).all(is_size)
        };
        verify(self.strengths.iter().all(|weight| (1e-9..1e9).contains(weight)), "strengths")?;
        let are_sizes = self.correlations.iter().chain([&self.extrapolation]).all(is_size);
        verify(are_sizes && self.traits <= MOST_TRAITS && self.rehearsals.iter().all(is_rehearsal), "rehearsals")
    }
}
