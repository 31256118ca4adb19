//! A probability table while it is being read.

use super::malformed;
use crate::error::{Error, Result};
use crate::interrupt;
use crate::network::conditional::normalize;
use crate::text::{list, quoted, suggestion};
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

/// How far from 1 rounding in a file may take the sum of a row.
const ROUNDING: f64 = 0.02 + EXACT;
/// A row whose sum is this near to 1 is left as it is, so that an export reads back unchanged.
const EXACT: f64 = 1e-11;

/// The name and states by which a file refers to a variable.
pub struct Axis {
    pub name: String,
    states: Vec<String>,
    positions: HashMap<String, usize>,
}

pub struct Draft<'a> {
    child: &'a Axis,
    parents: Vec<&'a Axis>,
    cells: Vec<f64>,
    listed: FixedBitSet,
    /// The row for combinations of parents that are not listed.
    default: Option<Vec<f64>>,
    /// Whether rows that are not listed follow from the others by a noisy MAX.
    pub is_noisy_max: bool,
}

fn probability(word: &str) -> Result<f64> {
    let number = word.parse::<f64>().ok().filter(|number| (0.0..=1.0 + ROUNDING).contains(number));
    number.map(f64::abs).ok_or_else(|| malformed(format!("expected a probability, found {}", quoted(word))))
}

impl Axis {
    pub fn new(name: String, states: Vec<String>) -> Self {
        Self { name, positions: states.iter().cloned().zip(0..).collect(), states }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    fn position(&self, state: &str) -> Result<usize> {
        self.positions.get(state).copied().ok_or_else(|| {
            malformed(format!("variable {} has no state {}", quoted(&self.name), quoted(state))).hint(suggestion(
                state,
                self.states.iter().map(String::as_str),
                "states",
            ))
        })
    }
}

impl<'a> Draft<'a> {
    pub fn new(child: &'a Axis, parents: Vec<&'a Axis>) -> Self {
        let rows = parents.iter().map(|parent| parent.len()).product();
        let (cells, listed) = (vec![0.0; rows * child.len()], FixedBitSet::with_capacity(rows));
        Self { child, parents, cells, listed, default: None, is_noisy_max: false }
    }

    pub fn parent_count(&self) -> usize {
        self.parents.len()
    }

    /// Adds a number to those of an entry, which cannot have more than the whole table.
    pub fn push(&self, numbers: &mut Vec<f64>, word: &str) -> Result<()> {
        numbers.push(probability(word)?);
        if numbers.len() <= self.cells.len() {
            return Ok(());
        }
        let (name, cells) = (quoted(&self.child.name), self.cells.len());
        Err(malformed(format!("the table of variable {name} has more than {cells} probabilities")))
    }

    /// Sets the row for one state of each parent.
    pub fn set_row(&mut self, states: &[impl AsRef<str>], numbers: &[f64]) -> Result<()> {
        let mut row = 0;
        for (parent, state) in self.parents.iter().zip(states) {
            row = row * parent.len() + parent.position(state.as_ref())?;
        }
        check_length(numbers, self.child.len(), || self.describe(row))?;
        self.store(row, numbers.iter().copied())
    }

    pub fn set_default(&mut self, mut numbers: Vec<f64>) -> Result<()> {
        let describe = || format!("the default row of variable {}", quoted(&self.child.name));
        if self.default.is_some() {
            return Err(malformed(format!("{} is given twice", describe())));
        }
        check_length(&numbers, self.child.len(), describe)?;
        settle(&mut numbers).map_err(|sum| malformed(format!("{} sums to {sum}, not 1", describe())))?;
        self.default = Some(numbers);
        Ok(())
    }

    /// Sets every row. The last parent varies faster than the others, and the child either
    /// faster or slower than all of them.
    pub fn set_table(&mut self, numbers: &[f64], child_is_fastest: bool) -> Result<()> {
        check_length(numbers, self.cells.len(), || format!("the table of variable {}", quoted(&self.child.name)))?;
        let (rows, size) = (self.listed.len(), self.child.len());
        let (row_step, state_step) = if child_is_fastest { (size, 1) } else { (1, rows) };
        (0..rows)
            .try_for_each(|row| self.store(row, (0..size).map(|state| numbers[row * row_step + state * state_step])))
    }

    /// Every cell, with the child varying fastest.
    pub fn finish(mut self) -> Result<Vec<f64>> {
        let size = self.child.len();
        for row in self.listed.zeroes() {
            interrupt::check();
            let numbers = match &self.default {
                Some(default) => default.clone(),
                None if self.is_noisy_max => self.noisy_max(row)?,
                None => return Err(self.missing(row)),
            };
            self.cells[row * size..][..size].copy_from_slice(&numbers);
        }
        Ok(self.cells)
    }

    fn store(&mut self, row: usize, numbers: impl Iterator<Item = f64>) -> Result<()> {
        interrupt::check();
        if self.listed.put(row) {
            return Err(malformed(format!("{} is given twice", self.describe(row))));
        }
        let cells = &mut self.cells[row * self.child.len()..][..self.child.len()];
        cells.iter_mut().zip(numbers).for_each(|(cell, number)| *cell = number);
        settle(cells).map_err(|sum| malformed(format!("{} sums to {sum}, not 1", self.describe(row))))
    }

    fn listed_row(&self, row: usize) -> Result<&[f64]> {
        if !self.listed.contains(row) {
            return Err(self.missing(row));
        }
        Ok(&self.cells[row * self.child.len()..][..self.child.len()])
    }

    /// The child is the highest of the states that a leak and each parent cause on their own. The
    /// first row is the leak alone, and a row with one parent out of its first state is that
    /// parent together with the leak, which is therefore divided out.
    fn noisy_max(&self, row: usize) -> Result<Vec<f64>> {
        let leak = self.listed_row(0)?;
        let mut at_most: Vec<f64> = cumulative(leak).collect();
        for (_, state, step) in self.states_of(row).filter(|(_, state, _)| *state > 0) {
            let alone = cumulative(self.listed_row(state * step)?);
            for ((product, alone), leak) in at_most.iter_mut().zip(alone).zip(cumulative(leak)) {
                *product *= (alone / leak).min(1.0);
            }
        }
        // Listed rows that no noisy MAX gives exactly could otherwise make a probability negative.
        let mut reached = 0.0;
        for cell in &mut at_most {
            (*cell, reached) = ((*cell - reached).max(0.0), cell.max(reached));
        }
        normalize(&mut at_most);
        Ok(at_most)
    }

    /// For each parent, from the last: its state in `row`, and the rows between two of its states.
    fn states_of(&self, row: usize) -> impl Iterator<Item = (&Axis, usize, usize)> {
        self.parents.iter().rev().scan(1, move |next_step, &parent| {
            let step = std::mem::replace(next_step, *next_step * parent.len());
            Some((parent, row / step % parent.len(), step))
        })
    }

    fn missing(&self, row: usize) -> Error {
        malformed(format!("{} is missing", self.describe(row)))
    }

    fn describe(&self, row: usize) -> String {
        let name = quoted(&self.child.name);
        if self.parents.is_empty() {
            return format!("the distribution of variable {name}");
        }
        let states: Vec<String> = self.states_of(row).map(|(parent, state, _)| quoted(&parent.states[state])).collect();
        format!("row ({}) of variable {name}", list(states.iter().rev()))
    }
}

fn cumulative(row: &[f64]) -> impl Iterator<Item = f64> {
    row.iter().scan(0.0, |sum, cell| {
        *sum += cell;
        Some(*sum)
    })
}

fn check_length(numbers: &[f64], wanted: usize, describe: impl Fn() -> String) -> Result<()> {
    if numbers.len() == wanted {
        return Ok(());
    }
    Err(malformed(format!("{} needs {wanted} probabilities but has {}", describe(), numbers.len())))
}

/// Scales a row to sum to 1, or returns its sum if that is too far off.
fn settle(row: &mut [f64]) -> std::result::Result<(), f32> {
    let sum: f64 = row.iter().sum();
    if (sum - 1.0).abs() > ROUNDING {
        return Err(sum as f32);
    }
    if (sum - 1.0).abs() > EXACT {
        normalize(row);
    }
    Ok(())
}
