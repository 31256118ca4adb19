//! The counts of a family across relations.
//!
//! A family is LR-learnable when some relation holds all of it. Those relations are its *cover*.

use crate::data::counter::Counter;
use crate::data::rows::Rows;
use crate::data::table::{Scope, Table};
use crate::network::combinations;
use itertools::Itertools;
use smallvec::SmallVec;
use std::borrow::Cow;

/// A sparse table over some parents and then their child.
pub struct Family {
    table: Table,
    /// The child's number of states.
    pub size: usize,
}

/// A combination of parents that occurs: one row of a family's table.
pub struct Combination<'a> {
    pub index: usize,
    pub total: f64,
    first_cell: u32,
    cells: &'a [(u32, f64)],
}

impl Combination<'_> {
    /// The states of the child that occur, with their counts.
    pub fn counts(&self) -> impl Iterator<Item = (usize, f64)> {
        self.cells.iter().map(|&(cell, count)| ((cell - self.first_cell) as usize, count))
    }
}

/// The rows that occur in a table whose child has `size` states.
pub fn rows(mut cells: &[(u32, f64)], size: usize) -> impl Iterator<Item = Combination<'_>> + Clone {
    std::iter::from_fn(move || {
        let index = cells.first()?.0 / size as u32;
        let first_cell = index * size as u32;
        let own = cells.iter().take_while(|(cell, _)| cell - first_cell < size as u32);
        let (length, total) = own.fold((0, 0.0), |(length, total), (_, count)| (length + 1, total + count));
        Some(Combination { index: index as usize, total, first_cell, cells: cells.split_off(..length)? })
    })
}

impl Family {
    pub fn new(table: Table) -> Self {
        let size = *table.scope().sizes().last().expect("a family has a child");
        Self { table: table.into_sparse(), size }
    }

    /// The sum of a cover's tables, scaled to the total of the largest. People who are in two
    /// relations then count once, which keeps a flexible score from overfitting.
    pub fn of_cover(mut tables: impl ExactSizeIterator<Item = Table>) -> Self {
        let mut sum = tables.next().expect("a cover is not empty");
        if tables.len() > 0 {
            let mut largest = sum.total();
            tables.for_each(|table| (largest, sum) = (largest.max(table.total()), sum.plus(&table)));
            sum.scale(largest / sum.total());
        }
        Self::new(sum)
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The cells that are not zero, in order.
    pub fn cells(&self) -> &[(u32, f64)] {
        let Cow::Borrowed(cells) = self.table.nonzero() else { unreachable!("the table is sparse") };
        cells
    }

    pub fn rows(&self) -> impl Iterator<Item = Combination<'_>> {
        rows(self.cells(), self.size)
    }

    pub fn listed_rows(&self) -> Vec<Combination<'_>> {
        let mut rows = Vec::with_capacity(self.cells().len().min(self.table.scope().cells() / self.size));
        rows.extend(self.rows());
        rows
    }

    /// The scope whose cells are the rows of the table.
    pub fn parents(&self) -> Scope {
        self.table.scope().axes().take(self.parent_sizes().len()).collect()
    }

    pub fn parent_sizes(&self) -> &[usize] {
        self.table.scope().sizes().split_last().expect("a family has a child").1
    }
}

pub struct Counts<'a> {
    pub relations: &'a [&'a Rows],
    pub sizes: &'a [usize],
    pub population: Option<usize>,
    /// The relations that are tables of totals, which the others have been raked to.
    pub published: Vec<usize>,
    /// The effective rows of each relation.
    pub totals: Vec<f64>,
    /// For each variable, the relations that hold it.
    holders: Vec<Vec<usize>>,
    counters: Vec<Counter<'a>>,
}

impl<'a> Counts<'a> {
    pub fn new(relations: &'a [&'a Rows], sizes: &'a [usize], population: Option<usize>) -> Self {
        let counters = relations.iter().map(|rows| Counter::new(rows, sizes)).collect();
        Self {
            relations,
            sizes,
            population,
            published: Vec::new(),
            totals: relations.iter().map(|rows| rows.total()).collect(),
            holders: (0..sizes.len()).map(|own| relations.iter().positions(|rows| rows.holds(own)).collect()).collect(),
            counters,
        }
    }

    /// The rows of the largest relation.
    pub fn most_rows(&self) -> f64 {
        self.totals.iter().copied().fold(0.0, f64::max)
    }

    /// The number of cells in a family's table.
    pub fn table_cells(&self, child: usize, parents: &[usize]) -> f64 {
        combinations(self.sizes, parents.iter().copied().chain([child]))
    }

    /// The relations that hold the family. A variable of the population is learned from that
    /// relation alone. Totals serve only their own variables, and families that span several samples.
    pub fn cover(&self, child: usize, parents: &[usize]) -> SmallVec<[usize; 8]> {
        let only = self.population.filter(|&population| self.relations[population].holds(child));
        let holds_all = |rows: &Rows| rows.holds(child) && parents.iter().all(|&parent| rows.holds(parent));
        let members = parents.iter().chain([&child]).map(|&member| &self.holders[member][..]);
        let allowed = if only.is_some() { only.as_slice() } else { members.min_by_key(|own| own.len()).unwrap_or(&[]) };
        let mut cover: SmallVec<_> = allowed.iter().copied().filter(|&own| holds_all(self.relations[own])).collect();
        let is_sample = |relation: &usize| !self.published.contains(relation);
        let is_sampled = |&own: &usize| self.holders[own].iter().any(is_sample);
        if !self.published.is_empty()
            && is_sampled(&child)
            && (cover.iter().any(is_sample) || !parents.iter().all(is_sampled))
        {
            cover.retain(|relation| is_sample(relation));
        }
        cover
    }

    /// One relation's counts of a family.
    pub fn within(&self, relation: usize, child: usize, parents: &[usize]) -> Table {
        self.counters[relation].table(&Scope::new(parents.iter().copied().chain([child]), self.sizes))
    }

    /// See [`Family::of_cover`]. The cover must not be empty.
    pub fn family(&self, child: usize, parents: &[usize]) -> Family {
        let cover = self.cover(child, parents);
        Family::of_cover(cover.into_iter().map(|relation| self.within(relation, child, parents)))
    }
}
