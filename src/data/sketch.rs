//! A summary of any amount of numbers in bounded memory, which does not depend on their order.
//!
//! Each number has a bucket to itself until there are too many. Then they are cut to fewer
//! significant digits, as few as necessary. A number that has no further digits, such as 50,000,
//! keeps a bucket to itself, and no bucket ever holds numbers from both sides of it.

use super::bins::Unit;
use super::notation;
use crate::error::{Result, verify};
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// As many as fill a hash table of 8,192 slots.
const BUCKETS: usize = 7168;
/// The steps of the grid are 1, 5, 10, 50 and so on, in the fifteenth digit. The last is a decade.
const LAST_LEVEL: u8 = 29;
const DECADE: i64 = 900_000_000_000_000;
const LEAST_EXPONENT: i32 = -290;

/// Neighbouring numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub low: f64,
    pub mean: f64,
    pub high: f64,
    pub mass: f64,
}

impl Bucket {
    pub fn point(point: f64, mass: f64) -> Self {
        Self { low: point, mean: point, high: point, mass }
    }

    pub fn is_point(&self) -> bool {
        self.low == self.high
    }

    #[inline]
    pub fn absorb(&mut self, other: &Self) {
        (self.low, self.high, self.mass) = (self.low.min(other.low), self.high.max(other.high), self.mass + other.mass);
        if other.mass > 0.0 {
            let share = other.mass / self.mass;
            self.mean = (self.mean * (1.0 - share) + other.mean * share).max(self.low).min(self.high);
        }
    }
}

/// Numbers in order, with equal distances for equal steps in the fifteenth significant digit.
#[inline]
fn ordinal(number: f64) -> i64 {
    static POWERS: LazyLock<Vec<f64>> =
        LazyLock::new(|| (-310..=310).map(|exponent| format!("1e{exponent}").parse().expect("a float")).collect());
    let (size, powers) = (number.abs(), &POWERS[..]);
    let power = |exponent: i32| powers[(exponent + 310) as usize];
    if size < power(LEAST_EXPONENT) {
        return 0;
    }
    // 78,913 / 2¹⁸ is the logarithm of 2.
    let guess = (((size.to_bits() >> 52) as i32 - 1023) * 78_913) >> 18;
    let exponent = guess + i32::from(size >= power(guess + 1));
    let digits = (size * power(14 - exponent) + 0.5) as i64;
    let ordinal = i64::from(exponent - LEAST_EXPONENT + 1) * DECADE + digits - DECADE / 9;
    if number < 0.0 { -ordinal } else { ordinal }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sketch {
    /// In order. No bucket holds numbers from both sides of one.
    cuts: Vec<f64>,
    level: u8,
    /// By their place on the grid, and among the cuts.
    buckets: HashMap<(i64, u32), Bucket>,
    /// The buckets were given up to save memory, and only the facts below still hold.
    pub is_abandoned: bool,
    /// The coarsest in which all numbers can be written.
    pub unit: Unit,
    /// Whether all of them spell dates, as 20150131 does.
    pub are_dates: bool,
}

impl Sketch {
    pub fn new(cuts: &[f64]) -> Self {
        Self {
            cuts: cuts.to_vec(),
            level: 0,
            buckets: HashMap::default(),
            is_abandoned: false,
            unit: Unit::Decimals(0),
            are_dates: true,
        }
    }

    /// One without numbers, which rounds them at least as far as this one.
    pub fn emptied(&self) -> Self {
        Self { level: self.level, ..Self::new(&self.cuts) }
    }

    #[inline]
    fn step(&self) -> i64 {
        match self.level {
            LAST_LEVEL => DECADE,
            level => 10i64.pow((level / 2).into()) * if level % 2 == 1 { 5 } else { 1 },
        }
    }

    #[inline]
    fn put(&mut self, bucket: Bucket, step: i64) {
        let ordinal = ordinal(bucket.low);
        let place = 2 * ordinal.div_euclid(step) + i64::from(ordinal % step != 0);
        let key = (place, self.cuts.partition_point(|&cut| cut <= bucket.low) as u32);
        self.buckets.entry(key).and_modify(|known| known.absorb(&bucket)).or_insert(bucket);
    }

    fn coarsen_to(&mut self, level: u8) {
        if level > self.level {
            self.level = level;
            let (buckets, step) = (self.buckets(), self.step());
            self.buckets.clear();
            buckets.into_iter().for_each(|bucket| self.put(bucket, step));
        }
    }

    /// `numbers` are finite, and come with their masses.
    #[inline]
    pub fn extend(&mut self, numbers: impl IntoIterator<Item = (f64, f64)>) {
        let mut step = self.step();
        for (number, mass) in numbers {
            self.unit = self.unit.including(number);
            self.are_dates = self.are_dates && notation::compact_date(number).is_some();
            if !self.is_abandoned {
                self.put(Bucket::point(number, mass), step);
            }
            if self.buckets.len() >= BUCKETS {
                self.shrink();
                step = self.step();
            }
        }
    }

    fn shrink(&mut self) {
        while self.buckets.len() >= BUCKETS && self.level < LAST_LEVEL {
            self.coarsen_to(self.level + 1);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.coarsen_to(other.level);
        (self.unit, self.are_dates) = (self.unit.finer(other.unit), self.are_dates && other.are_dates);
        if self.is_abandoned || other.is_abandoned {
            return self.abandon();
        }
        for bucket in other.buckets() {
            self.put(bucket, self.step());
            self.shrink();
        }
    }

    pub fn abandon(&mut self) {
        (self.buckets, self.is_abandoned) = (HashMap::default(), true);
    }

    pub fn scale(&mut self, by: f64) {
        self.buckets.values_mut().for_each(|bucket| bucket.mass *= by);
    }

    /// In order.
    pub fn buckets(&self) -> Vec<Bucket> {
        self.buckets.values().copied().sorted_unstable_by(|a, b| a.low.total_cmp(&b.low)).collect()
    }

    pub fn len(&self) -> usize {
        self.buckets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty() && !self.is_abandoned
    }

    /// Whether each number still has a bucket to itself.
    pub fn is_exact(&self) -> bool {
        self.level == 0 && !self.is_abandoned
    }

    pub fn bytes(&self) -> usize {
        self.buckets.capacity() * 56
    }

    /// Checks a sketch that came from another process. Only [`Self::merge`] may then take it.
    pub fn validate(&self) -> Result<()> {
        let is_sound = |bucket: &Bucket| {
            [f64::MIN, bucket.low, bucket.mean, bucket.high, f64::MAX].is_sorted() && (0.0..1e90).contains(&bucket.mass)
        };
        let has_unit = matches!(self.unit, Unit::Real | Unit::Decimals(..=6));
        verify(self.level <= LAST_LEVEL && has_unit && self.buckets.values().all(is_sound), "summary of numbers")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

    #[test]
    fn neither_order_nor_parts_change_the_buckets() {
        let rng = &mut SmallRng::seed_from_u64(3);
        for spread in [0.001, 3.0, 700.0] {
            let mut draw = || (rng.random::<f64>() - 0.3).signum() * (spread * (2.0 * rng.random::<f64>() - 1.0)).exp();
            let mut numbers = (0..30_000).map(|_| draw()).chain([1.0, 0.0]).collect_vec();
            let sketch = |numbers: &[f64]| {
                let mut sketch = Sketch::new(&[1.000_123]);
                sketch.extend(numbers.iter().map(|&number| (number, 1.0)));
                sketch
            };
            let whole = sketch(&numbers).buckets();
            numbers.shuffle(rng);
            let mut merged = sketch(&numbers[..500]);
            merged.merge(&sketch(&numbers[500..]));
            let ends = |buckets: &[Bucket]| buckets.iter().map(|own| (own.low, own.high, own.mass)).collect_vec();
            assert_eq!(ends(&merged.buckets()), ends(&whole));

            assert!(whole.is_sorted_by(|a, b| a.high < b.low) && whole.contains(&Bucket::point(1.0, 1.0)));
            let below: f64 = whole.iter().filter(|own| own.low < 1.000_123).map(|own| own.mass).sum();
            assert_eq!(below, numbers.iter().filter(|&&number| number < 1.000_123).count() as f64);
            let sum: f64 = whole.iter().map(|own| own.mean.abs() * own.mass).sum();
            assert!((sum / numbers.iter().map(|number| number.abs()).sum::<f64>() - 1.0).abs() < 1e-9);
        }
    }
}
