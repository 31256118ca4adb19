//! The steps of fitting the model to one table.

use super::effect::{Effect, Sums, occam};
use crate::data::table::Table;
use crate::interrupt;
use crate::learn::counts::{Combination, Family};
use crate::learn::gamma::Product;
use crate::network::conditional::{Conditional, Parameters, Prior, normalize};
use itertools::izip;

const FIRST_ALPHA: f64 = 10.0;
const ALPHAS: (f64, f64) = (0.05, 1e6);
/// An α this small causes no bias worth loosening.
const LIGHT_ALPHA: f64 = 30.0;
/// The factor by which α climbs.
const STEP: f64 = 3.0;

pub struct Fit {
    /// The log marginal likelihood.
    pub evidence: f64,
    /// α
    pub smoothing: f64,
    pub prior: Prior,
}

impl Fit {
    /// The table that smooths a family's `counts` toward the prior.
    pub fn into_conditional(self, counts: Table) -> Conditional {
        let (scope, counts) = counts.into();
        let parents = scope.variables().split_last().expect("a family has a child").1.to_vec();
        let parameters = Parameters::Learned { counts, smoothing: self.smoothing, prior: self.prior, tilt: Vec::new() };
        Conditional { parents, strengths: Vec::new(), parameters }
    }
}

pub struct Hierarchy<'a> {
    family: &'a Family,
    rows: Vec<Combination<'a>>,
    alpha: f64,
    /// The log probability of the counts, as of the last change of α.
    likelihood: f64,
    base: Vec<f64>,
    effects: Vec<Effect>,
    /// The prior of each row, once there are effects.
    priors: Vec<f64>,
}

impl<'a> Hierarchy<'a> {
    /// Starts with the child's own distribution as the prior of every row.
    pub fn new(family: &'a Family) -> Self {
        let (base, effects, priors) = Default::default();
        let rows = family.rows().collect();
        let mut model = Self { family, rows, alpha: f64::INFINITY, likelihood: 0.0, base, effects, priors };
        model.fit_base();
        let is_root = family.parent_sizes().is_empty();
        model.alpha = if is_root { ALPHAS.1 } else { FIRST_ALPHA };
        if is_root {
            model.likelihood =
                family.cells().iter().map(|&(state, count)| count * model.base[state as usize].ln()).sum();
        }
        model
    }

    /// How much each count of a row says about the prior. With these weights the fitted table
    /// keeps the margins of the counts.
    fn weight(&self, row: &Combination) -> f64 {
        1.0 / (1.0 + (row.total - 1.0).max(0.0) / (self.alpha + 1.0))
    }

    fn prior(&self, row: usize) -> &[f64] {
        if self.priors.is_empty() { &self.base } else { &self.priors[row * self.family.size..][..self.family.size] }
    }

    pub fn fit_base(&mut self) {
        let mut base = vec![1.0 / self.family.size as f64; self.family.size];
        for row in &self.rows {
            let weight = self.weight(row);
            row.counts().for_each(|(state, count)| base[state] += weight * count);
        }
        normalize(&mut base);
        self.base = base;
    }

    pub fn add_effects(&mut self) {
        let size = self.family.size;
        let parents = self.family.parents();
        for (&states, stride) in parents.sizes().iter().zip(parents.strides()) {
            let starts = self.rows.iter().map(|row| (row.index as u32 / stride as u32 % states as u32) as usize * size);
            self.effects.push(Effect::new(starts.collect(), states, size));
        }
        self.priors = self.base.repeat(self.rows.len());
        // Rows will lie nearer to their priors than before.
        self.scale_alpha(STEP * STEP);
    }

    /// Multiplies α and every κ, as far as they are not light already. κ stays fixed from then on.
    pub fn loosen(&mut self, by: f64) {
        self.scale_alpha((LIGHT_ALPHA / self.alpha).clamp(by, 1.0));
        self.effects.iter_mut().for_each(|effect| effect.loosen(by));
    }

    fn scale_alpha(&mut self, by: f64) {
        self.alpha = (self.alpha * by).clamp(ALPHAS.0, ALPHAS.1);
    }

    pub fn fit_effects(&mut self, sweeps: usize) {
        let size = self.family.size;
        let weights: Vec<f64> = self.rows.iter().map(|row| self.weight(row)).collect();
        let observed = |effect: &Effect| {
            let mut observed = vec![0.0; effect.factors.len()];
            for (row, weight, start) in izip!(&self.rows, &weights, &effect.starts) {
                row.counts().for_each(|(state, count)| observed[start + state] += weight * count);
            }
            observed
        };
        let observed: Vec<Vec<f64>> = self.effects.iter().map(observed).collect();
        for _ in 0..sweeps {
            for (effect, observed) in self.effects.iter_mut().zip(&observed) {
                interrupt::check();
                let (mut expected, mut information) = (vec![0.0; observed.len()], vec![0.0; observed.len()]);
                for (row, weight, &start, prior) in
                    izip!(&self.rows, &weights, &effect.starts, self.priors.chunks_exact(size))
                {
                    let mass = weight * row.total;
                    for (expected, information, prior) in
                        izip!(&mut expected[start..][..size], &mut information[start..][..size], prior)
                    {
                        *expected += mass * prior;
                        *information += mass * prior * (1.0 - prior);
                    }
                }
                let changes = effect.update(Sums { observed: observed.clone(), expected, information });
                for (prior, &start) in self.priors.chunks_exact_mut(size).zip(&effect.starts) {
                    let changes = &changes[start..][..size];
                    let scale = 1.0 / prior.iter().zip(changes).map(|(prior, change)| prior * change).sum::<f64>();
                    prior.iter_mut().zip(changes).for_each(|(prior, change)| *prior *= change * scale);
                }
            }
        }
    }

    fn likelihood(&self, alpha: f64) -> f64 {
        let (mut above, mut below) = (Product::default(), Product::default());
        for (index, row) in self.rows.iter().enumerate() {
            let prior = self.prior(index);
            row.counts().for_each(|(state, count)| above.rise((alpha * prior[state]).max(1e-100), count));
            below.rise(alpha, row.total);
        }
        above.ln() - below.ln()
    }

    /// Climbs by a fixed factor, and then to the top of a parabola.
    pub fn fit_alpha(&mut self) {
        interrupt::check();
        let mut alpha = self.alpha.clamp(ALPHAS.0 * STEP, ALPHAS.1 / STEP);
        let [mut low, mut middle, mut high] = [alpha / STEP, alpha, alpha * STEP].map(|alpha| self.likelihood(alpha));
        while high > middle + 0.05 && alpha * STEP * STEP <= ALPHAS.1 {
            alpha *= STEP;
            (low, middle, high) = (middle, high, self.likelihood(alpha * STEP));
        }
        while low > middle && low > high && alpha / STEP / STEP >= ALPHAS.0 {
            alpha /= STEP;
            (low, middle, high) = (self.likelihood(alpha / STEP), low, middle);
        }
        let (slope, curvature) = ((high - low) / 2.0, high + low - 2.0 * middle);
        let shift = if curvature < -1e-6 { (-slope / curvature).clamp(-1.0, 1.0) } else { (slope + 1e-6).signum() };
        self.alpha = alpha * STEP.powf(shift);
        self.likelihood = middle + slope * shift + curvature * shift * shift / 2.0;
    }

    pub fn result(&self) -> Fit {
        let is_root = self.family.parent_sizes().is_empty();
        let mass: f64 =
            self.rows.iter().map(|row| if is_root { row.total } else { self.weight(row) * row.total }).sum();
        let information = self.base.iter().map(|share| mass * share * (1.0 - share));
        let cost = occam(information, 1.0 - 1.0 / self.family.size as f64, 1.0)
            + self.effects.iter().map(Effect::cost).sum::<f64>();
        let effects = self.effects.iter().map(|effect| effect.factors.clone()).collect();
        Fit {
            evidence: self.likelihood - cost,
            smoothing: self.alpha,
            prior: Prior { base: self.base.clone(), effects },
        }
    }
}
