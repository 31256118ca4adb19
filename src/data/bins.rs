//! The bins of a number or date, and the finer histogram under them.

use super::value::Value;
use crate::error::{Result, verify};
use itertools::Itertools;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

/// What the points of a scale are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    /// Numbers with this many decimals; 0 for integers.
    Decimals(u8),
    Real,
    Day,
}

impl Unit {
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Decimals(0) | Self::Day)
    }

    /// This unit, or the next finer one in which `number` can be written.
    #[inline]
    pub fn including(mut self, number: f64) -> Self {
        while let Self::Decimals(decimals) = self
            && (number.abs() >= 1e15 || self.round(number) != number)
        {
            self = if decimals < 6 { Self::Decimals(decimals + 1) } else { Self::Real };
        }
        self
    }

    pub fn finer(self, other: Self) -> Self {
        match (self, other) {
            (Self::Decimals(own), Self::Decimals(theirs)) => Self::Decimals(own.max(theirs)),
            (Self::Decimals(_), finer) | (finer, _) => finer,
        }
    }

    pub fn value(self, point: f64) -> Value {
        if self == Self::Day { Value::Date(point as i32) } else { Value::number(point) }
    }

    /// The least point above `point`.
    pub fn after(self, point: f64) -> f64 {
        if self.is_whole() { point.floor() + 1.0 } else { point.next_up() }
    }

    /// The distance between neighbouring points.
    pub fn step(self) -> f64 {
        match self {
            Self::Real => 0.0,
            Self::Day => 1.0,
            Self::Decimals(decimals) => 0.1f64.powi(decimals.into()),
        }
    }

    pub fn round(self, point: f64) -> f64 {
        match self {
            Self::Real => point,
            Self::Day => point.round(),
            Self::Decimals(decimals) => {
                let scale = 10f64.powi(decimals.into());
                (point * scale).round() / scale
            }
        }
    }
}

/// The points from `low` up to, but without, `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn point(point: f64) -> Self {
        Self { low: point, high: point.next_up() }
    }

    pub fn is_point(self) -> bool {
        self.high == self.low.next_up()
    }

    pub fn contains(self, point: f64) -> bool {
        self.low <= point && point < self.high
    }

    pub fn intersect(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low < high).then_some(Self { low, high })
    }
}

/// Neighbouring values of a bin. They are taken to be uniform on each side of their mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub low: f64,
    pub mean: f64,
    pub high: f64,
    /// The part of the bin's rows that lies in this piece and those before it.
    pub cumulative: f64,
}

impl Piece {
    /// The ends of the piece as a continuous range, and the share that lies below its mean.
    fn shape(&self, unit: Unit) -> (f64, f64, f64) {
        let margin = if unit.is_whole() { 0.5 } else { 0.0 };
        let (low, high) = (self.low - margin, self.high + margin);
        (low, high, (high - self.mean) / (high - low))
    }

    pub fn interval(&self) -> Interval {
        Interval { low: self.low, high: self.high.next_up() }
    }

    pub fn share_below(&self, unit: Unit, point: f64) -> f64 {
        if point <= self.low || point > self.high {
            return f64::from(point > self.high);
        }
        let (low, high, left) = self.shape(unit);
        let point = if unit.is_whole() { point.ceil() - 0.5 } else { point };
        let share = if point <= self.mean {
            left * (point - low) / (self.mean - low)
        } else {
            1.0 - (1.0 - left) * (high - point) / (high - self.mean)
        };
        if share.is_finite() { share.clamp(0.0, 1.0) } else { 0.5 }
    }

    pub fn quantile(&self, unit: Unit, share: f64) -> f64 {
        let (low, high, left) = self.shape(unit);
        let point = if share < left {
            low + (self.mean - low) * share / left
        } else {
            high - (high - self.mean) * (1.0 - share) / (1.0 - left)
        };
        unit.round(point).max(self.low).min(self.high)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bins {
    pub unit: Unit,
    /// Bin `i` runs from edge `i - 1` up to, but without, edge `i`. The outer bins are open.
    pub edges: Vec<f64>,
    /// For each bin, at least one piece, in order.
    pub pieces: Vec<Vec<Piece>>,
}

impl Bins {
    pub fn bin_of(&self, point: f64) -> usize {
        self.edges.partition_point(|edge| *edge <= point)
    }

    pub fn interval(&self, bin: usize) -> Interval {
        Interval {
            low: bin.checked_sub(1).map_or(f64::NEG_INFINITY, |before| self.edges[before]),
            high: self.edges.get(bin).copied().unwrap_or(f64::INFINITY),
        }
    }

    /// `<25`, `[25,40)`, `(40,65)` or `>=65`.
    pub fn label(&self, bin: usize) -> String {
        let Interval { low, high } = self.interval(bin);
        // An edge just above a round value reads better as the other kind of bracket.
        let spell = |edge: f64| {
            let (at, before) = (self.unit.value(edge).to_string(), self.unit.value(edge.next_down()).to_string());
            let is_after = before.len() + 3 < at.len() || before == "0";
            if is_after { (before, true) } else { (at, false) }
        };
        match (low.is_finite().then(|| spell(low)), high.is_finite().then(|| spell(high))) {
            (None, None) => "any".into(),
            (None, Some((high, after))) => format!("{}{high}", if after { "<=" } else { "<" }),
            (Some((low, after)), None) => format!("{}{low}", if after { ">" } else { ">=" }),
            (Some((low, open)), Some((high, closed))) => {
                format!("{}{low},{high}{}", if open { '(' } else { '[' }, if closed { ']' } else { ')' })
            }
        }
    }

    /// The share of the bin's rows that lies below `point`.
    pub fn share_below(&self, bin: usize, point: f64) -> f64 {
        let pieces = &self.pieces[bin];
        let index = pieces.partition_point(|piece| piece.high < point);
        let Some(piece) = pieces.get(index) else { return 1.0 };
        let before = self.share_before(bin, index);
        before + (piece.cumulative - before) * piece.share_below(self.unit, point)
    }

    /// The mean of the rows of `bin` between two shares, as [`Self::share_below`] gives them.
    pub fn mean(&self, bin: usize, from: f64, to: f64) -> f64 {
        let parts = self.pieces[bin].iter().enumerate().filter_map(|(index, piece)| {
            let before = self.share_before(bin, index);
            let (low, high) = (from.max(before), to.min(piece.cumulative));
            let is_whole = low == before && high == piece.cumulative;
            let mean = if is_whole { piece.mean } else { self.quantile(bin, low.midpoint(high)) };
            (low < high).then(|| mean * (high - low) / (to - from))
        });
        parts.sum()
    }

    /// What the ends of all pieces are multiples of, if that is more than the unit and no coincidence. Otherwise zero.
    pub fn common_step(&self) -> f64 {
        const FEWEST_VALUES: usize = 20;
        let (unit, ends) = (self.unit.step(), self.pieces.iter().flatten().flat_map(|piece| [piece.low, piece.high]));
        let ends = ends.dedup().map(|end| (end.abs() / unit).round() as u64).collect_vec();
        let divisor = |mut a: u64, &(mut b): &u64| {
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a
        };
        let multiple = ends.iter().fold(0, divisor);
        let is_rule = matches!(self.unit, Unit::Decimals(_)) && multiple > 1 && ends.len() >= FEWEST_VALUES;
        if is_rule { multiple as f64 * unit } else { 0.0 }
    }

    /// A value of `bin` between two shares, as frequent as it was in the data.
    pub fn draw(&self, bin: usize, from: f64, to: f64, rng: &mut impl Rng) -> f64 {
        self.quantile(bin, from + (to - from) * rng.random::<f64>())
    }

    pub fn quantile(&self, bin: usize, share: f64) -> f64 {
        let pieces = &self.pieces[bin];
        let index = pieces.partition_point(|piece| piece.cumulative <= share).min(pieces.len() - 1);
        let before = self.share_before(bin, index);
        pieces[index].quantile(self.unit, (share - before) / (pieces[index].cumulative - before))
    }

    fn share_before(&self, bin: usize, piece: usize) -> f64 {
        piece.checked_sub(1).map_or(0.0, |before| self.pieces[bin][before].cumulative)
    }

    pub fn validate(&self) -> Result<()> {
        let edges_rise = self.edges.iter().all(|edge| edge.is_finite()) && self.edges.is_sorted_by(|a, b| a < b);
        verify(edges_rise && self.pieces.len() == self.edges.len() + 1, "bin edges")?;
        let is_sound = |piece: &Piece| {
            let ends = [f64::MIN, piece.low, piece.mean, piece.high, f64::MAX];
            ends.is_sorted() && piece.cumulative >= 0.0
        };
        let is_histogram = |pieces: &Vec<Piece>| {
            pieces.iter().all(is_sound)
                && pieces.is_sorted_by(|a, b| a.high < b.low && a.cumulative <= b.cumulative)
                && pieces.last().is_some_and(|last| last.cumulative == 1.0)
        };
        verify(self.pieces.iter().all(is_histogram), "histogram")
    }
}
