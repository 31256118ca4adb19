//! The rows of one relation, as states of the model's variables.

use super::codes::{Codes, either_width, select};
use super::kernels;
use super::scan::scramble;
use crate::interrupt;
use itertools::Itertools;

/// About so many rows are sorted at a time.
const SORTED_ROWS: usize = 1 << 21;

pub struct Rows {
    pub len: usize,
    /// For each variable of the model, its states if the relation holds it.
    pub columns: Vec<Option<Codes>>,
    /// The effective rows that each row is worth; `None` if every row is worth one.
    pub masses: Option<Vec<f64>>,
}

impl Rows {
    pub fn holds(&self, variable: usize) -> bool {
        self.columns[variable].is_some()
    }

    pub fn column(&self, variable: usize) -> &Codes {
        self.columns[variable].as_ref().expect("only held variables are counted")
    }

    pub fn mass(&self, row: usize) -> f64 {
        self.masses.as_ref().map_or(1.0, |masses| masses[row])
    }

    pub fn total(&self) -> f64 {
        self.masses.as_ref().map_or(self.len as f64, |masses| masses.iter().sum())
    }

    /// The row numbers, each behind a hash of its row, in order, so that equal rows are neighbours.
    fn by_content(&self) -> impl Iterator<Item = u64> {
        let mut hashes = vec![0; self.len];
        for column in self.columns.iter().flatten() {
            interrupt::check();
            either_width!(column, codes => kernels::mix(&mut hashes, codes));
        }
        hashes.iter_mut().for_each(|hash| *hash = scramble((*hash).into()) as u32);
        // One range of hashes at a time, to bound the memory.
        let slices = self.len.div_ceil(SORTED_ROWS) as u64;
        (0..slices).flat_map(move |slice| {
            interrupt::check();
            let keys = (0..).zip(&hashes).map(|(row, &hash)| u64::from(hash) << 32 | row);
            keys.filter(|key| ((key >> 32) * slices) >> 32 == slice).sorted_unstable()
        })
    }

    /// One row in `step`. The choice depends on what the rows hold and not on their order.
    pub fn thinned(&self, step: usize) -> Self {
        let mut rows: Vec<u32> = self.by_content().step_by(step).map(|key| key as u32).collect();
        rows.sort_unstable();
        Self {
            len: rows.len(),
            columns: self.columns.iter().map(|column| column.as_ref().map(|codes| codes.select(&rows))).collect(),
            masses: self.masses.as_ref().map(|masses| select(masses, &rows)),
        }
    }

    /// One row number for each distinct row, with how often it occurs.
    pub fn distinct(&self) -> Vec<(usize, usize)> {
        let content = |row: usize| self.columns.iter().flatten().map(move |codes| codes.get(row));
        let mut found: Vec<(usize, usize)> = Vec::new();
        for run in self.by_content().collect_vec().chunk_by(|a, b| a >> 32 == b >> 32) {
            interrupt::check();
            let start = found.len();
            for row in run.iter().map(|&key| key as u32 as usize) {
                match found[start..].iter_mut().find(|(other, _)| content(*other).eq(content(row))) {
                    Some((_, count)) => *count += 1,
                    None => found.push((row, 1)),
                }
            }
        }
        found
    }
}
