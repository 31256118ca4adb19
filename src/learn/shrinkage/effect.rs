//! The main effect of one parent: a factor for each of its states and each of the child's.

use crate::data::kernels::kernel;
use crate::learn::gamma::{ln, sum_pairs};
use crate::learn::logit::Moments;
use itertools::izip;

const FIRST_KAPPA: f64 = 3.0;
const KAPPAS: (f64, f64) = (0.1, 1e5);

/// A κ this small causes no bias worth loosening.
const LIGHT_KAPPA: f64 = 0.3;
/// Taking the factors as independent overstates their cost, so only this part is charged.
const CHARGED: f64 = 0.75;

pub struct Effect {
    /// This parent's state in each row.
    pub groups: Vec<u16>,
    pub states: usize,
    pub factors: Vec<f64>,
    kappa: f64,
    is_kappa_fixed: bool,
    /// The Fisher information about each factor's logarithm.
    information: Vec<f64>,
    /// The part of the factors that is free, since rows sum to one and the base takes the mean.
    freedom: f64,
}

impl Effect {
    pub fn new(groups: Vec<u16>, states: usize, size: usize) -> Self {
        let freedom = (1.0 - 1.0 / size as f64) * (1.0 - 1.0 / states as f64);
        Self {
            groups,
            states,
            factors: vec![1.0; states * size],
            kappa: FIRST_KAPPA,
            is_kappa_fixed: false,
            information: Vec::new(),
            freedom,
        }
    }

    pub fn loosen(&mut self, by: f64) {
        (self.kappa, self.is_kappa_fixed) = ((self.kappa * by).max(self.kappa.min(LIGHT_KAPPA)), true);
    }

    /// What the effect costs in nats.
    pub fn cost(&self) -> f64 {
        CHARGED * (self.kappa * spread(&self.factors) + occam(&self.information, self.freedom, self.kappa))
    }
}

kernel! {
    /// One step of iterative proportional fitting, and one of MacKay's rule for κ. Returns the
    /// ratio of each new factor to the old.
    pub fn update(effect: &mut Effect, observed: &[f64], moments: Moments) -> Vec<f64> {
        let Moments { mut expected, variances } = moments;
        let mut factors = vec![0.0; observed.len()];
        expected.iter_mut().zip(&effect.factors).for_each(|(expected, factor)| *expected /= factor);
        set_factors(&mut factors, observed, &expected, effect.kappa);
        if !effect.is_kappa_fixed {
            let precision = effect.freedom * effect.kappa + 1e-12;
            let determined = sum_pairs(&variances, &variances, |known, _| known / (known + precision));
            let kappa = (effect.freedom * determined + 1e-9) / (2.0 * spread(&factors) + 1e-12);
            effect.kappa = kappa.clamp(KAPPAS.0, KAPPAS.1);
            set_factors(&mut factors, observed, &expected, effect.kappa);
        }
        effect.information = variances;
        let mut changes = std::mem::replace(&mut effect.factors, factors);
        changes.iter_mut().zip(&effect.factors).for_each(|(before, after)| *before = after / *before);
        changes
    }
}

#[inline(always)]
fn set_factors(factors: &mut [f64], observed: &[f64], expected: &[f64], kappa: f64) {
    for (factor, observed, expected) in izip!(factors, observed, expected) {
        *factor = (observed + kappa) / (expected + kappa);
    }
}

kernel! {
    /// Minus the log density of the factors, for each unit of κ.
    fn spread(factors: &[f64]) -> f64 {
        sum_pairs(factors, factors, #[inline(always)] |factor, _| factor - 1.0 - ln(factor)).max(0.0)
    }
}

kernel! {
    /// The nats that it takes to pin down parameters of this information, from a prior of `precision`.
    pub fn occam(information: &[f64], freedom: f64, precision: f64) -> f64 {
        let scale = 1.0 / (freedom * precision + 1e-12);
        freedom * sum_pairs(information, information, #[inline(always)] |known, _| ln(1.0 + known * scale)) / 2.0
    }
}
