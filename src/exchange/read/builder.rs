//! Makes a valid model of the variables and tables that a parser finds.

use super::draft::{Axis, Draft};
use super::{Parsed, check_count, malformed, weka};
use crate::data::value::Value;
use crate::data::variable::{MAX_STATES, Variable};
use crate::error::{Error, Result};
use crate::exchange::property;
use crate::interrupt;
use crate::network::conditional::{Conditional, Parameters};
use crate::network::graph::Graph;
use crate::network::{MAX_MODEL_CELLS, MAX_VARIABLES, Model};
use crate::text::{grouped, quoted, suggestion};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

/// A variable as a file declares it.
pub struct Declaration {
    offset: usize,
    pub name: String,
    states: Vec<String>,
    /// The value of the `lrbn` property, after its offset.
    description: Option<(usize, String)>,
    is_from_dxpress: bool,
}

/// The heading of a table: the child and its parents, by name.
pub struct Family {
    offset: usize,
    pub child: String,
    parents: Vec<String>,
}

struct Entry {
    offset: usize,
    axis: Axis,
    variable: Variable,
    /// The table, after its offset.
    table: Option<(usize, Conditional)>,
    /// DXpress writes no table for a variable that has no edges. Elsewhere, that is a damaged file.
    may_lack_table: bool,
}

/// Takes every variable first, and then the tables.
#[derive(Default)]
pub struct Builder {
    entries: Vec<Entry>,
    declared_names: HashMap<String, usize>,
    final_names: HashSet<String>,
    cells: f64,
}

/// Fails if a file has this many variables, or tables, or parents of one variable.
pub fn check_variables(count: usize) -> Result<()> {
    check_count(count, MAX_VARIABLES, "variables")
}

/// Fails if a variable declares this many states. One of them may stand for NULL.
pub fn check_states(count: usize) -> Result<()> {
    check_count(count.saturating_sub(1), MAX_STATES, "states of one variable")
}

impl Declaration {
    pub fn new(offset: usize) -> Self {
        Self { offset, name: String::new(), states: Vec::new(), description: None, is_from_dxpress: false }
    }

    pub fn add_state(&mut self, state: String) -> Result<()> {
        self.states.push(state);
        check_states(self.states.len())
    }

    pub fn add_property(&mut self, offset: usize, text: &str) {
        self.is_from_dxpress |= text.starts_with("observable =");
        if let Some(value) = property::value(text) {
            self.description.get_or_insert((offset, String::new())).1.push_str(value);
        }
    }

    fn check(&self) -> Result<()> {
        if self.name.trim().is_empty() {
            return Err(malformed("a variable has no name"));
        }
        // Evidence could not tell `1` from `1.0`, nor name a blank state.
        let values = self.states.iter().map(|state| Value::text(state)).collect_vec();
        let cause = match values.iter().duplicates().next() {
            _ if values.is_empty() => "no states".to_owned(),
            _ if values.contains(&Value::Null) => "a blank state".to_owned(),
            Some(repeated) => format!("the state {} twice", quoted(&repeated.to_string())),
            None => return Ok(()),
        };
        Err(malformed(format!("variable {} has {cause}", quoted(&self.name))))
    }

    fn variable(&self) -> Parsed<Variable> {
        let Self { offset, name, states, description, .. } = self;
        let Some((offset, value)) = description else {
            check_count(states.len(), MAX_STATES, "states of one variable").map_err(|error| error.at(*offset))?;
            return Ok(
                weka::binned(name, states).unwrap_or_else(|| Variable::from_labels(name.clone(), states.clone()))
            );
        };
        let fits = |variable: &Variable| variable.size() == states.len() || (variable.size(), states.len()) == (1, 2);
        property::restore(value, name, states).filter(fits).ok_or_else(|| stale_property(name).at(*offset))
    }
}

impl Family {
    pub fn new(offset: usize) -> Self {
        Self { offset, child: String::new(), parents: Vec::new() }
    }

    pub fn add_parent(&mut self, parent: String) -> Result<()> {
        self.parents.push(parent);
        check_variables(self.parents.len())
    }
}

impl Entry {
    /// Whether this is a constant that was exported with a second, impossible state.
    fn is_padded(&self) -> bool {
        self.variable.size() < self.axis.len()
    }
}

impl Builder {
    pub fn declare(&mut self, declaration: Declaration) -> Parsed<()> {
        interrupt::check();
        let offset = declaration.offset;
        check_variables(self.entries.len() + 1).and_then(|()| declaration.check()).map_err(|error| error.at(offset))?;
        let variable = declaration.variable()?;
        let Declaration { name, states, is_from_dxpress: may_lack_table, .. } = declaration;
        let twice = |name| malformed(format!("variable {} is declared twice", quoted(name))).at(offset);
        if self.declared_names.insert(name.clone(), self.entries.len()).is_some() {
            return Err(twice(&name));
        }
        if !self.final_names.insert(variable.name.clone()) {
            return Err(twice(&variable.name));
        }
        self.reserve(states.len() as f64).map_err(|error| error.at(offset))?;
        self.entries.push(Entry { offset, axis: Axis::new(name, states), variable, table: None, may_lack_table });
        Ok(())
    }

    /// Adds the table of `family`, whose numbers `fill` provides.
    pub fn define(&mut self, family: &Family, fill: impl FnOnce(&mut Draft) -> Parsed<()>) -> Parsed<()> {
        let here = |error: Error| error.at(family.offset);
        let (child, parents) = self.resolve(family).map_err(here)?;
        let rows: f64 = parents.iter().map(|&parent| self.entries[parent].axis.len() as f64).product();
        // Its first row was counted when the variable was declared.
        self.reserve((rows - 1.0) * self.entries[child].axis.len() as f64).map_err(here)?;

        let entry = &self.entries[child];
        let mut draft = Draft::new(&entry.axis, parents.iter().map(|&parent| &self.entries[parent].axis).collect());
        fill(&mut draft)?;
        let mut cells = draft.finish().map_err(here)?;
        if entry.is_padded() {
            if cells.chunks(2).any(|row| row[1] > 0.0) {
                return Err(here(stale_property(&family.child)));
            }
            cells = vec![1.0; rows as usize];
        }
        parents.iter().for_each(|&parent| self.entries[parent].may_lack_table = false);
        self.entries[child].table = Some((family.offset, given(parents, cells)));
        Ok(())
    }

    /// `end` is the offset of the end of the file.
    pub fn finish(self, end: usize) -> Parsed<Model> {
        if self.entries.is_empty() {
            return Err(malformed("the network has no variables").at(end));
        }
        let (mut variables, mut tables, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        for Entry { offset, axis, variable, table, may_lack_table } in self.entries {
            let missing = || malformed(format!("variable {} has no table", quoted(&axis.name))).at(offset);
            let uniform = || (offset, given(Vec::new(), vec![1.0 / variable.size() as f64; variable.size()]));
            let (offset, table) = table.or_else(|| may_lack_table.then(uniform)).ok_or_else(missing)?;
            variables.push(variable);
            tables.push(table);
            offsets.push(offset);
        }
        Graph::new(tables.iter().map(|table| &table.parents)).order().map_err(|variable| {
            let name = quoted(&variables[variable].name);
            malformed(format!("the graph has a cycle through variable {name}")).at(offsets[variable])
        })?;
        Ok(Model::bare(variables, tables))
    }

    fn resolve(&self, family: &Family) -> Result<(usize, Vec<usize>)> {
        let name = quoted(&family.child);
        let child = self.find(&family.child)?;
        let parents: Vec<usize> = family.parents.iter().map(|parent| self.find(parent)).try_collect()?;
        if self.entries[child].table.is_some() {
            return Err(malformed(format!("variable {name} has two tables")));
        }
        if let Some(parent) = family.parents.iter().duplicates().next() {
            return Err(malformed(format!("variable {name} has the parent {} twice", quoted(parent))));
        }
        match parents.iter().map(|&parent| &self.entries[parent]).find(|parent| parent.is_padded()) {
            Some(parent) => Err(stale_property(&parent.axis.name)),
            None => Ok((child, parents)),
        }
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.declared_names.get(name).copied().ok_or_else(|| {
            let mut error = malformed(format!("variable {} is not declared", quoted(name)));
            let names = self.entries.iter().map(|entry| entry.axis.name.as_str());
            error.hint = (!self.entries.is_empty()).then(|| suggestion(name, names, "variables"));
            error
        })
    }

    fn reserve(&mut self, cells: f64) -> Result<()> {
        self.cells += cells;
        let what = format!("cells in the tables (at least {})", grouped(self.cells.min(f64::MAX)));
        check_count(self.cells as usize, MAX_MODEL_CELLS, &what)
    }
}

fn given(parents: Vec<usize>, cells: Vec<f64>) -> Conditional {
    Conditional { parents, strengths: Vec::new(), parameters: Parameters::Given(cells) }
}

fn stale_property(name: &str) -> Error {
    malformed(format!("property lrbn does not fit variable {}", quoted(name)))
        .detail("The variable or the property has changed since it was exported.")
        .hint("Delete the property. The variable then has just the states that the file declares.")
}
