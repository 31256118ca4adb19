//! A variable's conditional probability table, in the compact form that is stored.

use super::{MAX_MODEL_CELLS, combinations};
use crate::data::table::LARGEST;
use crate::error::{Result, verify};
use crate::frozen::v1;
pub use crate::frozen::v1::table::normalize;
use crate::interrupt;
use itertools::Itertools;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// How far from 1 the sum of a given row may be.
const ROW_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conditional {
    pub parents: Vec<usize>,
    /// For each parent, its conditional mutual information with the child given the other
    /// parents, in bits. Empty if the model was imported.
    pub strengths: Vec<f64>,
    pub parameters: Parameters,
}

/// Cells are numbered with the child varying fastest, then the last parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Parameters {
    /// Every probability. Each row sums to 1.
    Given(Vec<f64>),
    /// A row is `(counts + smoothing · prior) / (Σ counts + smoothing)`, or the prior if it is empty.
    Learned {
        /// The cells that are not zero, in order, with their effective numbers of rows.
        counts: Vec<(u32, f64)>,
        smoothing: f64,
        prior: Prior,
        /// Nothing, or a factor for each state of the child, by which every row is multiplied
        /// and scaled to 1 again.
        tilt: Vec<f64>,
    },
}

/// P(child | parents) ∝ base(child) · Π effect(parent, child).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prior {
    pub base: Vec<f64>,
    /// Nothing, or for each parent a table over that parent and the child.
    pub effects: Vec<Vec<f64>>,
}

impl Conditional {
    /// The counts of a learned table, by cell.
    pub fn counts(&self) -> Option<&[(u32, f64)]> {
        match &self.parameters {
            Parameters::Learned { counts, .. } => Some(counts),
            Parameters::Given(_) => None,
        }
    }

    /// False if every probability is certain to be positive.
    pub fn may_have_zeros(&self) -> bool {
        match &self.parameters {
            Parameters::Given(cells) => cells.contains(&0.0),
            Parameters::Learned { smoothing, prior, .. } => *smoothing == 0.0 || prior.base.contains(&0.0),
        }
    }

    /// Every probability, for a child of `size` states among variables of `sizes`.
    pub fn expand(&self, size: usize, sizes: &[usize]) -> Array2<f64> {
        interrupt::check();
        let rows = self.parents.iter().map(|&parent| sizes[parent]).product();
        match &self.parameters {
            Parameters::Given(cells) => Array2::from_shape_vec((rows, size), cells.clone()).expect("validated"),
            Parameters::Learned { counts, smoothing, prior, tilt } => {
                v1::table::expand(v1::table::prior(rows, &prior.base, &prior.effects), counts, *smoothing, tilt)
            }
        }
    }

    /// Returns the number of cells.
    pub fn validate(&self, size: usize, sizes: &[usize]) -> Result<f64> {
        verify(self.parents.iter().all(|&parent| parent < sizes.len()) && self.parents.iter().all_unique(), "parents")?;
        let in_range = |numbers: &[f64]| numbers.iter().all(|number| (0.0..=LARGEST).contains(number));
        let has_strengths = self.strengths.is_empty() || self.strengths.len() == self.parents.len();
        verify(has_strengths && in_range(&self.strengths), "edge strengths")?;
        let cells = combinations(sizes, self.parents.iter().copied()) * size as f64;
        verify(cells <= MAX_MODEL_CELLS as f64, "table size")?;
        let is_sound = match &self.parameters {
            Parameters::Given(given) => {
                let sums_to_one = |row: &[f64]| (row.iter().sum::<f64>() - 1.0).abs() <= ROW_TOLERANCE;
                given.len() as f64 == cells && in_range(given) && given.chunks(size).all(sums_to_one)
            }
            Parameters::Learned { counts, smoothing, prior, tilt } => {
                let shapes = self.parents.iter().map(|&parent| sizes[parent] * size);
                counts.is_sorted_by(|a, b| a.0 < b.0)
                    && counts.iter().all(|&(cell, count)| f64::from(cell) < cells && count > 0.0 && count <= LARGEST)
                    && in_range(&[*smoothing])
                    && (tilt.is_empty() || tilt.len() == size)
                    && tilt.iter().all(|factor| (1.0 / LARGEST..=LARGEST).contains(factor))
                    && prior.base.len() == size
                    && in_range(&prior.base)
                    && (prior.effects.is_empty() || prior.effects.iter().map(Vec::len).eq(shapes))
                    && prior.effects.iter().all(|effect| in_range(effect))
            }
        };
        verify(is_sound, "probability table").map(|()| cells)
    }
}
