//! Runs a plan: with plain numbers, and again with logarithms if the result is near underflow.

use super::evidence::Evidence;
use super::plan::{Plan, Source, Step};
use crate::interrupt;
use crate::network::Network;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// A result below this may have lost terms to underflow.
const TRUSTED: f64 = 1e-200;

/// The most cells that are computed at once.
const LANES: usize = 14;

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
    /// From one cell of a run to the next.
    pub along: usize,
    is_scaled: bool,
}

pub type Cursors<'a> = SmallVec<[Cursor<'a>; 8]>;

/// The cursor of a step's factor at this `place`, at the step's first cell.
#[inline(always)]
pub fn cursor<'a>(
    network: &'a Network,
    step: &'a Step,
    place: usize,
    evidence: &'a Evidence,
    arena: &'a [f64],
) -> Cursor<'a> {
    let (factor, (stride, along)) = (&step.factors[place], step.strides[place]);
    let (cells, start) = match &factor.source {
        Source::Table(variable) => (network.cells(*variable), 0),
        Source::Weights(variable) => (&evidence.term(*variable).expect("a soft variable has a term").weights[..], 0),
        Source::Arena(start) => (arena, *start),
        Source::Constant(cells) => (&cells[..], 0),
    };
    let observed = factor.observed.iter();
    let at = observed.fold(start, |at, &(variable, stride)| at + stride * usize::from(evidence.states[variable]));
    Cursor { cells, at, stride, along, is_scaled: matches!(factor.source, Source::Arena(_)) }
}

/// Those of all its factors.
#[inline]
pub fn cursors<'a>(network: &'a Network, step: &'a Step, evidence: &'a Evidence, arena: &'a [f64]) -> Cursors<'a> {
    let mut cursors = Cursors::new();
    (0..step.factors.len()).for_each(|place| cursors.push(cursor(network, step, place, evidence, arena)));
    cursors
}

/// The products of the factors for `N` cells of a run from the one at `start`, with the eliminated variable in `state`.
#[inline(always)]
pub fn products<S: Scale, const N: usize>(step: &Step, cursors: &[Cursor], start: usize, state: usize) -> [f64; N] {
    let times = |product, cursor: &Cursor, cell| S::times(product, if cursor.is_scaled { cell } else { S::of(cell) });
    let ([constant, adjacent], at) = (step.kinds, |cursor: &Cursor| cursor.at + state * cursor.stride);
    let common = cursors[..constant].iter().fold(S::ONE, |product, own| times(product, own, own.cells[at(own)]));
    let mut products = [common; N];
    for cursor in &cursors[constant..adjacent] {
        let cells = &cursor.cells[at(cursor) + start..][..N];
        products = std::array::from_fn(|cell| times(products[cell], cursor, cells[cell]));
    }
    for cursor in &cursors[adjacent..] {
        let cells = &cursor.cells[at(cursor) + start * cursor.along..];
        products = std::array::from_fn(|cell| times(products[cell], cursor, cells[cell * cursor.along]));
    }
    products
}

/// Sets each cell of a run's `result` to the sum or the maximum of its products in some `states`.
#[inline(always)]
pub fn contract<S: Scale>(step: &Step, cursors: &[Cursor], states: Range<usize>, result: &mut [f64]) {
    if step.maximises {
        let term = |cell, state| products::<S, 1>(step, cursors, cell, state)[0];
        let most = |cell| states.clone().map(|state| term(cell, state)).fold(S::ZERO, f64::max);
        return result.iter_mut().enumerate().for_each(|(cell, whole)| *whole = most(cell));
    }
    for (chunk, cells) in result.chunks_mut(LANES).enumerate() {
        // With a known number of cells, the compiler keeps them in vector registers.
        macro_rules! by_length {
            ($($length:literal)*) => {
                match cells.len() {
                    $($length => sum::<S, $length>(step, cursors, chunk * LANES, states.clone(), cells),)*
                    _ => unreachable!("a chunk has at most {LANES} cells"),
                }
            };
        }
        by_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14);
    }
}

#[inline(never)]
fn sum<S: Scale, const N: usize>(
    step: &Step,
    cursors: &[Cursor],
    start: usize,
    states: Range<usize>,
    sums: &mut [f64],
) {
    let sums = &mut sums[..N];
    sums.fill(S::ZERO);
    for state in states {
        let terms = products::<S, N>(step, cursors, start, state);
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = S::plus(*sum, term));
    }
}

/// Visits each run of the step's result, by the position of its first cell. The `cursors` are those of
/// its factors from the `first` on.
#[inline(always)]
pub fn walk(step: &Step, first: usize, cursors: &mut [Cursor], mut visit: impl FnMut(usize, &[Cursor])) {
    let sizes = step.scope.sizes().split_last().map_or(&[][..], |(_, outer)| outer);
    let mut digits: SmallVec<[usize; 8]> = smallvec![0; sizes.len()];
    let (digits, mut unchecked) = (&mut digits[..], 0);
    for cell in (0..step.cells.len()).step_by(step.run) {
        visit(cell, cursors);
        unchecked += step.states * step.run;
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

/// Fills the arena, and returns the sum of the last step's result.
pub fn forward<S: Scale>(network: &Network, plan: &Plan, evidence: &Evidence, arena: &mut Vec<f64>) -> f64 {
    arena.resize(plan.arena, 0.0);
    for step in &plan.steps {
        let (earlier, result) = arena.split_at_mut(step.cells.start);
        walk(step, 0, &mut cursors(network, step, evidence, earlier), |cell, cursors| {
            contract::<S>(step, cursors, 0..step.states, &mut result[cell..][..step.run]);
        });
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
