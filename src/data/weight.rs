//! What a row stands for: a survey weight, and a number of copies.

use super::notation::Notation;
use super::value::Value;
use crate::error::{Error, Result};
use crate::text::quoted;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weight {
    pub weight: f64,
    pub copies: f64,
}

impl Weight {
    pub const ONE: Self = Self { weight: 1.0, copies: 1.0 };

    pub fn mass(self) -> f64 {
        self.weight * self.copies
    }
}

/// The columns that hold a relation's weights and counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Weighting {
    pub weights: Option<String>,
    pub counts: Option<String>,
    /// Every weight above zero is read as one, so that real rows are counted.
    pub counts_heads: bool,
}

impl Weighting {
    pub fn is_plain(&self) -> bool {
        self.weights.is_none() && self.counts.is_none()
    }

    /// The weight of a row that has these values in the two columns.
    pub fn read(&self, weight: &Value, count: &Value) -> Result<Weight> {
        let weight = self.weights.as_ref().map_or(Ok(1.0), |column| factor("weights", column, weight, 1e-50..=1e50))?;
        Ok(Weight {
            weight: if self.counts_heads { f64::from(weight > 0.0) } else { weight },
            copies: self.counts.as_ref().map_or(Ok(1.0), |column| factor("counts", column, count, 1e-15..=1e15))?,
        })
    }
}

fn factor(option: &str, column: &str, value: &Value, range: RangeInclusive<f64>) -> Result<f64> {
    match Notation::DecimalPoint.read(value) {
        Some(Value::Number(number)) if number == 0.0 || range.contains(&number) => Ok(number),
        _ => Err(Error::invalid(format!("{option} column {} holds {}", quoted(column), quoted(&value.to_string())))
            .detail(format!("Each value must be zero, or a number from {:e} to {:e}.", range.start(), range.end()))
            .hint("Correct or leave out such rows in a view. A zero drops its row.")),
    }
}

/// Sums over all rows of a relation that have any mass.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub rows: u64,
    pub copies: f64,
    pub mass: f64,
    squares: f64,
}

impl Totals {
    #[inline]
    pub fn count(&mut self, row: Weight) {
        self.add(Self { rows: 1, copies: row.copies, mass: row.mass(), squares: row.mass() * row.weight });
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.copies += other.copies;
        self.mass += other.mass;
        self.squares += other.squares;
    }

    /// Whether these can be the totals of at least `kept` rows.
    pub fn is_sound(&self, kept: usize) -> bool {
        let is_sum = |sum: f64| if self.rows == 0 { sum == 0.0 } else { sum.is_normal() && sum > 0.0 };
        (kept as u64..1 << 60).contains(&self.rows) && [self.copies, self.mass, self.squares].into_iter().all(is_sum)
    }

    /// Kish's effective sample size.
    pub fn effective_rows(&self) -> f64 {
        self.mass * self.scale()
    }

    /// The factor that makes masses add up to Kish's effective sample size.
    pub fn scale(&self) -> f64 {
        self.mass / self.squares
    }
}
