//! Contingency tables of a relation's rows.
//!
//! Small tables come from bitmaps. Each variable's commonest state has none: the *core* of a set
//! of variables counts only the rows where all of them are in another state. Cores are cached,
//! and a table follows from those of its subsets by inclusion and exclusion, so a family that
//! overlaps earlier ones costs little. Large or weighted tables are counted row by row.

use super::codes::{Codes, either_width};
use super::kernels;
use super::rows::Rows;
use super::table::{Scope, Sparse, Table};
use crate::interrupt;
use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::sync::OnceLock;
use thread_local::ThreadLocal;

/// A variable with more states gets no bitmaps.
const BITMAP_STATES: usize = 17;
/// Bitmaps serve tables whose core has at most this many cells, on at most this many axes.
const CORE_CELLS: usize = 100;
const CORE_AXES: usize = 7;
/// Words of a bitmap, and rows, that are worked on at a time so that they stay in cache.
const BLOCK: usize = 512;
/// A table with more cells than this, and far more than rows, is counted by sorting.
const SORTED_CELLS: usize = 1 << 16;
/// The cache of cores is emptied when it holds this many bytes.
const CACHE_BYTES: usize = 16 << 20;

/// A variable and its stride in a table.
type Axis = (usize, usize);

struct Bitmaps {
    commonest: usize,
    /// Every other state, with its rows.
    others: Vec<(usize, Vec<u64>)>,
}

/// Threads may share it.
pub struct Counter<'a> {
    rows: &'a Rows,
    sizes: &'a [usize],
    /// For each variable that may have them. They are made when they are first needed.
    bitmaps: Vec<Option<OnceLock<Bitmaps>>>,
    caches: ThreadLocal<RefCell<Cache>>,
}

#[derive(Default)]
struct Cache {
    /// Where the core of each set of variables, packed in order, starts in `cores`.
    known: HashMap<u128, usize>,
    cores: Vec<u32>,
    scratch: Vec<u64>,
    /// All zeros between counts.
    tally: Vec<u32>,
}

impl Bitmaps {
    fn new(codes: &[u8], size: usize) -> Self {
        let mut others: Vec<_> = (0..size).map(|state| (state, kernels::bitmap(codes, state as u8))).collect();
        let commonest = others.iter().map(|(_, bits)| kernels::count_both(bits, bits)).position_max().unwrap_or(0);
        others.remove(commonest);
        Self { commonest, others }
    }
}

impl<'a> Counter<'a> {
    pub fn new(rows: &'a Rows, sizes: &'a [usize]) -> Self {
        let bitmaps = rows.columns.iter().zip(sizes).map(|(column, &size)| {
            (matches!(column, Some(Codes::Narrow(_))) && size <= BITMAP_STATES && rows.masses.is_none())
                .then(OnceLock::new)
        });
        Self { rows, sizes, bitmaps: bitmaps.collect(), caches: ThreadLocal::new() }
    }

    /// For so few tables that bitmaps would not pay.
    pub fn without_bitmaps(rows: &'a Rows, sizes: &'a [usize]) -> Self {
        Self { rows, sizes, bitmaps: sizes.iter().map(|_| None).collect(), caches: ThreadLocal::new() }
    }

    /// The effective rows in each cell of `scope`, as a sparse table.
    pub fn table(&self, scope: &Scope) -> Table {
        let (axes, cache) = (scope.variables(), &mut *self.caches.get_or_default().borrow_mut());
        interrupt::check();
        let core_cells = || {
            let mut sizes = axes.iter().map(|&axis| self.bitmaps[axis].as_ref().map(|_| self.sizes[axis] - 1));
            sizes.try_fold(1, |cells, size| Some(cells * size?.max(1)))
        };
        let is_small = axes.len() <= CORE_AXES && core_cells().is_some_and(|core| core <= CORE_CELLS);
        let cells = if is_small && self.rows.masses.is_none() {
            nonzero(&self.by_bitmaps(scope, cache))
        } else {
            self.by_rows(axes, scope.cells(), cache)
        };
        Table::sparse(scope.clone(), cells)
    }

    fn by_rows(&self, axes: &[usize], cells: usize, cache: &mut Cache) -> Sparse {
        let for_each_block = |visit: &mut dyn FnMut(usize, &[u32])| {
            let mut block = [0; 4 * BLOCK];
            for start in (0..self.rows.len).step_by(block.len()) {
                let block = &mut block[..(self.rows.len - start).min(4 * BLOCK)];
                block.fill(0);
                for &axis in axes {
                    let size = self.sizes[axis] as u32;
                    either_width!(self.rows.column(axis), codes => kernels::add_axis(block, size, &codes[start..]));
                }
                visit(start, block);
            }
        };
        if cells > SORTED_CELLS.max(16 * self.rows.len) {
            let mut found = Sparse::with_capacity(self.rows.len);
            for_each_block(&mut |start, block| {
                found.extend(block.iter().zip(start..).map(|(&cell, row)| (cell, self.rows.mass(row))))
            });
            found.sort_unstable_by_key(|(cell, _)| *cell);
            return found
                .chunk_by(|a, b| a.0 == b.0)
                .map(|run| (run[0].0, run.iter().map(|(_, mass)| mass).sum()))
                .collect();
        }
        if let Some(masses) = &self.rows.masses {
            let mut table = vec![0.0; cells];
            for_each_block(&mut |start, block| {
                block.iter().zip(&masses[start..]).for_each(|(&cell, mass)| table[cell as usize] += mass);
            });
            return nonzero(&table);
        }
        let copies = kernels::copies(cells, self.rows.len);
        cache.tally.resize(cache.tally.len().max((copies * cells).next_multiple_of(64)), 0);
        let tally = &mut cache.tally[..];
        for_each_block(&mut |_, block| {
            let (fours, rest) = block.as_chunks::<4>();
            let starts = [0, 1, 2, 3].map(|turn| turn % copies * cells);
            fours.iter().for_each(|four| (0..4).for_each(|turn| tally[starts[turn] + four[turn] as usize] += 1));
            rest.iter().for_each(|&cell| tally[cell as usize] += 1);
        });
        let (first, others) = tally[..copies * cells].split_at_mut(cells);
        for copy in others.chunks_exact_mut(cells) {
            first.iter_mut().zip(copy).for_each(|(sum, count)| *sum += std::mem::take(count));
        }
        let tally = &mut tally[..cells.next_multiple_of(64)];
        let mut table = Sparse::with_capacity(cells.min(self.rows.len));
        kernels::drain(tally.as_chunks_mut().0, &mut table);
        table
    }

    fn by_bitmaps(&self, scope: &Scope, cache: &mut Cache) -> Vec<f64> {
        if cache.cores.len() * 4 + cache.known.len() * 64 > CACHE_BYTES {
            cache.known.clear();
            cache.cores.clear();
        }
        let mut axes: SmallVec<[Axis; CORE_AXES]> = scope.variables().iter().copied().zip(scope.strides()).collect();
        axes.sort_unstable();

        // First, a variable's commonest state stands for "any state".
        let mut table = vec![0.0; scope.cells()];
        let corner: usize = axes.iter().map(|&(axis, stride)| self.of(axis).commonest * stride).sum();
        table[corner] = self.rows.len as f64;
        for subset in 1..1usize << axes.len() {
            let (mut chosen, mut length) = ([(0, 0); CORE_AXES], 0);
            for (place, &axis) in axes.iter().enumerate() {
                chosen[length] = axis;
                length += subset >> place & 1;
            }
            let chosen = &chosen[..length];
            let start = self.core(chosen, cache);
            self.scatter(&mut table, corner, chosen, &mut cache.cores[start..].iter());
        }

        for &(axis, stride) in &axes {
            let Bitmaps { commonest, others } = self.of(axis);
            for slab in table.chunks_exact_mut(stride * self.sizes[axis]) {
                for (state, _) in others {
                    (0..stride).for_each(|cell| slab[commonest * stride + cell] -= slab[state * stride + cell]);
                }
            }
        }
        table
    }

    fn of(&self, variable: usize) -> &Bitmaps {
        let (Some(bitmaps), Codes::Narrow(codes)) = (&self.bitmaps[variable], self.rows.column(variable)) else {
            unreachable!("only variables with bitmaps are counted by them")
        };
        bitmaps.get_or_init(|| Bitmaps::new(codes, self.sizes[variable]))
    }

    /// Writes a core over `axes` into its cells of `table`.
    fn scatter(&self, table: &mut [f64], cell: usize, axes: &[Axis], core: &mut std::slice::Iter<u32>) {
        let (axis, stride) = axes[0];
        let Bitmaps { commonest, others } = self.of(axis);
        for (state, _) in others {
            let cell = cell - commonest * stride + state * stride;
            match &axes[1..] {
                [] => table[cell] = core.next().copied().map_or(0.0, f64::from),
                rest => self.scatter(table, cell, rest, core),
            }
        }
    }

    /// Where the core of `variables` starts in `cache.cores`.
    fn core(&self, variables: &[Axis], cache: &mut Cache) -> usize {
        let key = variables.iter().fold(0, |key, &(variable, _)| key << 16 | (variable as u128 + 1));
        if let Some(&start) = cache.known.get(&key) {
            return start;
        }
        let bitmaps = variables.iter().map(|&(variable, _)| self.of(variable));
        let axes: SmallVec<[&Bitmaps; CORE_AXES]> = bitmaps.collect();
        let (start, cells) = (cache.cores.len(), axes.iter().map(|axis| axis.others.len()).product::<usize>());
        cache.cores.resize(start + cells, 0);
        let words = self.rows.len.div_ceil(512) * 8;
        cache.scratch.resize(CORE_AXES * BLOCK.min(words), 0);
        for from in (0..words).step_by(BLOCK).filter(|_| cells > 0) {
            let parts = cache.cores[start..].chunks_exact_mut(cells / axes[0].others.len());
            for (core, (_, bits)) in parts.zip(&axes[0].others) {
                descend(core, &bits[from..words.min(from + BLOCK)], &axes[1..], from, &mut cache.scratch);
            }
        }
        cache.known.insert(key, start);
        start
    }
}

fn nonzero(counts: &[f64]) -> Sparse {
    let mut cells = Sparse::with_capacity(counts.iter().filter(|&&count| count > 0.0).count());
    cells.extend((0..).zip(counts.iter().copied()).filter(|(_, count)| *count > 0.0));
    cells
}

/// Adds to `core` the rows of the block `within`, split by `axes`.
fn descend(core: &mut [u32], within: &[u64], axes: &[&Bitmaps], from: usize, scratch: &mut [u64]) {
    let Some((axis, rest)) = axes.split_first() else {
        return core[0] += kernels::count_both(within, within) as u32;
    };
    let (both, scratch) = scratch.split_at_mut(within.len());
    let cells = core.len() / axis.others.len();
    for (core, (_, bits)) in core.chunks_exact_mut(cells).zip(&axis.others) {
        if rest.is_empty() {
            core[0] += kernels::count_both(within, &bits[from..]) as u32;
        } else if kernels::intersect(both, within, &bits[from..]) {
            descend(core, both, rest, from, scratch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

    #[test]
    fn tables_equal_a_plain_count() {
        let rng = &mut SmallRng::seed_from_u64(1);
        let sizes = [1, 2, 2, 3, 4, 5, 17, 18, 300];
        for (len, is_weighted) in [(1, false), (513, false), (40_000, false), (3_000, true)] {
            let mut column = |size: usize| {
                let skewed = (0..len).map(|_| (rng.random::<f64>().powi(3) * size as f64) as usize);
                Some(Codes::collect(size, skewed.map(|state| ((state + 1) % size) as u16)))
            };
            let columns = sizes.iter().map(|&size| column(size)).collect();
            let masses = is_weighted.then(|| (0..len).map(|row| (row % 4) as f64).collect::<Vec<_>>());
            let rows = Rows { len, columns, masses };
            let counter = Counter::new(&rows, &sizes);
            for trial in 0..60 {
                let mut axes: Vec<usize> = (0..sizes.len() - trial % 4).collect();
                axes.shuffle(rng);
                axes.truncate(trial % 5 + 1);
                let mut wanted = vec![0.0; axes.iter().map(|&axis| sizes[axis]).product()];
                for row in 0..len {
                    let cell = axes.iter().fold(0, |cell, &axis| cell * sizes[axis] + rows.column(axis).get(row));
                    wanted[cell] += rows.masses.as_ref().map_or(1.0, |masses| masses[row]);
                }
                assert_eq!(counter.table(&Scope::new(axes.clone(), &sizes)).values(), wanted, "{axes:?} of {len} rows");
            }
        }
    }
}
