//! Lets a small sample that observed a pair correct what the links say of it.
//!
//! Each cell's true share is taken to be the links' share times a factor around one, which follows
//! a gamma distribution. Its *strength* says how near to one: a cell moves half of the way to its
//! count when it expects that many rows. The strength is not known, so all are weighed by how well
//! they explain the counts, and by how well they explain those of the model's other pairs.

use crate::network::across::STRENGTHS;
use crate::network::conditional::normalize;
use itertools::izip;
use statrs::function::gamma::ln_gamma;

/// So many pairs' worth of belief is spread over all strengths alike.
const OPEN_MIND: f64 = 3.0;
const ROUNDS: usize = 30;

pub type Weights = [f64; STRENGTHS];

/// One cell of a pair.
pub struct Cell {
    /// Its rows, and those that the links expect given the sample's own totals.
    observed: f64,
    expected: f64,
    /// The part of a count's usual variance that those totals leave.
    freedom: f64,
    /// Larger cells are off by a smaller factor.
    scale: f64,
}

impl Cell {
    fn strengths(&self) -> impl Iterator<Item = f64> {
        // From a tenth of a row up, in steps of √10.
        std::iter::successors(Some(0.1 * self.scale), |strength| Some(strength * 10f64.sqrt())).take(STRENGTHS)
    }

    /// What the cell is to be multiplied by.
    pub fn factor(&self, weights: &Weights) -> f64 {
        let of_strength = |own: f64| (self.observed + own * self.freedom) / (self.expected + own * self.freedom);
        self.strengths().zip(weights).map(|(strength, weight)| weight * of_strength(strength)).sum()
    }
}

/// `expected` has the same sums as `observed`, along and across its rows of this `width`.
pub fn cells(observed: &[f64], expected: &[f64], shares: &[f64], width: usize) -> Vec<Cell> {
    let (total, mut sums) = (observed.iter().sum::<f64>(), [vec![0.0; observed.len() / width], vec![0.0; width]]);
    for (cell, count) in observed.iter().enumerate() {
        sums[0][cell / width] += count / total;
        sums[1][cell % width] += count / total;
    }
    let cell = |(cell, &observed, &expected, share): (usize, &f64, &f64, &f64)| Cell {
        observed,
        expected,
        freedom: ((1.0 - sums[0][cell / width]) * (1.0 - sums[1][cell % width])).max(0.02),
        scale: (share * shares.len() as f64).max(1e-9).sqrt(),
    };
    izip!(0.., observed, expected, shares).map(cell).collect()
}

/// How likely the counts are under each strength, in proportion.
pub fn likelihoods(cells: &[Cell]) -> Weights {
    let mut sums = [0.0; STRENGTHS];
    for cell in cells.iter().filter(|cell| cell.expected > 0.0) {
        crate::interrupt::check();
        let (observed, expected) = (cell.observed / cell.freedom, cell.expected / cell.freedom);
        for (sum, strength) in sums.iter_mut().zip(cell.strengths()) {
            let of_rows = || ln_gamma(observed + strength) - ln_gamma(strength) - observed * (strength + expected).ln();
            let of_rows = if observed > 0.0 { of_rows() } else { 0.0 };
            *sum += cell.freedom * (of_rows - strength * (expected / strength).ln_1p());
        }
    }
    let best = sums.into_iter().fold(f64::MIN, f64::max);
    sums.map(|sum| (sum - best).exp())
}

/// The weight of each strength for one pair.
pub fn weights(likelihoods: &Weights, usual: &Weights) -> Weights {
    let mut weights = std::array::from_fn(|at| likelihoods[at] * usual[at]);
    normalize(&mut weights);
    weights
}

/// How common each strength is among pairs with these `likelihoods`.
pub fn usual(likelihoods: &[Weights]) -> Weights {
    (0..ROUNDS).fold([1.0; STRENGTHS], |usual, _| {
        let mut sums = [OPEN_MIND / STRENGTHS as f64; STRENGTHS];
        for own in likelihoods {
            sums.iter_mut().zip(weights(own, &usual)).for_each(|(sum, weight)| *sum += weight);
        }
        sums
    })
}
