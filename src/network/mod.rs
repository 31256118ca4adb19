//! The network: its graph, its tables and its stored form.

pub mod across;
pub mod columns;
pub mod conditional;
pub mod doubts;
pub mod elimination;
pub mod finding;
pub mod format;
pub mod graph;
pub mod margins;
pub mod provenance;
pub mod session;
pub mod skips;

use crate::data::groupings::{BAND, Groupings, NO_VALUE, WHOLE_BIN};
use crate::data::label::name_key;
pub use crate::data::table::MAX_MODEL_CELLS;
use crate::data::table::Scope;
use crate::data::value::Value;
use crate::data::variable::{Place, Variable};
use crate::error::{Error, Kind, Result, verify};
use crate::text::{grouped, quoted, suggestion};
use conditional::{Conditional, Parameters};
use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use graph::Graph;
use itertools::Itertools;
use margins::Margins;
use ndarray::Array2;
use provenance::Provenance;
use serde::{Deserialize, Serialize};
use session::Session;
use skips::Skips;
use std::sync::OnceLock;

/// The most variables of one model.
pub const MAX_VARIABLES: usize = 5_000;

/// All that is stored of a model. Variables are known by their position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub variables: Vec<Variable>,
    /// One for each variable.
    pub tables: Vec<Conditional>,
    /// An order of all variables in which eliminating them is known to be affordable, or nothing.
    pub elimination: Vec<usize>,
    /// What the model was learned from; `None` if it was imported.
    pub provenance: Option<Provenance>,
    pub session: Session,
    /// `None` if they were not sought in the rows.
    pub skips: Option<Skips>,
    /// `None` if answers come from the bare network.
    pub margins: Option<Margins>,
    pub unseen: Unseen,
}

/// What becomes of a question that names a label which the model never saw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unseen {
    /// An error in JSON. A row gives NULL, with a warning.
    #[default]
    Error,
    /// It is no evidence, and as an event it never happens.
    Ignore,
    Null,
}

impl Model {
    /// Whether it was learned from rows by 0.2.0 or later, and not imported or stored in format 1.
    /// Only then does it know which values its rows had, and how they were read.
    #[inline]
    pub fn knows_its_rows(&self) -> bool {
        self.skips.is_some()
    }

    /// One that was not learned, and so has only its tables.
    pub fn bare(variables: Vec<Variable>, tables: Vec<Conditional>) -> Self {
        let (elimination, session, unseen) = Default::default();
        Self { variables, tables, elimination, provenance: None, session, skips: None, margins: None, unseen }
    }
}

/// A validated [`Model`], ready to be asked.
#[derive(Debug)]
pub struct Network {
    name: String,
    model: Model,
    sizes: Vec<usize>,
    groupings: Groupings,
    /// For each binned variable, the effective rows of each piece in the relation that has most.
    piece_rows: Vec<Vec<f64>>,
    order: Vec<usize>,
    children: Vec<Vec<usize>>,
    ancestors: Vec<FixedBitSet>,
    /// For each folded name, the variables that have it.
    names: HashMap<String, Vec<usize>>,
    probabilities: Vec<OnceLock<Array2<f64>>>,
}

/// The number of cells in a table over `variables`, which have these `sizes`.
#[inline]
pub fn combinations(sizes: &[usize], variables: impl IntoIterator<Item = usize>) -> f64 {
    variables.into_iter().map(|variable| sizes[variable] as f64).product()
}

impl Network {
    /// Checks everything that the rest of the crate relies on, since any bytes can reach the catalog.
    pub fn new(name: &str, model: Model) -> Result<Self> {
        let count = model.variables.len();
        verify((1..=MAX_VARIABLES).contains(&count) && model.tables.len() == count, "number of variables")?;
        model.variables.iter().try_for_each(Variable::validate)?;
        verify(model.variables.iter().map(|variable| &variable.name).all_unique(), "variable names")?;
        let sizes: Vec<usize> = model.variables.iter().map(Variable::size).collect();
        let mut cells = 0.0;
        for (table, &size) in model.tables.iter().zip(&sizes) {
            cells += table.validate(size, &sizes)?;
        }
        if cells > MAX_MODEL_CELLS as f64 {
            return Err(Error::limit(format!("the tables of model {} have {} cells", quoted(name), grouped(cells)))
                .detail(format!("The limit is {}.", grouped(MAX_MODEL_CELLS as f64))));
        }
        let is_order = model.elimination.is_empty() || model.elimination.iter().copied().sorted().eq(0..count);
        verify(is_order, "elimination order")?;
        model.provenance.iter().try_for_each(|provenance| provenance.validate(&sizes))?;
        model.skips.iter().try_for_each(|skips| skips.validate(&model.variables, &sizes))?;

        let groupings = Groupings::new(&model.variables);
        let relations = model.provenance.as_ref().map_or(&[][..], |provenance| &provenance.relations);
        verify(model.margins.is_none() || !relations.is_empty(), "margins")?;
        model.margins.iter().try_for_each(|margins| margins.validate(relations.len(), &groupings))?;
        let piece_rows = |variable: usize| {
            let marginals = relations.iter().filter_map(|relation| relation.marginal(variable)).collect_vec();
            let rows = |state: u16| marginals.iter().map(|counts| counts[usize::from(state)]).fold(0.0, f64::max);
            let pieces = groupings.pieces(variable).into_iter().flat_map(|fine| fine.states.iter().zip(&fine.shares));
            pieces.map(|(&state, share)| rows(state) * share).collect()
        };
        let piece_rows = (0..count).map(piece_rows).collect();

        let graph = Graph::new(model.tables.iter().map(|table| &table.parents));
        let order = graph.order().map_err(|_| Error::corrupt("The graph has a cycle."))?;
        let (children, ancestors) = ((0..count).map(|variable| graph.children(variable)).collect(), graph.ancestors());
        let mut names: HashMap<String, Vec<usize>> = HashMap::default();
        for (position, variable) in model.variables.iter().enumerate() {
            names.entry(name_key(&variable.name)).or_default().push(position);
        }
        let probabilities = vec![OnceLock::new(); count];
        Ok(Self {
            name: name.to_owned(),
            model,
            sizes,
            groupings,
            piece_rows,
            order,
            children,
            ancestors,
            names,
            probabilities,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn into_model(self) -> Model {
        self.model
    }

    /// Sets the `tilt` of a learned table.
    pub fn tilt(&mut self, variable: usize, factors: Vec<f64>) {
        if let Parameters::Learned { tilt, .. } = &mut self.model.tables[variable].parameters {
            *tilt = factors;
            self.probabilities[variable].take();
        }
    }

    pub fn margins_mut(&mut self) -> Option<&mut Margins> {
        self.model.margins.as_mut()
    }

    pub fn variables(&self) -> &[Variable] {
        &self.model.variables
    }

    /// The number of states of each variable, hidden ones included.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    #[inline]
    pub fn groupings(&self) -> &Groupings {
        &self.groupings
    }

    #[inline]
    pub fn piece_rows(&self, variable: usize, piece: usize) -> f64 {
        self.piece_rows[variable][piece]
    }

    /// The place of a value from a column of `relation`, if that is known, and its piece.
    #[inline]
    pub fn locate(&self, variable: usize, value: &Value, relation: Option<usize>) -> (Place, u16) {
        let (described, fine) = (&self.model.variables[variable], self.groupings.pieces(variable));
        let piece = fine
            .filter(|_| self.model.knows_its_rows())
            .and_then(|fine| Some(fine.locate(described.point_from(value, relation)?)));
        let band = described.band(value, relation).map(|_| BAND);
        let in_span = || described.number_among_spans(value).map(|_| WHOLE_BIN);
        (described.place_from(value, relation), band.or(piece).or_else(in_span).unwrap_or(NO_VALUE))
    }

    /// All variables, with parents before their children.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    pub fn parents(&self, variable: usize) -> &[usize] {
        &self.model.tables[variable].parents
    }

    pub fn children(&self, variable: usize) -> &[usize] {
        &self.children[variable]
    }

    /// The variable itself and its ancestors.
    pub fn ancestors(&self, variable: usize) -> &FixedBitSet {
        &self.ancestors[variable]
    }

    /// The axes of a variable's table: its parents, then itself.
    pub fn family(&self, variable: usize) -> impl DoubleEndedIterator<Item = usize> + Clone {
        self.parents(variable).iter().copied().chain([variable])
    }

    /// P(variable | parents), with one row for each combination of parents, the last varying fastest.
    pub fn probabilities(&self, variable: usize) -> &Array2<f64> {
        self.probabilities[variable]
            .get_or_init(|| self.model.tables[variable].expand(self.sizes[variable], &self.sizes))
    }

    /// [`Self::probabilities`], row after row.
    pub fn cells(&self, variable: usize) -> &[f64] {
        self.probabilities(variable).as_slice().expect("tables are built in standard layout")
    }

    pub fn scope(&self, variables: impl IntoIterator<Item = usize>) -> Scope {
        Scope::new(variables, &self.sizes)
    }

    /// The number of cells in a table over `variables`.
    pub fn combinations(&self, variables: impl IntoIterator<Item = usize>) -> f64 {
        combinations(&self.sizes, variables)
    }

    /// The states of `variables` at a position of a table over them.
    pub fn states_at(&self, variables: &[usize], position: usize) -> Vec<usize> {
        self.scope(variables.iter().copied()).states(position).into_vec()
    }

    /// The position of `states`, which has an entry for every variable, in a table over `variables`.
    pub fn position(&self, variables: &[usize], states: &[u16]) -> usize {
        variables.iter().fold(0, |position, &variable| position * self.sizes[variable] + usize::from(states[variable]))
    }

    /// The variable of this name or, failing that, the only one that differs from it in case.
    pub fn find(&self, name: &str) -> Option<usize> {
        match &self.names.get(&name_key(name))?[..] {
            [only] => Some(*only),
            several => several.iter().copied().find(|&variable| self.model.variables[variable].name == name),
        }
    }

    /// As [`Self::find`], with an error that suggests the nearest names.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            let names = self.variables().iter().map(|variable| variable.name.as_str());
            Error::new(
                Kind::UndefinedVariable,
                format!("model {} has no variable {}", quoted(&self.name), quoted(name)),
            )
            .hint(suggestion(name, names, "variables"))
        })
    }

    /// The sources of a learned model, or an error that says `purpose` needs them.
    pub fn provenance(&self, purpose: &str) -> Result<&Provenance> {
        self.model.provenance.as_ref().ok_or_else(|| {
            Error::new(
                Kind::Unsupported,
                format!("model {} was imported and has no relations or counts", quoted(&self.name)),
            )
            .detail(format!("{purpose} needs a model made by lrbn_learn."))
        })
    }
}
