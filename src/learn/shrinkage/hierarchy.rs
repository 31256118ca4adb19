//! The steps of fitting the model to one table.

use super::effect::{Effect, occam, update};
use crate::data::table::Table;
use crate::interrupt;
use crate::learn::counts::{Combination, Family};
use crate::learn::gamma::Draws;
use crate::learn::logit::Logit;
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
    priors: Option<Logit>,
    /// The count in each row and state, and in each row.
    cells: Draws<(u32, u16)>,
    totals: Draws<()>,
}

impl<'a> Hierarchy<'a> {
    /// Starts with the child's own distribution as the prior of every row.
    pub fn new(family: &'a Family) -> Self {
        let (base, effects, priors) = Default::default();
        let rows = family.listed_rows();
        let counts = (0..).zip(&rows).flat_map(|(at, row)| row.counts().map(move |own| ((at, own.0 as u16), own.1)));
        let cells = Draws::new(family.cells().len(), counts);
        let totals = Draws::new(rows.len(), rows.iter().map(|row| ((), row.total)));
        let (alpha, likelihood) = (f64::INFINITY, 0.0);
        let mut model = Self { family, rows, alpha, likelihood, base, effects, priors, cells, totals };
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
            let groups = self.rows.iter().map(|row| (row.index as u32 / stride as u32 % states as u32) as u16);
            self.effects.push(Effect::new(groups.collect(), states, size));
        }
        self.priors = Some(Logit::new(&self.base, self.rows.len()));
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
            for (row, weight, &group) in izip!(&self.rows, &weights, &effect.groups) {
                let start = usize::from(group) * size;
                row.counts().for_each(|(state, count)| observed[start + state] += weight * count);
            }
            observed
        };
        let observed: Vec<Vec<f64>> = self.effects.iter().map(observed).collect();
        let masses: Vec<f32> = self.rows.iter().zip(&weights).map(|(row, own)| (own * row.total) as f32).collect();
        let priors = self.priors.as_mut().expect("effects were added");
        for _ in 0..sweeps {
            for (effect, observed) in self.effects.iter_mut().zip(&observed) {
                let changes = update(effect, observed, priors.moments(&effect.groups, effect.states, &masses));
                priors.multiply(&effect.groups, &changes);
            }
        }
    }

    fn likelihood(&self, alpha: f64) -> f64 {
        self.cells.ln_risings(alpha) - self.totals.ln_risings(alpha)
    }

    /// Climbs by a fixed factor, and then to the top of a parabola.
    pub fn fit_alpha(&mut self) {
        interrupt::check();
        match &self.priors {
            Some(priors) => self.cells.set_shares(|(row, state)| priors.share(row as usize, state.into())),
            None => self.cells.set_shares(|(_, state)| self.base[usize::from(state)].max(1e-30)),
        }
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
        let information: Vec<f64> = self.base.iter().map(|share| mass * share * (1.0 - share)).collect();
        let cost = occam(&information, 1.0 - 1.0 / self.family.size as f64, 1.0)
            + self.effects.iter().map(Effect::cost).sum::<f64>();
        let effects = self.effects.iter().map(|effect| effect.factors.clone()).collect();
        Fit {
            evidence: self.likelihood - cost,
            smoothing: self.alpha,
            prior: Prior { base: self.base.clone(), effects },
        }
    }
}
