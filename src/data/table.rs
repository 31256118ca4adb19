//! Counts or probabilities over some variables.
//!
//! Cells are numbered with the last variable of the scope varying fastest.

use crate::error::{Result, verify};
use itertools::{EitherOrBoth, Itertools};
use ndarray::{ArrayD, IxDyn};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::borrow::Cow;

/// The most probabilities in all tables of one model.
pub const MAX_MODEL_CELLS: usize = 1 << 25;
/// Counts and factors lie within this, so that no sum or product of them overflows.
pub const LARGEST: f64 = 1e100;

/// One number for each variable of a scope.
pub type PerVariable = SmallVec<[usize; 8]>;
/// The cells of a table that are not zero, in order, with their values.
pub type Sparse = Vec<(u32, f64)>;

/// Distinct variables, in the order of a table's axes, with their numbers of states.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    variables: PerVariable,
    sizes: PerVariable,
}

impl Scope {
    /// `sizes` has an entry for every variable of the model.
    #[inline]
    pub fn new(variables: impl IntoIterator<Item = usize>, sizes: &[usize]) -> Self {
        variables.into_iter().map(|variable| (variable, sizes[variable])).collect()
    }

    pub fn variables(&self) -> &[usize] {
        &self.variables
    }

    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// Each variable with its number of states.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + ExactSizeIterator + Clone {
        self.variables.iter().copied().zip(self.sizes.iter().copied())
    }

    /// The number of cells, or `usize::MAX` if there are more.
    pub fn cells(&self) -> usize {
        self.sizes.iter().fold(1, |cells, &size| cells.saturating_mul(size))
    }

    /// For each variable, the distance between the cells of two neighbouring states.
    pub fn strides(&self) -> PerVariable {
        let mut rest = self.cells();
        self.sizes
            .iter()
            .map(|size| {
                rest /= size;
                rest
            })
            .collect()
    }

    /// The cell in which each variable has the `state` given.
    #[inline]
    pub fn cell(&self, state: impl Fn(usize) -> usize) -> usize {
        self.axes().fold(0, |cell, (variable, size)| cell * size + state(variable))
    }

    /// The state of each variable in a cell.
    pub fn states(&self, mut cell: usize) -> PerVariable {
        let mut states = self.sizes.clone();
        states.iter_mut().rev().for_each(|state| (cell, *state) = (cell / *state, cell % *state));
        states
    }

    /// The variables that are kept, in the same order.
    pub fn filter(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        self.axes().filter(|(variable, _)| is_kept(*variable)).collect()
    }

    /// Gives, for a cell of this scope, the cell of `part` that it lies in. `part` has some of
    /// the same variables, in any order.
    pub fn projection(&self, part: &Self) -> impl Fn(usize) -> usize + use<> {
        let (own, theirs) = (self.strides(), part.strides());
        let step = |((variable, size), stride): ((usize, usize), usize)| {
            let place = self.variables.iter().position(|&other| other == variable).expect("a part of the scope");
            (own[place], size, stride)
        };
        let steps: SmallVec<[_; 8]> = part.axes().zip(theirs).map(step).collect();
        move |cell| steps.iter().map(|(own, size, stride)| cell / own % size * stride).sum()
    }

    /// Checks a scope that was decoded, against the `sizes` of the model's variables.
    pub fn validate(&self, sizes: &[usize]) -> Result<()> {
        let are_known = self.variables.iter().map(|&variable| sizes.get(variable)).eq(self.sizes.iter().map(Some));
        verify(are_known && self.variables.iter().all_unique() && self.cells() <= u32::MAX as usize, "scope")
    }
}

impl FromIterator<(usize, usize)> for Scope {
    /// From each variable with its number of states.
    #[inline]
    fn from_iter<I: IntoIterator<Item = (usize, usize)>>(axes: I) -> Self {
        let (variables, sizes) = axes.into_iter().unzip();
        Self { variables, sizes }
    }
}

#[derive(Clone, Debug)]
enum Cells {
    Dense(ArrayD<f64>),
    Sparse(Sparse),
}

/// It is stored and sent as a sparse one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(Scope, Sparse)", into = "(Scope, Sparse)")]
pub struct Table {
    scope: Scope,
    cells: Cells,
}

impl From<(Scope, Sparse)> for Table {
    fn from((scope, cells): (Scope, Sparse)) -> Self {
        Self::sparse(scope, cells)
    }
}

impl From<Table> for (Scope, Sparse) {
    fn from(table: Table) -> Self {
        let Table { scope, cells: Cells::Sparse(cells) } = table.into_sparse() else { unreachable!("it is sparse") };
        (scope, cells)
    }
}

impl Table {
    pub fn sparse(scope: Scope, cells: Sparse) -> Self {
        Self { scope, cells: Cells::Sparse(cells) }
    }

    /// `cells` has a value for every cell of the scope.
    pub fn dense(scope: Scope, cells: Vec<f64>) -> Self {
        let cells = ArrayD::from_shape_vec(IxDyn(scope.sizes()), cells).expect("one value for each cell");
        Self { scope, cells: Cells::Dense(cells) }
    }

    /// The sum of `cells`, which may come in any order and more than once.
    pub fn summed(scope: Scope, cells: impl ExactSizeIterator<Item = (usize, f64)>) -> Self {
        if scope.cells() <= 8 * cells.len() {
            let mut sums = vec![0.0; scope.cells()];
            cells.for_each(|(cell, value)| sums[cell] += value);
            return Self::dense(scope, sums);
        }
        let cells = cells.filter(|(_, value)| *value != 0.0).map(|(cell, value)| (cell as u32, value));
        let add = |a: (u32, f64), b: (u32, f64)| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) };
        Self::sparse(scope, cells.sorted_by_key(|(cell, _)| *cell).coalesce(add).collect())
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The cells that are not zero, in order. A sparse table lends them.
    #[inline]
    pub fn nonzero(&self) -> Cow<'_, [(u32, f64)]> {
        match &self.cells {
            Cells::Sparse(cells) => Cow::Borrowed(cells),
            Cells::Dense(cells) => (0..).zip(cells.iter().copied()).filter(|(_, value)| *value != 0.0).collect(),
        }
    }

    /// Every cell, in order. A dense table lends them.
    pub fn values(&self) -> Cow<'_, [f64]> {
        match &self.cells {
            Cells::Dense(cells) => Cow::Borrowed(cells.as_slice().expect("tables have standard layout")),
            Cells::Sparse(cells) => {
                let mut values = vec![0.0; self.scope.cells()];
                cells.iter().for_each(|&(cell, value)| values[cell as usize] = value);
                Cow::Owned(values)
            }
        }
    }

    pub fn into_sparse(self) -> Self {
        match self.cells {
            Cells::Sparse(_) => self,
            Cells::Dense(_) => Self { cells: Cells::Sparse(self.nonzero().into_owned()), scope: self.scope },
        }
    }

    /// Makes the table dense, to work on it with an axis for each variable.
    pub fn array_mut(&mut self) -> &mut ArrayD<f64> {
        if let Cells::Sparse(_) = self.cells {
            *self = Self::dense(self.scope.clone(), self.values().into_owned());
        }
        let Cells::Dense(cells) = &mut self.cells else { unreachable!("it is dense") };
        cells
    }

    pub fn get(&self, cell: usize) -> f64 {
        match &self.cells {
            Cells::Dense(_) => self.values()[cell],
            Cells::Sparse(cells) => {
                cells.binary_search_by_key(&cell, |own| own.0 as usize).map_or(0.0, |at| cells[at].1)
            }
        }
    }

    pub fn total(&self) -> f64 {
        match &self.cells {
            Cells::Dense(cells) => cells.sum(),
            Cells::Sparse(cells) => cells.iter().map(|(_, value)| value).sum(),
        }
    }

    pub fn scale(&mut self, by: f64) {
        match &mut self.cells {
            Cells::Dense(cells) => *cells *= by,
            Cells::Sparse(cells) => cells.iter_mut().for_each(|(_, value)| *value *= by),
        }
    }

    /// The sum with another table of the same scope.
    pub fn plus(&self, other: &Self) -> Self {
        let add = |both: EitherOrBoth<&(u32, f64)>| both.map_any(|a| *a, |b| *b).reduce(|a, b| (a.0, a.1 + b.1));
        let (own, theirs) = (self.nonzero(), other.nonzero());
        Self::sparse(self.scope.clone(), own.iter().merge_join_by(&*theirs, |a, b| a.0.cmp(&b.0)).map(add).collect())
    }

    /// The table over `part` of the variables, in any order, with the others summed out.
    pub fn sum_to(&self, part: Scope) -> Self {
        let project = self.scope.projection(&part);
        Self::summed(part, self.nonzero().iter().map(|&(cell, value)| (project(cell as usize), value)))
    }

    /// The cells that are not zero, by combinations of all variables but the last. Those that
    /// have no such cell are left out.
    pub fn for_each_row(&self, mut visit: impl FnMut(usize, &[(u32, f64)])) {
        let size = self.scope.sizes.last().map_or(1, |&size| size as u32);
        self.nonzero().chunk_by(|a, b| a.0 / size == b.0 / size).for_each(|row| visit((row[0].0 / size) as usize, row));
    }

    /// Pearson's statistic for the independence of a pair's variables, and its degrees of freedom.
    pub fn chi_square(&self) -> (f64, f64) {
        let (cells, width) = (self.nonzero(), self.scope.sizes[1]);
        let (mut rows, mut columns) = (vec![0.0; self.scope.sizes[0]], vec![0.0; width]);
        for &(cell, count) in cells.iter() {
            rows[cell as usize / width] += count;
            columns[cell as usize % width] += count;
        }
        let ratios = cells
            .iter()
            .map(|&(cell, count)| count * count / (rows[cell as usize / width] * columns[cell as usize % width]));
        let freedom = |sums: &[f64]| sums.iter().filter(|&&sum| sum > 0.0).count().saturating_sub(1) as f64;
        (self.total() * (ratios.sum::<f64>() - 1.0), freedom(&rows) * freedom(&columns))
    }

    /// Checks a table of counts that was decoded, against the `sizes` of the model's variables.
    pub fn validate(&self, sizes: &[usize]) -> Result<()> {
        self.scope.validate(sizes)?;
        let cells = self.nonzero();
        let is_count =
            |&(cell, count): &(u32, f64)| (cell as usize) < self.scope.cells() && count > 0.0 && count <= LARGEST;
        verify(cells.is_sorted_by(|a, b| a.0 < b.0) && cells.iter().all(is_count), "counts")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::Axis;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn margins_equal_those_of_ndarray(sizes in [1..5usize, 1..40usize, 1..4usize], filled in 1..30usize) {
            let scope = Scope::new(0..3, &sizes);
            let values = (0..scope.cells()).map(|cell| if cell * 7 % 30 < filled { cell as f64 } else { 0.0 });
            let mut table = Table::dense(scope.clone(), values.collect());
            let wanted = table.array_mut().sum_axis(Axis(1)).reversed_axes().iter().copied().collect_vec();
            for table in [table.clone().into_sparse(), table] {
                prop_assert_eq!(table.sum_to(Scope::new([2, 0], &sizes)).values().to_vec(), wanted.clone());
                prop_assert_eq!(table.plus(&table).total(), 2.0 * wanted.iter().sum::<f64>());
            }
            let last = scope.cells() - 1;
            prop_assert_eq!(scope.cell(|variable| scope.states(last)[variable]), last);
        }
    }
}
