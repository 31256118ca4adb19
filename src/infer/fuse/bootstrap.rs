//! Weights that the donors might have had in other samples, one set for each implicate.
//!
//! This is Rubin's Bayesian bootstrap, balanced: over all m implicates, each donor has exactly its own
//! weight. So the bootstrap adds no noise to their mean. Their variance is m / (m + 1) of that between
//! samples, which is what Rubin's factor 1 + 1 / m makes up for.

use crate::data::weight::Weight;
use rand::{Rng, RngExt};
use rand_distr::Beta;

pub struct Bootstrap {
    /// For each donor, what is left of its mass in all implicates.
    left: Vec<f64>,
    implicates: usize,
}

impl Bootstrap {
    pub fn new(weights: &[Weight], implicates: usize) -> Self {
        Self { left: weights.iter().map(|own| own.mass() * implicates as f64).collect(), implicates }
    }

    /// The masses of the next implicate. A donor that stands for several rows varies less.
    pub fn next(&mut self, weights: &[Weight], rng: &mut impl Rng) -> Vec<f64> {
        self.implicates = self.implicates.saturating_sub(1);
        let take = |(left, own): (&mut f64, &Weight)| {
            let taken =
                *left * Beta::new(own.copies, own.copies * self.implicates as f64).map_or(1.0, |part| rng.sample(part));
            *left -= taken;
            taken
        };
        self.left.iter_mut().zip(weights).map(take).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{SeedableRng, rngs::SmallRng};

    #[test]
    fn each_donor_keeps_its_weight_and_varies_as_a_dirichlet_does() {
        let (weights, rng) = (vec![Weight { weight: 3.0, copies: 2.0 }; 20_000], &mut SmallRng::seed_from_u64(1));
        let mut bootstrap = Bootstrap::new(&weights, 4);
        let all: Vec<_> = (0..4).map(|_| bootstrap.next(&weights, rng)).collect();
        assert!((0..weights.len()).all(|donor| (all.iter().map(|own| own[donor]).sum::<f64>() - 24.0).abs() < 1e-9));
        for masses in all {
            // 24 times a Beta(2, 6), whose variance is 1/48.
            let variance = masses.iter().map(|mass| (mass - 6.0).powi(2)).sum::<f64>() / masses.len() as f64;
            assert!((variance - 12.0).abs() < 0.5, "{variance}");
        }
    }
}
