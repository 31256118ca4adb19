//! The rows of one relation, as states of the model's variables.

use super::codes::{Codes, either_width, select};
use super::kernels;
use super::scan::scramble;
use super::table::Scope;
use crate::{interrupt, parallel};
use itertools::Itertools;

/// So many rows are hashed at a time, and about so many sorted.
const HASHED_ROWS: usize = 1 << 16;
const SORTED_ROWS: usize = 1 << 21;

#[derive(Clone)]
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

    /// The cell of `scope` that each row lies in.
    pub fn cells(&self, scope: &Scope) -> Vec<u32> {
        let mut cells = vec![0; self.len];
        for (axis, size) in scope.axes() {
            either_width!(self.column(axis), codes => kernels::add_axis(&mut cells, size as u32, codes));
        }
        cells
    }

    fn states(&self, row: usize) -> impl Iterator<Item = usize> {
        self.columns.iter().flatten().map(move |codes| codes.get(row))
    }

    /// Every `step`th row number, in an order that depends only on what the rows hold: by a 64-bit
    /// hash of their states, and then by mass.
    pub(super) fn by_content(&self, step: usize) -> Vec<u32> {
        let mut hashes = vec![0; self.len];
        parallel::map((0..).step_by(HASHED_ROWS).zip(hashes.chunks_mut(HASHED_ROWS)), |(start, hashes)| {
            interrupt::check();
            for column in self.columns.iter().flatten() {
                either_width!(column, codes => kernels::mix(hashes, &codes[start..]));
            }
            hashes.iter_mut().for_each(|hash| *hash = scramble(*hash));
        });
        // One range of hashes at a time, to bound the memory.
        let slices = self.len.div_ceil(SORTED_ROWS) as u64;
        let (mut chosen, mut skipped) = (Vec::with_capacity(self.len.div_ceil(step)), 0);
        for slice in 0..slices {
            interrupt::check();
            // A key is the upper half of a row's hash, and then its number.
            let keys = (0..).zip(&hashes).map(|(row, &hash)| hash >> 32 << 32 | row);
            let mut keys = keys.filter(|key| ((key >> 32) * slices) >> 32 == slice).collect_vec();
            keys.sort_unstable();
            for run in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                if skipped < run.len() {
                    interrupt::check();
                    run.sort_unstable_by_key(|&key| {
                        (hashes[key as u32 as usize], self.mass(key as u32 as usize).to_bits())
                    });
                    chosen.extend(run[skipped..].iter().step_by(step).map(|&key| key as u32));
                }
                skipped = (skipped + step - run.len() % step) % step;
            }
        }
        chosen
    }

    /// One row in `step`. The choice depends on what the rows hold and not on their order.
    pub fn thinned(&self, step: usize) -> Self {
        let mut rows = self.by_content(step);
        rows.sort_unstable();
        self.select(&rows)
    }

    pub fn select(&self, rows: &[u32]) -> Self {
        Self {
            len: rows.len(),
            columns: self.columns.iter().map(|column| column.as_ref().map(|codes| codes.select(rows))).collect(),
            masses: self.masses.as_ref().map(|masses| select(masses, rows)),
        }
    }

    /// One row number for each distinct row, with how often it occurs.
    pub fn distinct(&self) -> Vec<(usize, usize)> {
        let rows = self.by_content(1).into_iter().map(|row| row as usize);
        let runs = rows.dedup_by_with_count(|&a, &b| self.states(a).eq(self.states(b)));
        runs.map(|(count, row)| (row, count)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

    /// Three columns, and a mass.
    type Content = [u16; 4];

    fn rows(contents: &[Content]) -> Rows {
        let column = |at: usize| Some(Codes::Wide(contents.iter().map(|row| row[at]).collect()));
        let masses = Some(contents.iter().map(|row| row[3].into()).collect());
        Rows { len: contents.len(), columns: (0..3).map(column).collect(), masses }
    }

    #[test]
    fn thinning_keeps_the_same_rows_in_any_order() {
        let rng = &mut SmallRng::seed_from_u64(1);
        // Among 400,000 different rows, about 19 pairs share half a hash. Equal rows differ in mass.
        for (len, states) in [(400_000, 60_000), (1_000, 3)] {
            let mut contents: Vec<Content> =
                (0..len).map(|_| std::array::from_fn(|_| rng.random_range(0..states))).collect();
            let [first, second] = [(); 2].map(|()| {
                contents.shuffle(rng);
                let kept = rows(&contents).thinned(2);
                let content = |row| (kept.states(row).collect_array::<3>(), kept.mass(row) as u16);
                (0..kept.len).map(content).sorted_unstable().collect_vec()
            });
            assert_eq!(first.len(), len / 2);
            assert!(first == second);
        }
    }

    #[test]
    fn distinct_rows_are_counted() {
        let rows = rows(&[[1, 2, 3, 1], [3, 2, 1, 1], [1, 2, 3, 5]]);
        let found = rows.distinct().into_iter().map(|(row, count)| (rows.column(0).get(row), count));
        assert_eq!(found.sorted().collect_vec(), [(1, 2), (3, 1)]);
    }
}
