//! Runs a plan: with plain numbers, and again with logarithms if the result is near underflow.

use super::evidence::Evidence;
use super::plan::{Factor, Plan, Source, Step};
use crate::interrupt;
use crate::network::Network;
use smallvec::{SmallVec, smallvec};

/// A result below this may have lost terms to underflow.
const TRUSTED: f64 = 1e-200;

/// How the arena holds probabilities.
pub trait Scale {
    const ZERO: f64;
    const ONE: f64;
    fn of(probability: f64) -> f64;
    fn times(a: f64, b: f64) -> f64;
    fn plus(a: f64, b: f64) -> f64;
    /// `a / b` as a plain number.
    fn ratio(a: f64, b: f64) -> f64;
}

pub struct Linear;
pub struct Logarithmic;

impl Scale for Linear {
    const ZERO: f64 = 0.0;
    const ONE: f64 = 1.0;

    fn of(probability: f64) -> f64 {
        probability
    }

    fn times(a: f64, b: f64) -> f64 {
        a * b
    }

    fn plus(a: f64, b: f64) -> f64 {
        a + b
    }

    fn ratio(a: f64, b: f64) -> f64 {
        a / b
    }
}

impl Scale for Logarithmic {
    const ZERO: f64 = f64::NEG_INFINITY;
    const ONE: f64 = 0.0;

    fn of(probability: f64) -> f64 {
        probability.ln()
    }

    fn times(a: f64, b: f64) -> f64 {
        a + b
    }

    fn plus(a: f64, b: f64) -> f64 {
        if a == Self::ZERO { b } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
    }

    fn ratio(a: f64, b: f64) -> f64 {
        (a - b).exp()
    }
}

/// A position in one factor of a step.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    cells: &'a [f64],
    pub at: usize,
    /// Of the variable that is eliminated.
    pub stride: usize,
    is_scaled: bool,
}

pub type Cursors<'a> = SmallVec<[Cursor<'a>; 8]>;

/// The cursor of one of a step's factors, at the step's first cell.
#[inline(always)]
pub fn cursor<'a>(
    network: &'a Network,
    step: &Step,
    factor: &'a Factor,
    evidence: &'a Evidence,
    arena: &'a [f64],
) -> Cursor<'a> {
    let (cells, start) = match &factor.source {
        Source::Table(variable) => (network.cells(*variable), 0),
        Source::Weights(variable) => (&evidence.term(*variable).expect("a soft variable has a term").weights[..], 0),
        Source::Arena(start) => (arena, *start),
        Source::Constant(cells) => (&cells[..], 0),
    };
    let observed = factor.observed.iter();
    let at = observed.fold(start, |at, &(variable, stride)| at + stride * usize::from(evidence.states[variable]));
    let stride = step.variable.map_or(0, |variable| factor.stride(variable));
    Cursor { cells, at, stride, is_scaled: matches!(factor.source, Source::Arena(_)) }
}

/// Those of all its factors.
#[inline]
pub fn cursors<'a>(network: &'a Network, step: &'a Step, evidence: &'a Evidence, arena: &'a [f64]) -> Cursors<'a> {
    let mut cursors = Cursors::new();
    step.factors.iter().for_each(|factor| cursors.push(cursor(network, step, factor, evidence, arena)));
    cursors
}

/// The product of the factors, with the eliminated variable in `state`.
#[inline(always)]
pub fn product<S: Scale>(cursors: &[Cursor], state: usize) -> f64 {
    cursors.iter().fold(S::ONE, |product, cursor| {
        let cell = cursor.cells[cursor.at + state * cursor.stride];
        S::times(product, if cursor.is_scaled { cell } else { S::of(cell) })
    })
}

/// Visits each cell of the step's result, by its position in it. The `cursors` are those of its factors
/// from the `first` on.
#[inline(always)]
pub fn walk(step: &Step, first: usize, cursors: &mut [Cursor], mut visit: impl FnMut(usize, &[Cursor])) {
    let mut digits: SmallVec<[usize; 8]> = smallvec![0; step.scope.sizes().len()];
    let (digits, sizes) = (&mut digits[..], step.scope.sizes());
    let mut unchecked = 0;
    for cell in 0..step.cells.len() {
        visit(cell, cursors);
        unchecked += step.states;
        if unchecked > 1 << 16 {
            unchecked = 0;
            interrupt::check();
        }
        for axis in (0..sizes.len()).rev() {
            digits[axis] += 1;
            if digits[axis] < sizes[axis] {
                let jumps = &step.jumps[axis * step.factors.len() + first..][..cursors.len()];
                cursors.iter_mut().zip(jumps).for_each(|(cursor, jump)| cursor.at = cursor.at.wrapping_add(*jump));
                break;
            }
            digits[axis] = 0;
        }
    }
}

#[inline(always)]
fn contract<S: Scale>(step: &Step, cursors: &mut [Cursor], result: &mut [f64]) {
    walk(
        step,
        0,
        cursors,
        #[inline(always)]
        |cell, cursors| {
            let mut whole = S::ZERO;
            for state in 0..step.states {
                let term = product::<S>(cursors, state);
                whole = if step.maximises { whole.max(term) } else { S::plus(whole, term) };
            }
            result[cell] = whole;
        },
    );
}

/// Fills the arena, and returns the sum of the last step's result.
pub fn forward<S: Scale>(network: &Network, plan: &Plan, evidence: &Evidence, arena: &mut Vec<f64>) -> f64 {
    arena.resize(plan.arena, 0.0);
    for step in &plan.steps {
        let (earlier, result) = arena.split_at_mut(step.cells.start);
        // With a known number of factors, the compiler keeps the cursors in registers.
        match cursors(network, step, evidence, earlier)[..] {
            [a] => contract::<S>(step, &mut [a], result),
            [a, b] => contract::<S>(step, &mut [a, b], result),
            [a, b, c] => contract::<S>(step, &mut [a, b, c], result),
            [a, b, c, d] => contract::<S>(step, &mut [a, b, c, d], result),
            ref mut many => contract::<S>(step, many, result),
        }
    }
    answer(plan, arena).iter().copied().fold(S::ZERO, S::plus)
}

fn answer<'a>(plan: &Plan, arena: &'a [f64]) -> &'a [f64] {
    &arena[plan.steps.last().map_or(0, |step| step.cells.start)..]
}

/// The sum of a plan's answer, on the scale that the arena then has.
#[derive(Clone, Copy)]
pub enum Total {
    Linear(f64),
    Logarithmic(f64),
}

impl Total {
    /// `None` if the evidence is impossible.
    pub fn of(network: &Network, plan: &Plan, evidence: &Evidence, arena: &mut Vec<f64>) -> Option<Self> {
        let total = forward::<Linear>(network, plan, evidence, arena);
        if total >= TRUSTED {
            return Some(Self::Linear(total));
        }
        Some(forward::<Logarithmic>(network, plan, evidence, arena))
            .filter(|total| total.is_finite())
            .map(Self::Logarithmic)
    }

    pub fn ln(self) -> f64 {
        match self {
            Self::Linear(total) => total.ln(),
            Self::Logarithmic(total) => total,
        }
    }

    /// The answer, scaled to sum to one.
    pub fn shares<'a>(self, plan: &Plan, arena: &'a [f64]) -> impl Iterator<Item = f64> + use<'a> {
        answer(plan, arena).iter().map(move |&cell| match self {
            Self::Linear(total) => Linear::ratio(cell, total),
            Self::Logarithmic(total) => Logarithmic::ratio(cell, total),
        })
    }
}
