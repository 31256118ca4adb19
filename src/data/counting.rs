//! Tables and sums of some rows. Rows in memory and the blocks of a second pass are counted alike.

use super::codes::{Codes, either_width, index};
use super::counter::Counter;
use super::kernels::{self, Term};
use super::rows::Rows;
use super::table::{Scope, Table};
use crate::error::{Result, verify};
use crate::{interrupt, parallel};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// So many rows are summed by every axis while they are in cache.
const BLOCK_ROWS: usize = 8192;

/// The value of each row in a numeric column. NaN stands for NULL.
#[derive(Clone, Debug)]
pub enum Numbers {
    Listed(Codes, Vec<f64>),
    Plain(Vec<f64>),
}

impl Numbers {
    pub fn values(&self) -> Cow<'_, [f64]> {
        match self {
            Self::Listed(codes, points) => {
                either_width!(codes, codes => codes.iter().map(|&code| points[index(code)]).collect())
            }
            Self::Plain(values) => Cow::Borrowed(values),
        }
    }

    /// The `code` of each row's value, which is below `size`.
    pub fn encode(&self, size: usize, code: impl Fn(f64) -> u16) -> Codes {
        match self {
            Self::Listed(codes, points) => codes.clone().translate(&points.iter().copied().map(code).collect_vec()),
            Self::Plain(values) => Codes::collect(size, values.iter().copied().map(code)),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Listed(codes, _) => codes.bytes(),
            Self::Plain(values) => size_of_val(&values[..]),
        }
    }
}

/// What to count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counting {
    pub scopes: Vec<Scope>,
    /// Each is a numeric variable, and the axis by whose groups it is summed.
    pub sums: Vec<(usize, usize)>,
    /// A row's mass is first multiplied by its cell in each of these.
    pub factors: Vec<Table>,
}

/// Of the known values in a group.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sum {
    pub rows: f64,
    pub mass: f64,
    /// Of mass times value.
    pub total: f64,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, other: &Self) {
        (self.rows, self.mass, self.total) = (self.rows + other.rows, self.mass + other.mass, self.total + other.total);
    }
}

/// In the order of the [`Counting`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Counted {
    pub tables: Vec<Table>,
    pub sums: Vec<Vec<Sum>>,
}

/// Each row's mass times its cell in each of the `factors`.
pub fn reweighted(rows: &Rows, factors: &[Table]) -> Vec<f64> {
    let mut masses = (0..rows.len).map(|row| rows.mass(row)).collect_vec();
    for table in factors {
        let factors = table.values();
        masses.iter_mut().zip(rows.cells(table.scope())).for_each(|(mass, cell)| *mass *= factors[cell as usize]);
    }
    masses
}

impl Counting {
    /// `rows` and `sizes` are by axis, and `numbers` by variable.
    pub fn count(&self, rows: &mut Rows, numbers: &[Option<Numbers>], sizes: &[usize]) -> Counted {
        let raw = (!self.factors.is_empty())
            .then(|| reweighted(rows, &self.factors))
            .map(|masses| rows.masses.replace(masses));
        let counter = Counter::new(rows, sizes);
        let tables = parallel::map(&self.scopes, |scope| counter.table(scope));
        let sums = parallel::map(self.sums.chunk_by(|a, b| a.0 == b.0), |of_one| {
            let values = numbers[of_one[0].0].as_ref().expect("only numbers are summed").values();
            sums(&values, rows, &of_one.iter().map(|&(_, axis)| (axis, sizes[axis])).collect_vec())
        });
        rows.masses = raw.unwrap_or(rows.masses.take());
        Counted { tables, sums: sums.into_iter().flatten().collect() }
    }

    pub fn nothing(&self, sizes: &[usize]) -> Counted {
        Counted {
            tables: self.scopes.iter().map(|scope| Table::sparse(scope.clone(), Vec::new())).collect(),
            sums: self.sums.iter().map(|&(_, axis)| vec![Sum::default(); sizes[axis]]).collect(),
        }
    }
}

/// The sums of `values` by each of some axes, which come with their sizes.
fn sums(values: &[f64], rows: &Rows, axes: &[(usize, usize)]) -> Vec<Vec<Sum>> {
    let copies = |size: usize| kernels::copies(size, rows.len);
    let mut sums = axes.iter().map(|&(_, size)| vec![Term::default(); size * copies(size)]).collect_vec();
    let mut terms = Vec::new();
    for (start, values) in (0..).step_by(BLOCK_ROWS).zip(values.chunks(BLOCK_ROWS)) {
        interrupt::check();
        terms.clear();
        terms.extend((start..).zip(values).map(|(row, &value)| {
            // Without a branch, since NULLs come at random.
            let (known, value) = std::hint::select_unpredictable(value.is_nan(), (0.0, 0.0), (1.0, value));
            Term([known, known * rows.mass(row), rows.mass(row) * value, 0.0])
        }));
        for (&(axis, size), sums) in axes.iter().zip(&mut sums) {
            either_width!(rows.column(axis), codes => kernels::add_terms(sums, copies(size), &codes[start..], &terms));
        }
    }
    let merged = |copies: &[Term]| {
        let [rows, mass, total] = std::array::from_fn(|part| copies.iter().map(|term| term.0[part]).sum());
        Sum { rows, mass, total }
    };
    axes.iter().zip(sums).map(|(&(_, size), sums)| sums.chunks_exact(copies(size)).map(merged).collect()).collect()
}

impl Counted {
    /// Adds the counts of other rows, which may have come from another process.
    pub fn append(&mut self, other: &Self, sizes: &[usize]) -> Result<()> {
        let has_scopes = self.tables.iter().map(Table::scope).eq(other.tables.iter().map(Table::scope));
        verify(has_scopes && self.sums.iter().map(Vec::len).eq(other.sums.iter().map(Vec::len)), "summary")?;
        verify(
            other.sums.iter().flatten().all(|sum| [sum.rows, sum.mass].iter().all(|own| (0.0..1e90).contains(own))),
            "sums",
        )?;
        for (table, more) in self.tables.iter_mut().zip(&other.tables) {
            interrupt::check();
            *table = more.validate(sizes).map(|()| table.plus(more))?;
        }
        self.sums.iter_mut().flatten().zip(other.sums.iter().flatten()).for_each(|(sum, more)| sum.add(more));
        Ok(())
    }

    pub fn scale(&mut self, by: f64) {
        self.tables.iter_mut().for_each(|table| table.scale(by));
        self.sums.iter_mut().flatten().for_each(|sum| (sum.mass, sum.total) = (sum.mass * by, sum.total * by));
    }
}
