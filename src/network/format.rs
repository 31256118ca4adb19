//! The stored formats of a model.
//!
//! The payload of the newest is a [`Model`], so any change to that type or to one it holds is a
//! change of format. Those of earlier releases are [`crate::frozen`], and are converted on load.

use super::conditional::{Conditional, Parameters, Prior};
use super::finding::{Finding, Severity, What};
use super::provenance::{Provenance, Relation};
use super::{Model, Network};
use crate::data::bins::{Bins, Piece, Unit};
use crate::data::encoder::Encoder;
use crate::data::label::Matching;
use crate::data::notation::Notation;
use crate::data::variable::{Domain, Variable};
use crate::envelope;
use crate::error::{Error, Kind, Result};
use crate::frozen::v1;
use crate::text::quoted;

pub const VERSION: u32 = 2;

pub fn encode(model: &Model) -> Result<Vec<u8>> {
    envelope::seal(VERSION, model)
}

fn decode(bytes: &[u8]) -> Result<Model> {
    match envelope::version(bytes)? {
        1 => envelope::open::<v1::Model>(bytes).map(Model::from),
        VERSION => envelope::open(bytes),
        newer => Err(Error::new(Kind::Unsupported, format!("stored data has format {newer}"))
            .detail(format!("This version of lrbn reads formats up to {VERSION}."))
            .hint("Install a newer lrbn.")),
    }
}

/// Decodes and validates the stored model `name`.
pub fn open(name: &str, bytes: &[u8]) -> Result<Network> {
    decode(bytes).and_then(|model| Network::new(name, model)).map_err(|mut error| {
        error.message = error.message.replace("stored data", &format!("model {}", quoted(name)));
        error.hint.get_or_insert_with(|| "Drop the model with lrbn_drop, and learn it again.".into());
        error
    })
}

impl From<v1::Model> for Model {
    fn from(v1::Model { variables, tables, elimination, provenance }: v1::Model) -> Self {
        let tables: Vec<Conditional> = tables.into_iter().map(conditional).collect();
        Self {
            variables: variables.into_iter().map(Variable::from).collect(),
            elimination,
            provenance: provenance.map(|old| self::provenance(old, &tables)),
            tables,
            session: Default::default(),
            skips: None,
            margins: None,
            unseen: Default::default(),
        }
    }
}

impl From<v1::Variable> for Variable {
    fn from(v1::Variable { name, sql_type, states, nullable, domain, notations }: v1::Variable) -> Self {
        let unit = |unit| match unit {
            v1::Unit::Decimals(decimals) => Unit::Decimals(decimals),
            v1::Unit::Real => Unit::Real,
            v1::Unit::Day => Unit::Day,
        };
        let piece = |v1::Piece { low, mean, high, cumulative }| Piece { low, mean, high, cumulative };
        let domain = match domain {
            v1::Domain::Labels { matching, ordered } => {
                Domain::Labels { matching: Matching::Format1(matching), ordered }
            }
            v1::Domain::Boolean => Domain::Boolean,
            v1::Domain::Points { unit: old, points } => Domain::Points { unit: unit(old), points },
            v1::Domain::Bins(v1::Bins { unit: old, edges, pieces }) => {
                let pieces = pieces.into_iter().map(|own| own.into_iter().map(piece).collect()).collect();
                Domain::Bins(Bins { unit: unit(old), edges, pieces })
            }
        };
        let notation = |notation| match notation {
            v1::Notation::DecimalPoint => Notation::DecimalPoint,
            v1::Notation::DecimalComma => Notation::DecimalComma,
            v1::Notation::ClearDate => Notation::ClearDate,
            v1::Notation::DayFirst => Notation::DayFirst,
            v1::Notation::MonthFirst => Notation::MonthFirst,
        };
        let mut variable = Self::new(name, sql_type, states, domain);
        variable.nullable = nullable;
        variable.encoders =
            notations.into_iter().map(|old| Encoder { notation: Some(notation(old)), ..Encoder::default() }).collect();
        variable
    }
}

fn conditional(v1::Table { parents, strengths, parameters }: v1::Table) -> Conditional {
    let parameters = match parameters {
        v1::Parameters::Given(cells) => Parameters::Given(cells),
        v1::Parameters::Learned { counts, smoothing, prior: v1::Prior { base, effects }, tilt } => {
            Parameters::Learned { counts, smoothing, prior: Prior { base, effects }, tilt }
        }
    };
    Conditional { parents, strengths, parameters }
}

fn provenance(v1::Provenance { relations, findings }: v1::Provenance, tables: &[Conditional]) -> Provenance {
    let relation = |v1::Relation { name, source, rows, variables, marginals }| Relation {
        name,
        source,
        weighting: Default::default(),
        rows,
        variables,
        marginals,
    };
    let relations: Vec<Relation> = relations.into_iter().map(relation).collect();
    let finding = |v1::Finding { severity, subject, finding, hint }| {
        let severity = match severity {
            v1::Severity::Warning => Severity::Warning,
            v1::Severity::Notice => Severity::Notice,
            v1::Severity::Info => Severity::Info,
        };
        Finding { subject, what: What::Worded { severity, finding, hint } }
    };
    // Format 1 does not say what supports a table, so take all the relations that could have.
    let support = |(child, table): (usize, &Conditional)| {
        let holds_all =
            |relation: &Relation| relation.holds(child) && table.parents.iter().all(|&parent| relation.holds(parent));
        (0..relations.len()).filter(|&relation| holds_all(&relations[relation])).collect()
    };
    let support = tables.iter().enumerate().map(support).collect();
    Provenance { relations, support, findings: findings.into_iter().map(finding).collect() }
}
