//! A quick guess of what one more parent would gain, to choose which deserve a fit.

use crate::learn::counts::Family;
use itertools::izip;

/// Added to a variance, so that a cell which expects next to nothing cannot decide a test.
const FLOOR: f64 = 0.5;

/// In nats: the better of two tests of the residuals, for a main effect and for any effect.
/// `family` has the new parent last, and `probabilities` is the table without it.
pub fn promise(family: &Family, probabilities: &[f64]) -> f64 {
    let (size, states) = (family.size, *family.parent_sizes().last().expect("the new parent"));
    let (mut residuals, mut variances) = (vec![0.0; states * size], vec![0.0; states * size]);
    let (mut any, mut counts) = (ChiSquare::default(), vec![0.0; size]);
    let rows = family.listed_rows();
    let mut rest = &rows[..];
    while let Some(first) = rest.first() {
        let old_row = first.index / states;
        let slab;
        (slab, rest) = rest.split_at(rest.iter().take_while(|row| row.index < (old_row + 1) * states).count());
        let (total, probabilities) =
            (slab.iter().map(|row| row.total).sum::<f64>(), &probabilities[old_row * size..][..size]);
        for row in slab {
            let varying = row.total * (total - row.total + 0.5) / (total + 0.5);
            let start = (row.index - old_row * states) * size;
            let (residuals, variances) = (&mut residuals[start..][..size], &mut variances[start..][..size]);
            for (residual, variance, probability) in izip!(&mut *residuals, variances, probabilities) {
                *residual -= row.total * probability;
                *variance += varying * probability * (1.0 - probability);
            }
            row.counts().for_each(|(state, count)| residuals[state] += count);
            // A thin row says nothing by itself.
            if varying >= size as f64 {
                counts.fill(0.0);
                row.counts().for_each(|(state, count)| counts[state] = count);
                counts
                    .iter()
                    .zip(probabilities)
                    .for_each(|(count, p)| any.add(count - row.total * p, varying * p * (1.0 - p)));
            }
        }
    }
    let mut main = ChiSquare::default();
    residuals.into_iter().zip(variances).for_each(|(residual, variance)| main.add(residual, variance));
    let freedom = (1.0 - 1.0 / size as f64) * (1.0 - 1.0 / states as f64);
    freedom * main.gain().max(any.gain())
}

#[derive(Default)]
struct ChiSquare {
    statistic: f64,
    expected: f64,
}

impl ChiSquare {
    #[inline]
    fn add(&mut self, residual: f64, variance: f64) {
        let precision = 1.0 / (variance + FLOOR);
        self.statistic += residual * residual * precision;
        self.expected += variance * precision;
    }

    /// The log Bayes factor for normal effects of the variance that fits the statistic best.
    fn gain(&self) -> f64 {
        let ratio = ((self.statistic + 1e-9) / (self.expected + 1e-9)).max(1.0);
        self.expected * (ratio - 1.0 - ratio.ln()) / 2.0
    }
}
