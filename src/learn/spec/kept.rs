//! What a refresh keeps of the model before it: the columns of each variable, and how they were read.

use super::Spec;
use super::names::{ColumnId, Names};
use crate::data::label::{Matching, name_key};
use crate::data::notation::Notation;
use crate::data::source::Source;
use crate::data::variable::{Domain, Variable};
use crate::error::{Error, Kind, Result};
use crate::network::Model;
use crate::network::finding::{Finding, Reading, Skip, What};
use crate::text::quoted;
use foldhash::HashMap;
use itertools::Itertools;

pub struct Kept<'a> {
    names: Names<'a>,
    model: &'a Model,
    variables: HashMap<ColumnId, &'a Variable>,
}

fn lost(kind: Kind, column: &str, source: &Source, what: &str) -> Error {
    Error::new(kind, format!("column {} of relation {} {what}", quoted(column), quoted(&source.name)))
        .detail("It is a variable of the model, and a refresh keeps the variables and links.")
        .hint("To do without it, learn the model again with lrbn_learn.")
}

impl<'a> Kept<'a> {
    /// `names` are those of the model's relations, in its order.
    pub fn new(names: Names<'a>, model: &'a Model) -> Result<Self> {
        let mut variables = HashMap::default();
        for (relation, held) in model.provenance.iter().flat_map(|from| from.relations.iter().enumerate()) {
            for variable in held.variables.iter().map(|&variable| &model.variables[variable]) {
                // Format 1 has no names of columns, which were those of their variables.
                let encoder = variable.encoders.iter().find(|encoder| encoder.relation == Some(relation));
                let name = encoder.map_or(&variable.name, |encoder| &encoder.column);
                let gone = |name| lost(Kind::UndefinedVariable, name, &names.0[relation], "no longer exists");
                let column = names.find_in(relation, name).ok_or_else(|| gone(name))?;
                // Of two names that differ only in case, the one that is left answers to both.
                if let Some(other) = variables.insert(column, variable) {
                    return Err(gone(if names.spelling(column) == name { &other.name } else { name }));
                }
            }
        }
        Ok(Self { names, model, variables })
    }

    pub fn has(&self, column: ColumnId) -> bool {
        self.variables.contains_key(&column)
    }

    /// The name of each variable, with its columns.
    pub fn groups(&self) -> Vec<(String, Vec<ColumnId>)> {
        let columns = self.variables.keys().copied().sorted();
        columns.into_group_map_by(|column| self.variables[column].name.clone()).into_iter().collect()
    }

    pub fn notations(&self, column: ColumnId) -> impl Iterator<Item = Notation> {
        self.variables[&column].encoders_of(Some(column.0)).iter().filter_map(|encoder| encoder.notation)
    }

    /// Whether a column is to be labels even if all that it now holds are numbers. It is not if
    /// learning warned that it nearly is numbers, or if the rules of format 1 made it labels.
    pub fn stays_labels(&self, column: ColumnId) -> bool {
        use Reading::{NotDecimals, RisingPairs, StrayLabels};
        let variable = self.variables[&column];
        let is_doubt = |finding: &Finding| {
            finding.subject == variable.name
                && matches!(finding.what, What::Column(_, StrayLabels(_) | NotDecimals(_) | RisingPairs))
        };
        matches!(variable.domain, Domain::Labels { matching, .. } if !matches!(matching, Matching::Format1(_)))
            && variable.spans.is_empty()
            && !self.findings().any(is_doubt)
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.model.provenance.iter().flat_map(|from| &from.findings)
    }

    /// Why a column that the options would allow is no variable: as before, or because it is new.
    pub fn left_out(&self, column: ColumnId) -> Finding {
        let (name, key) = (self.names.spelling(column), name_key(self.names.spelling(column)));
        let earlier = self.findings().find(|finding| {
            matches!(&finding.what, What::Skipped(reason) if !matches!(reason, Skip::Empty | Skip::Unreadable))
                && name_key(&finding.subject) == key
        });
        earlier.cloned().unwrap_or_else(|| {
            let is_taken = self.model.variables.iter().any(|variable| name_key(&variable.name) == key);
            let name = if is_taken { self.names.qualified(column) } else { name.to_owned() };
            Finding::new(&name, What::Skipped(Skip::New))
        })
    }
}

impl Spec {
    /// Fails if a column that has to be kept did not become part of a variable.
    pub fn require_kept(&self, sources: &[Source], variables: &[Variable]) -> Result<()> {
        for candidate in self.candidates.iter().filter(|candidate| candidate.is_kept) {
            let found = variables.binary_search_by(|variable| variable.name.cmp(&candidate.name));
            let encoders = found.map_or(&[][..], |position| &variables[position].encoders);
            let is_read = |relation| encoders.iter().any(|encoder| encoder.relation == Some(relation));
            if let Some(column) = candidate.columns.iter().find(|column| !is_read(column.relation)) {
                let source = &sources[column.relation];
                let name = &source.attributes[column.attribute].name;
                return Err(lost(Kind::InvalidParameter, name, source, "no longer has values that can be used"));
            }
        }
        Ok(())
    }
}
