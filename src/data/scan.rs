//! The first pass over a relation: every distinct value, and as many rows as fit in memory.
//!
//! Each row has a random rank, which is at least `k` with a probability of its mass times 2⁻ᵏ. A
//! scan keeps the rows from some rank on, so scans of different rows or columns can always be
//! brought to one rate, and a row that stands for much is never left out.

use super::codes::select;
use super::column::{Column, Wanted};
use super::weight::{Totals, Weight};
use crate::error::{Error, Result, verify};
use crate::interrupt;
use crate::text::quoted;
use serde::{Deserialize, Serialize};

/// Memory is checked once in so many rows.
const CHECK_EVERY: u64 = 512;
/// A sample is never cut below this many rows.
const LEAST_ROWS: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub columns: Vec<Wanted>,
    /// The bytes that the kept rows may take.
    pub memory: usize,
    pub dictionary_memory: usize,
    pub is_weighted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Scan {
    request: Request,
    pub totals: Totals,
    pub columns: Vec<Column>,
    /// For each kept row of a weighted relation.
    weights: Vec<Weight>,
    /// For each kept row, the random part of its rank.
    #[serde(with = "serde_bytes")]
    luck: Vec<u8>,
    least_rank: i16,
}

/// The part of a row's rank that its mass earns.
#[inline]
fn merit(weight: Weight) -> i16 {
    (weight.mass().to_bits() >> 52) as i16 - 1023
}

/// A well-mixed function of `number`: the output step of SplitMix64.
pub fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

impl Scan {
    pub fn new(request: Request) -> Self {
        let columns = request.columns.iter().cloned().map(Column::new).collect();
        Self {
            request,
            totals: Totals::default(),
            columns,
            weights: Vec::new(),
            luck: Vec::new(),
            least_rank: i16::MIN,
        }
    }

    pub fn kept_rows(&self) -> usize {
        self.luck.len()
    }

    pub fn is_sample(&self) -> bool {
        (self.kept_rows() as u64) < self.totals.rows
    }

    fn weight(&self, row: usize) -> Weight {
        self.weights.get(row).copied().unwrap_or(Weight::ONE)
    }

    fn rank(&self, row: usize) -> i16 {
        i16::from(self.luck[row]) + merit(self.weight(row))
    }

    /// The mass of each kept row, unless all have one.
    pub fn masses(&self) -> Option<Vec<f64>> {
        self.masses_for(&Wanted::default())
    }

    /// The same as a column counts them.
    pub fn masses_for(&self, wanted: &Wanted) -> Option<Vec<f64>> {
        self.request.is_weighted.then(|| self.weights.iter().map(|&weight| wanted.mass(weight)).collect())
    }

    /// The effective rows that each kept row is worth as a sample of all, unless all are worth one.
    pub fn effective_masses(&self) -> Option<Vec<f64>> {
        let stands_for = |weight: &Weight| 2f64.powi((i32::from(self.least_rank) - i32::from(merit(*weight))).max(0));
        let (mut mass, mut variance) = (0.0, 0.0);
        for (row, rows) in self.weights.iter().map(|row| (row, stands_for(row))) {
            mass += row.mass() * rows;
            variance += row.mass() * rows * (row.weight + row.mass() * (rows - 1.0));
        }
        let masses: Vec<f64> = self.weights.iter().map(|row| row.mass() * stands_for(row) * mass / variance).collect();
        masses.iter().any(|mass| (mass - 1.0).abs() > 1e-12).then_some(masses)
    }

    /// Begins a row. The caller interns each of its values, and pushes them if this returns true,
    /// or else passes over them.
    #[inline]
    pub fn begin_row(&mut self, weight: Weight) -> Result<bool> {
        if self.totals.rows.is_multiple_of(CHECK_EVERY) {
            self.fit()?;
        }
        let luck = scramble(self.totals.rows).trailing_zeros() as u8;
        self.totals.count(weight);
        let is_kept = i16::from(luck) + merit(weight) >= self.least_rank;
        if is_kept {
            self.luck.push(luck);
            if self.request.is_weighted {
                self.weights.push(weight);
            }
        }
        Ok(is_kept)
    }

    /// Adds a scan of other rows, which may have come from another process.
    pub fn append(&mut self, mut other: Self) -> Result<()> {
        let weights = if self.request.is_weighted { other.kept_rows() } else { 0 };
        verify(other.columns.len() == self.columns.len() && other.weights.len() == weights, "summary")?;
        verify(other.totals.is_sound(other.kept_rows()), "totals")?;
        verify(other.weights.iter().all(|weight| weight.mass().is_normal() && weight.mass() > 0.0), "weights")?;
        other.columns.iter().try_for_each(|column| column.validate(other.kept_rows()))?;
        self.align(&mut other);
        while self.row_bytes() + other.row_bytes() > self.request.memory && self.can_thin(other.kept_rows()) {
            if self.kept_rows() > other.kept_rows() {
                self.thin_once()
            } else {
                other.thin_once()
            }
            self.align(&mut other);
        }
        self.totals.add(other.totals);
        self.luck.extend(other.luck);
        self.weights.extend(other.weights);
        for (column, more) in self.columns.iter_mut().zip(other.columns) {
            interrupt::check();
            column.append(more);
        }
        self.fit()
    }

    /// Leaves room for the scans that this one is about to be merged with.
    pub fn make_room(&mut self) {
        self.thin_to(self.request.memory / 5 * 3);
    }

    /// A scan that came from another process, ready for [`Self::append`].
    pub fn reopened(self) -> Result<Self> {
        let mut scan = Self::new(self.request.clone());
        scan.append(self).map(|()| scan)
    }

    /// Adds a scan of other columns of the same rows.
    pub fn widen(&mut self, mut other: Self) -> Result<()> {
        self.align(&mut other);
        verify(self.luck == other.luck, "summary")?;
        self.columns.extend(other.columns);
        self.request.columns.extend(other.request.columns);
        self.request.memory += other.request.memory;
        Ok(())
    }

    fn align(&mut self, other: &mut Self) {
        self.thin(other.least_rank);
        other.thin(self.least_rank);
    }

    fn row_bytes(&self) -> usize {
        self.columns.iter().map(Column::cell_bytes).sum::<usize>() + self.luck.len() + size_of_val(&self.weights[..])
    }

    fn can_thin(&self, more_rows: usize) -> bool {
        self.kept_rows() + more_rows >= 2 * LEAST_ROWS
    }

    fn thin(&mut self, least_rank: i16) {
        if least_rank <= self.least_rank {
            return;
        }
        let (rows, others): (Vec<u32>, Vec<u32>) =
            (0..self.kept_rows() as u32).partition(|&row| self.rank(row as usize) >= least_rank);
        for column in &mut self.columns {
            interrupt::check();
            let wanted = column.wanted.clone();
            let mass = |row: u32| self.weights.get(row as usize).map_or(1.0, |&weight| wanted.mass(weight));
            column.keep(&rows, others.iter().map(|&row| (row as usize, mass(row))));
        }
        if !self.weights.is_empty() {
            self.weights = select(&self.weights, &rows);
        }
        self.luck = select(&self.luck, &rows);
        self.least_rank = least_rank;
    }

    /// Passes over the rows of the lowest rank.
    fn thin_once(&mut self) {
        self.thin((0..self.kept_rows()).map(|row| self.rank(row) + 1).min().unwrap_or(i16::MIN));
    }

    fn thin_to(&mut self, bytes: usize) {
        while self.row_bytes() > bytes && self.can_thin(0) {
            self.thin_once();
        }
    }

    fn fit(&mut self) -> Result<()> {
        self.thin_to(self.request.memory);
        while self.columns.iter().map(Column::dictionary_bytes).sum::<usize>() > self.request.dictionary_memory {
            let largest = self.columns.iter_mut().max_by_key(|column| (column.can_shrink(), column.dictionary_bytes()));
            match largest.expect("bytes are taken") {
                column if column.can_shrink() => column.shrink(),
                column => return Err(too_many_values(&column.wanted.encoder.column)),
            }
        }
        Ok(())
    }
}

pub fn too_many_values(column: &str) -> Error {
    Error::limit("the distinct values of the columns do not fit in lrbn.learn_memory")
        .detail(format!("Column {} is one that has many.", quoted(column)))
        .hint("Exclude columns, or raise lrbn.learn_memory.")
}
