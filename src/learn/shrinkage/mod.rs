//! A hierarchical model of one table, which gives both the `shrinkage` score and the estimates.
//!
//! Each row of the table is a Dirichlet draw of weight α around a prior. The prior is a
//! multinomial logit: a base distribution times one effect for each parent, and each effect is
//! shrunk toward 1 by a Gamma prior of its own strength κ. So one more parent costs as little as
//! its main effect, while rows with many counts can still follow them. α and every κ are chosen
//! by marginal likelihood, which is exact for the rows and Laplace's approximation for the effects.

mod effect;
mod hierarchy;
mod promise;

use super::counts::Family;
use hierarchy::{Fit, Hierarchy};
pub use promise::promise;

/// A round is two sweeps over the effects, and then a new α.
const ROUGH_ROUNDS: usize = 2;
const FINAL_ROUNDS: usize = 3;
/// The part of the best α and κ that stored tables keep.
const LOOSENING: f64 = 0.1;
/// An only parent's effect has a factor for every cell of the table. Past so many it is not fitted.
pub const LONE_EFFECT_CELLS: usize = 1 << 18;

/// What a parent must add to the evidence, in nats. More variables offer more chance findings.
pub fn parent_cost(variables: usize) -> f64 {
    (variables as f64).ln()
}

/// The better of the fits without and with effects, and the latter's model if it won.
fn fit(family: &Family, rounds: usize) -> (Fit, Option<Hierarchy<'_>>) {
    let mut model = Hierarchy::new(family);
    if family.parent_sizes().is_empty() {
        return (model.result(), None);
    }
    model.fit_base();
    model.fit_alpha();
    let plain = model.result();

    if family.parent_sizes().len() == 1 && family.table().scope().cells() > LONE_EFFECT_CELLS {
        return (plain, None);
    }
    model.add_effects();
    for _ in 0..rounds {
        model.fit_effects(2);
        model.fit_alpha();
    }
    let additive = model.result();
    if additive.evidence > plain.evidence { (additive, Some(model)) } else { (plain, None) }
}

/// A fit that is good enough to compare families.
pub fn rough_fit(family: &Family) -> Fit {
    fit(family, ROUGH_ROUNDS).0
}

/// The fit to store. A given `smoothing` is α, around the child's own distribution.
///
/// Otherwise it shrinks less than marginal likelihood would. That choice is best for single cells, but most
/// questions sum over many. Their noise then averages out, while their bias adds up.
pub fn final_fit(family: &Family, smoothing: Option<f64>) -> Fit {
    if let Some(smoothing) = smoothing {
        return Fit { smoothing, ..Hierarchy::new(family).result() };
    }
    let (fit, model) = fit(family, FINAL_ROUNDS);
    let Some(mut model) = model else { return fit };
    model.loosen(LOOSENING);
    model.fit_effects(2 * FINAL_ROUNDS);
    Fit { evidence: fit.evidence, ..model.result() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::table::{Scope, Table};
    use crate::network::conditional::Prior;

    #[test]
    fn main_effects_predict_a_combination_that_was_never_seen() {
        // Each parent doubles the odds with every step.
        let odds = |row: usize| 2f64.powi((row / 5 + row % 5) as i32 - 5);
        let counts = |row| [1.0, odds(row)].map(|part| if row == 18 { 0.0 } else { 500.0 * part / (1.0 + odds(row)) });
        let family = Family::new(Table::dense(Scope::new(0..3, &[5, 5, 2]), (0..25).flat_map(counts).collect()));
        let Prior { base, effects } = final_fit(&family, None).prior;
        let [no, yes] = [0, 1].map(|state| base[state] * effects[0][6 + state] * effects[1][6 + state]);
        assert!((yes / no / odds(18) - 1.0).abs() < 0.05, "{}", yes / no);
    }
}
