//! One table of counts, as it is stored.

use crate::data::table::{Scope, Table};
use crate::error::Result;
use serde::{Deserialize, Serialize};

/// What is in the cells that a margin does not list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unlisted {
    Nothing,
    /// The rest of the relation's rows, in any of them.
    Anywhere,
    /// The rest of the rows, in these groups of the first axis of a pair, or those of the second.
    Within([Vec<u16>; 2]),
}

#[derive(Clone, Debug)]
pub struct Margin {
    /// In effective rows.
    pub table: Table,
    pub unlisted: Unlisted,
}

/// Small integers take one byte each.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed {
    /// The cells that are left out before each one that is listed.
    gaps: Vec<u32>,
    counts: Counts,
    unlisted: Unlisted,
}

#[derive(Serialize, Deserialize)]
enum Counts {
    Whole(Vec<u32>),
    /// A factor, and each count as a multiple of it.
    Weighted(f64, Vec<f32>),
}

impl Margin {
    pub fn is_complete(&self) -> bool {
        self.unlisted == Unlisted::Nothing
    }

    /// About what it takes when stored.
    pub fn bytes(&self) -> usize {
        let cells = self.table.nonzero();
        cells.len() * if cells.iter().take(100).all(|(_, count)| count.fract() == 0.0) { 2 } else { 5 }
    }

    /// Whether a cell may have rows although it is not listed.
    pub fn is_open(&self, cell: usize) -> bool {
        match &self.unlisted {
            Unlisted::Nothing => false,
            Unlisted::Anywhere => true,
            Unlisted::Within([first, second]) => {
                let width = self.table.scope().sizes().last().map_or(1, |&size| size as u32);
                let has = |groups: &[u16], own: u32| groups.binary_search(&(own as u16)).is_ok();
                has(first, cell as u32 / width) || has(second, cell as u32 % width)
            }
        }
    }

    pub(super) fn pack(&self) -> Packed {
        let cells = self.table.nonzero();
        let gaps = cells.iter().scan(0, |next, &(cell, _)| Some(cell - std::mem::replace(next, cell + 1))).collect();
        let whole = cells.iter().map(|&(_, count)| Some(count as u32).filter(|&whole| f64::from(whole) == count));
        let counts = whole.collect::<Option<_>>().map(Counts::Whole).unwrap_or_else(|| {
            let largest = cells.iter().map(|(_, count)| *count).fold(0.0, f64::max);
            Counts::Weighted(
                largest,
                cells.iter().map(|(_, count)| ((count / largest) as f32).max(f32::MIN_POSITIVE)).collect(),
            )
        });
        Packed { gaps, counts, unlisted: self.unlisted.clone() }
    }

    pub(super) fn unpack(Packed { gaps, counts, unlisted }: Packed, scope: &Scope, sizes: &[usize]) -> Result<Self> {
        let cells = gaps.iter().scan(0u32, |next, &gap| {
            let cell = next.saturating_add(gap);
            *next = cell.saturating_add(1);
            Some(cell)
        });
        let cells = match counts {
            Counts::Whole(counts) => cells.zip(counts.into_iter().map(f64::from)).collect(),
            Counts::Weighted(unit, counts) => {
                cells.zip(counts.into_iter().map(|count| unit * f64::from(count))).collect()
            }
        };
        let table = Table::sparse(scope.clone(), cells);
        table.validate(sizes)?;
        Ok(Self { table, unlisted })
    }
}
