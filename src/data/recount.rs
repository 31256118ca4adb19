//! The second pass over a relation that did not fit in memory: exact counts of chosen families.

use super::table::MAX_MODEL_CELLS;
use super::value::Value;
use super::variable::{Place, Variable};
use crate::error::{Result, verify};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// One for each column read, with the encoder of that column alone.
    pub variables: Vec<Variable>,
    /// The axes of each table, as positions in `variables`.
    pub families: Vec<Vec<usize>>,
}

impl Request {
    /// The state of a value in a column. Only a volatile view has values without one, which the
    /// first pass did not see.
    pub fn state(&self, column: usize, value: &Value) -> Option<u16> {
        let variable = &self.variables[column];
        match variable.place(value) {
            Place::State(state) => Some(state),
            Place::Missing if variable.nullable => Some(variable.states.len() as u16),
            Place::Missing | Place::Unseen => None,
        }
    }

    /// The same families, in order, as requests of at most `most` variables. Each comes with the
    /// positions that its variables have here.
    pub fn split(&self, most: usize) -> Vec<(Vec<usize>, Self)> {
        let mut parts: Vec<(Vec<usize>, Self)> = Vec::new();
        for family in &self.families {
            let fits = |(axes, _): &(Vec<usize>, Self)| {
                axes.len() + family.iter().filter(|axis| !axes.contains(axis)).count() <= most
            };
            if !parts.last().is_some_and(fits) {
                parts.push((Vec::new(), Self { variables: Vec::new(), families: Vec::new() }));
            }
            let (axes, part) = parts.last_mut().expect("there is a part");
            let mut place = |axis: &usize| {
                axes.iter().position(|known| known == axis).unwrap_or_else(|| {
                    axes.push(*axis);
                    part.variables.push(self.variables[*axis].clone());
                    axes.len() - 1
                })
            };
            let family = family.iter().map(&mut place).collect();
            part.families.push(family);
        }
        parts
    }
}

/// For each family, the mass in every cell.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recount {
    pub tables: Vec<Vec<f64>>,
}

impl Recount {
    pub fn new(request: &Request) -> Result<Self> {
        request.variables.iter().try_for_each(Variable::validate)?;
        verify(request.families.iter().flatten().all(|&axis| axis < request.variables.len()), "families")?;
        let cells =
            |family: &Vec<usize>| family.iter().map(|&axis| request.variables[axis].size() as f64).product::<f64>();
        verify(request.families.iter().map(cells).sum::<f64>() <= 2.0 * MAX_MODEL_CELLS as f64, "table sizes")?;
        Ok(Self { tables: request.families.iter().map(|family| vec![0.0; cells(family) as usize]).collect() })
    }

    #[inline]
    pub fn count(&mut self, request: &Request, states: &[u16], mass: f64) {
        for (family, table) in request.families.iter().zip(&mut self.tables) {
            let step = |cell: usize, &axis: &usize| cell * request.variables[axis].size() + usize::from(states[axis]);
            table[family.iter().fold(0, step)] += mass;
        }
    }

    /// Adds the counts of other rows, which may have come from another process.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        verify(self.tables.iter().map(Vec::len).eq(other.tables.iter().map(Vec::len)), "summary")?;
        verify(other.tables.iter().flatten().all(|mass| (0.0..1e90).contains(mass)), "counts")?;
        self.tables.iter_mut().flatten().zip(other.tables.iter().flatten()).for_each(|(sum, mass)| *sum += mass);
        Ok(())
    }
}
