//! A multinomial logit that is fitted one variable at a time.
//!
//! Each row has a share for every state. A step compares the shares with the counts in the groups
//! of one variable, and multiplies them by a factor for each group and state. The effects of
//! `shrinkage` and the calibration of scores are both fitted so.

use crate::data::kernels::{self, kernel};
use crate::interrupt;
use itertools::izip;
use std::array::from_fn;

/// No factor and no share falls below these, so that no row is ever impossible.
const LEAST_FACTOR: f32 = 1e-10;
const LEAST_SHARE: f32 = 1e-16;
/// The most floats in a vector.
const LANES: usize = 16;
/// Sums are kept in single precision for about so many rows.
const RUN_ROWS: usize = 4096;

pub struct Logit {
    states: usize,
    /// The states are dealt into *planes* of so many, each of which has a vector for every row.
    lanes: usize,
    /// One plane after another.
    odds: Aligned,
    /// For each row, the factor that makes shares of its odds.
    scales: Vec<f32>,
}

/// For each group and state, the count that the shares expect, and its variance.
pub struct Moments {
    pub expected: Vec<f64>,
    pub variances: Vec<f64>,
}

/// Floats that begin at a cache line, so that no vector lies across two.
struct Aligned {
    floats: Vec<f32>,
    start: usize,
}

impl Aligned {
    fn zeros(len: usize) -> Self {
        let mut floats = vec![0.0; len + LANES];
        let start = floats.as_ptr().align_offset(4 * LANES).min(LANES);
        floats.truncate(start + len);
        Self { floats, start }
    }

    fn get(&self) -> &[f32] {
        &self.floats[self.start..]
    }

    fn get_mut(&mut self) -> &mut [f32] {
        &mut self.floats[self.start..]
    }
}

/// The number of a row's group.
pub trait Group: Copy + Into<u32> {}
impl<G: Copy + Into<u32>> Group for G {}

/// Calls `$function::<N, _>` for vectors of N floats.
macro_rules! by_lanes {
    ($lanes:expr, $function:ident $arguments:tt) => {
        match $lanes {
            4 => $function::<4, _> $arguments,
            8 => $function::<8, _> $arguments,
            _ => $function::<LANES, _> $arguments,
        }
    };
}

impl Logit {
    /// So many rows, at least one, which all have the shares of `base`.
    pub fn new(base: &[f64], rows: usize) -> Self {
        let (states, lanes) = (base.len(), base.len().next_power_of_two().clamp(4, LANES));
        let mut odds = Aligned::zeros(rows * states.next_multiple_of(lanes));
        for (plane, base) in odds.get_mut().chunks_exact_mut(rows * lanes).zip(base.chunks(lanes)) {
            let vector: [f32; LANES] = from_fn(|lane| base.get(lane).map_or(0.0, |&own| (own as f32).max(LEAST_SHARE)));
            plane.iter_mut().enumerate().for_each(|(place, odds)| *odds = vector[place & (lanes - 1) & (LANES - 1)]);
        }
        Self { states, lanes, odds, scales: vec![base.iter().sum::<f64>().recip() as f32; rows] }
    }

    #[inline]
    pub fn share(&self, row: usize, state: usize) -> f64 {
        let place = (state / LANES * self.scales.len() + row) * self.lanes + state % LANES;
        (self.odds.get()[place] * self.scales[row]).into()
    }

    /// Multiplies each row by the `factors` of its group, and scales it to 1 again.
    pub fn multiply<G: Group>(&mut self, groups: &[G], factors: &[f64]) {
        interrupt::check();
        let (states, lanes, rows) = (self.states, self.lanes, self.scales.len());
        let (mut totals, mut vectors) = (vec![0.0; rows], Aligned::zeros(factors.len() / states * lanes));
        for (first, plane) in (0..).step_by(lanes).zip(self.odds.get_mut().chunks_exact_mut(rows * lanes)) {
            for (vector, factors) in vectors.get_mut().chunks_exact_mut(lanes).zip(factors.chunks_exact(states)) {
                let (used, unused) = vector.split_at_mut(lanes.min(states - first));
                used.iter_mut()
                    .zip(&factors[first..])
                    .for_each(|(own, &factor)| *own = (factor as f32).max(LEAST_FACTOR));
                // They are zero already, unless an earlier plane has used them.
                unused.iter_mut().take(first).for_each(|own| *own = 0.0);
            }
            by_lanes!(lanes, multiply(plane, &self.scales, groups, vectors.get(), &mut totals));
        }
        self.scales.iter_mut().zip(totals).for_each(|(scale, total)| *scale = 1.0 / total);
    }

    /// Each row is in one of `size` groups, and counts as much as its mass.
    pub fn moments<G: Group>(&self, groups: &[G], size: usize, masses: &[f32]) -> Moments {
        interrupt::check();
        let (states, lanes, rows) = (self.states, self.lanes, self.scales.len());
        let copies = kernels::copies(size, rows / 2);
        let mut moments = Moments { expected: vec![0.0; size * states], variances: vec![0.0; size * states] };
        let (mut sums, run) = (Aligned::zeros(size * copies * 2 * lanes), RUN_ROWS.max(16 * size) * copies);
        for (first, plane) in (0..).step_by(lanes).zip(self.odds.get().chunks_exact(rows * lanes)) {
            let used = lanes.min(states - first);
            for (odds, scales, groups, masses) in
                izip!(plane.chunks(run * lanes), self.scales.chunks(run), groups.chunks(run), masses.chunks(run))
            {
                by_lanes!(lanes, add_moments(odds, scales, (groups, copies), masses, sums.get_mut()));
                for (place, sums) in sums.get().chunks_exact(2 * lanes).enumerate() {
                    let start = (place >> copies.ilog2()) * states + first;
                    for (totals, sums) in [(&mut moments.expected, sums), (&mut moments.variances, &sums[lanes..])] {
                        // Rounding can take a share past one, and so a variance below zero.
                        let sums = sums.iter().map(|&sum| f64::from(sum.max(0.0)));
                        totals[start..][..used].iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
                    }
                }
                sums.get_mut().fill(0.0);
            }
        }
        moments
    }
}

kernel! {
    /// Multiplies the shares of one plane, and adds what they come to in each row to its total.
    fn multiply<const N: usize, G: Group>(
        odds: &mut [f32],
        scales: &[f32],
        groups: &[G],
        factors: &[f32],
        totals: &mut [f32],
    ) {
        let (odds, factors) = (odds.as_chunks_mut::<N>().0, factors.as_chunks::<N>().0);
        let rows = odds.len().min(scales.len()).min(groups.len()).min(totals.len());
        for row in 0..rows {
            let (mut own, factors) = (odds[row], factors[groups[row].into() as usize]);
            for lane in 0..N {
                let share = own[lane] * scales[row];
                own[lane] = factors[lane] * if share > LEAST_SHARE { share } else { LEAST_SHARE };
            }
            odds[row] = own;
            for half in [8, 4, 2, 1] {
                for lane in 0..if half < N { half } else { 0 } {
                    own[lane] += own[lane + half];
                }
            }
            totals[row] += own[0];
        }
    }
}

kernel! {
    fn add_moments<const N: usize, G: Group>(
        odds: &[f32],
        scales: &[f32],
        groups: (&[G], usize),
        masses: &[f32],
        sums: &mut [f32],
    ) {
        let (odds, sums, (groups, copies)) = (odds.as_chunks::<N>().0, sums.as_chunks_mut::<N>().0, groups);
        let (rows, sums) = (odds.len().min(scales.len()).min(groups.len()).min(masses.len()), sums.as_chunks_mut().0);
        for row in 0..rows {
            let place = groups[row].into() as usize * copies + (row & (copies - 1));
            let (own, [mut expected, mut variances]) = (odds[row], sums[place]);
            for lane in 0..N {
                let share = own[lane] * scales[row];
                expected[lane] += masses[row] * share;
                variances[lane] += masses[row] * share * (1.0 - share);
            }
            sums[place] = [expected, variances];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::iproduct;
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    #[test]
    fn moments_equal_plain_sums_at_any_width() {
        let rng = &mut SmallRng::seed_from_u64(1);
        for (states, rows) in iproduct!([1, 2, 3, 7, 16, 17, 40], [5, 20_000]) {
            let mut draw = |count: usize| Vec::from_iter((0..count).map(|_| rng.random_range(0.1..2.0f64)));
            let (base, factors, masses) = (draw(states), draw(3 * states), draw(rows));
            let [by, into] = [3, 2].map(|size| Vec::from_iter((0..rows).map(|row| (row / size % size) as u8)));
            let mut logit = Logit::new(&base, rows);
            logit.multiply(&by, &factors);
            let found = logit.moments(&into, 2, &Vec::from_iter(masses.iter().map(|&mass| mass as f32)));
            for (group, state) in iproduct!(0..2, 0..states) {
                let (mut expected, mut variance) = (0.0, 0.0);
                for row in (0..rows).filter(|&row| usize::from(into[row]) == group) {
                    let odds = |state: usize| base[state] * factors[usize::from(by[row]) * states + state];
                    let share = odds(state) / (0..states).map(odds).sum::<f64>();
                    expected += masses[row] * share;
                    variance += masses[row] * share * (1.0 - share);
                }
                assert!((found.expected[group * states + state] - expected).abs() < 1e-5 * expected);
                assert!((found.variances[group * states + state] - variance).abs() < 1e-5 * expected);
            }
        }
    }
}
