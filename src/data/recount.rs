//! The second pass over a relation that did not fit in memory: exact counts, a block of rows at a time.

use super::codes::Codes;
use super::counting::{Counted, Counting, Numbers};
use super::groupings::Fine;
use super::rows::Rows;
use super::table::{MAX_MODEL_CELLS, Scope};
use super::value::Value;
use super::variable::{Place, Variable};
use crate::error::{Result, verify};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What the blocks of all requests of one pass take together, and the least and most rows of one.
const BLOCK_BYTES: usize = 16 << 20;
const BLOCK_ROWS: (usize, usize) = (1 << 10, 1 << 18);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// One for each column read, by its position in the model, with the encoder of that column alone.
    pub variables: BTreeMap<usize, Variable>,
    /// Of every axis of the model.
    pub sizes: Vec<usize>,
    pub countings: Vec<Counting>,
    /// So many requests share the pass.
    pub sharing: usize,
}

impl Request {
    fn variables_of(&self, axes: &[usize]) -> impl Iterator<Item = usize> {
        axes.iter().map(|axis| axis % (self.sizes.len() / 2))
    }

    /// The same counts as requests of at most `most` variables. Each keeps the order of its items,
    /// and the requests follow each other in that order.
    pub fn split(&self, most: usize) -> Vec<Self> {
        let empty = |counting: &Counting| Counting { factors: counting.factors.clone(), ..Counting::default() };
        let factors = self.countings.iter().flat_map(|counting| &counting.factors);
        let always: BTreeSet<usize> = factors.flat_map(|table| self.variables_of(table.scope().variables())).collect();
        let mut parts: Vec<(BTreeSet<usize>, Vec<Counting>)> = Vec::new();
        for (number, counting) in self.countings.iter().enumerate() {
            let mut add = |axes: &[usize], push: &dyn Fn(&mut Counting)| {
                let fits = |(read, _): &(BTreeSet<usize>, _)| {
                    read.len() + self.variables_of(axes).filter(|own| !read.contains(own)).count() <= most
                };
                if !parts.last().is_some_and(fits) {
                    parts.push((always.clone(), self.countings.iter().map(empty).collect()));
                }
                let (read, countings) = parts.last_mut().expect("there is a part");
                read.extend(self.variables_of(axes));
                push(&mut countings[number]);
            };
            counting.scopes.iter().for_each(|scope| add(scope.variables(), &|own| own.scopes.push(scope.clone())));
            counting.sums.iter().for_each(|&sum| add(&[sum.0, sum.1], &|own| own.sums.push(sum)));
        }
        let sharing = parts.len();
        let request = |(read, countings): (BTreeSet<usize>, _)| {
            let variables = read.into_iter().map(|position| (position, self.variables[&position].clone())).collect();
            Self { variables, sizes: self.sizes.clone(), countings, sharing }
        };
        parts.into_iter().map(request).collect()
    }

    fn validate(&self) -> Result<()> {
        self.variables.values().try_for_each(Variable::validate)?;
        let count = self.sizes.len() / 2;
        let groups = |axis: usize| {
            let variable = self.variables.get(&axis.checked_rem(count)?)?;
            if axis < count { Some(variable.size()) } else { Fine::of(variable).map(|fine| fine.states.len()) }
        };
        verify(
            self.variables.keys().all(|&position| position < count && groups(position) == Some(self.sizes[position])),
            "columns",
        )?;
        for Counting { scopes, sums, factors } in &self.countings {
            scopes.iter().try_for_each(|scope| scope.validate(&self.sizes))?;
            factors.iter().try_for_each(|table| table.validate(&self.sizes))?;
            verify(factors.iter().all(|table| table.scope().cells() <= MAX_MODEL_CELLS), "factors")?;
            let of_scopes =
                scopes.iter().chain(factors.iter().map(|table| table.scope())).flat_map(Scope::variables).copied();
            let mut axes =
                of_scopes.chain(sums.iter().flat_map(|&(number, axis)| [number.saturating_add(count), axis])).unique();
            verify(axes.all(|axis| axis < 2 * count && groups(axis) == Some(self.sizes[axis])), "axes")?;
        }
        Ok(())
    }
}

/// What a value is to the counts: its state, and on a binned scale its point, or NaN for NULL.
pub type Reading = (u16, f64);

/// Gathers rows, and counts them whenever it has enough.
pub struct Block {
    columns: Vec<(usize, Variable, Option<Fine>)>,
    /// For each column, the states of the rows so far, and their points if it is binned.
    cells: Vec<(Codes, Vec<f64>)>,
    masses: Vec<f64>,
    most_rows: usize,
}

impl Block {
    pub fn new(request: &Request) -> Self {
        let columns = request
            .variables
            .iter()
            .map(|(&position, variable)| (position, variable.clone(), Fine::of(variable)))
            .collect_vec();
        let row_bytes = 8 + columns.iter().map(|(.., fine)| if fine.is_some() { 12 } else { 2 }).sum::<usize>();
        let most_rows = (BLOCK_BYTES / request.sharing.max(1) / row_bytes).clamp(BLOCK_ROWS.0, BLOCK_ROWS.1);
        Self { cells: vec![Default::default(); columns.len()], columns, masses: Vec::new(), most_rows }
    }

    /// Only a volatile view has values without a reading, which the first pass did not see.
    pub fn read(&self, column: usize, value: &Value) -> Option<Reading> {
        let (_, variable, fine) = &self.columns[column];
        match variable.place(value) {
            Place::State(state) => {
                Some((state, if fine.is_some() { variable.counted_point(value, state, None)? } else { 0.0 }))
            }
            Place::Missing if variable.nullable => Some((variable.states.len() as u16, f64::NAN)),
            Place::Missing | Place::Unseen => None,
        }
    }

    #[inline]
    pub fn add(&mut self, row: &[Reading], mass: f64, request: &Request, recount: &mut Recount) -> Result<()> {
        for (((codes, points), (.., fine)), &(state, point)) in self.cells.iter_mut().zip(&self.columns).zip(row) {
            codes.push(state);
            if fine.is_some() {
                points.push(point);
            }
        }
        self.masses.push(mass);
        if self.masses.len() < self.most_rows { Ok(()) } else { self.flush(request, recount) }
    }

    /// Counts the rows that have been added since the last time.
    pub fn flush(&mut self, request: &Request, recount: &mut Recount) -> Result<()> {
        let (masses, count) = (std::mem::take(&mut self.masses), request.sizes.len() / 2);
        let (len, masses) = (masses.len(), masses.iter().any(|&mass| mass != 1.0).then_some(masses));
        let (mut rows, mut numbers) = (Rows { len, columns: vec![None; 2 * count], masses }, vec![None; count]);
        for ((position, _, fine), cells) in self.columns.iter().zip(&mut self.cells) {
            let (codes, points) = std::mem::take(cells);
            rows.columns[*position] = Some(codes);
            if let Some(fine) = fine {
                let points = numbers[*position].insert(Numbers::Plain(points));
                rows.columns[count + position] = Some(points.encode(fine.states.len(), |point| fine.group(point)));
            }
        }
        let mut both = recount.counted.iter_mut().zip(&request.countings).filter(|_| len > 0);
        both.try_for_each(|(counted, counting)| {
            counted.append(&counting.count(&mut rows, &numbers, &request.sizes), &request.sizes)
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recount {
    /// One for each counting of the request.
    pub counted: Vec<Counted>,
    sizes: Vec<usize>,
}

impl Recount {
    pub fn new(request: &Request) -> Result<Self> {
        request.validate()?;
        Ok(Self {
            counted: request.countings.iter().map(|counting| counting.nothing(&request.sizes)).collect(),
            sizes: request.sizes.clone(),
        })
    }

    /// Adds the counts of other rows, which may have come from another process.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        verify(self.counted.len() == other.counted.len(), "summary")?;
        self.counted.iter_mut().zip(&other.counted).try_for_each(|(own, more)| own.append(more, &self.sizes))
    }

    /// Adds the results of the next of the requests that [`Request::split`] made.
    pub fn extend(&mut self, next: Self) {
        for (own, Counted { tables, sums }) in self.counted.iter_mut().zip(next.counted) {
            own.tables.extend(tables);
            own.sums.extend(sums);
        }
    }
}
