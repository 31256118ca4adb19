//! What learning found out about answers across relations.

use crate::error::{Result, verify};
use serde::{Deserialize, Serialize};

/// How many strengths a small sample's prior may have; see `infer::adjust::across::third`.
pub const STRENGTHS: usize = 11;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Across {
    /// How common each strength is among the pairs that only a small relation holds.
    pub strengths: [f64; STRENGTHS],
}

impl Default for Across {
    fn default() -> Self {
        Self { strengths: [1.0; STRENGTHS] }
    }
}

/// The usual size of a correlation that the links leave, where none could be measured.
const USUAL_CORRELATION: f64 = 0.1;

impl Across {
    /// What such a correlation is multiplied by to give a covariance, for a group with this `variance`
    /// of which the links leave a part. Small groups have smaller correlations.
    pub fn unit(variance: f64, left: f64) -> f64 {
        left.max(0.0).sqrt() * (4.0 * variance.max(0.0)).powf(0.15)
    }

    /// The size that the correlation of two groups, given the links, stays within at this `level`.
    pub fn correlation(&self, level: f64) -> f64 {
        -USUAL_CORRELATION * (1.0 - level * level).ln()
    }

    pub fn validate(&self) -> Result<()> {
        verify(self.strengths.iter().all(|weight| (1e-9..1e9).contains(weight)), "strengths")
    }
}
