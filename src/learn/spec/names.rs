//! What the names in options mean. Every option resolves them here, by the same rules.

use crate::data::label::name_key;
use crate::data::source::Source;
use crate::error::{Error, Kind, Result};
use crate::text::{quoted, suggestion};
use itertools::Itertools;

/// A column, as the positions of its relation and its attribute.
pub type ColumnId = (usize, usize);

/// Whether a name in an option means one of the `sources`.
pub fn is_among(name: &str, sources: &[Source]) -> bool {
    Names(sources, Absent::Refused).find_relation(name.trim()).is_some()
}

/// What becomes of a name that no column has.
#[derive(Clone, Copy, PartialEq)]
pub enum Absent {
    Refused,
    /// In a refresh it was right once, and the columns of the variables are checked by themselves.
    Ignored,
}

#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a [Source], pub Absent);

impl<'a> Names<'a> {
    pub fn spelling(self, (relation, attribute): ColumnId) -> &'a str {
        &self.0[relation].attributes[attribute].name
    }

    /// `relation.column`, with the relation's bare name unless another has the same.
    pub fn qualified(self, column: ColumnId) -> String {
        let source = &self.0[column.0];
        let is_plain = self.0.iter().filter(|other| other.bare == source.bare).count() == 1;
        format!("{}.{}", if is_plain { &source.bare } else { &source.name }, self.spelling(column))
    }

    fn find_relation(self, name: &str) -> Option<usize> {
        let only = |matches: &dyn Fn(&str) -> bool| {
            let is_meant =
                |source: &Source| [&source.name, &source.bare, &source.qualified].iter().any(|own| matches(own));
            self.0.iter().positions(is_meant).exactly_one().ok()
        };
        let loosely = |name: &str| name_key(&name.replace('"', ""));
        let as_written = self.0.iter().position(|source| source.name == name);
        as_written.or_else(|| only(&|own| own == name)).or_else(|| only(&|own| loosely(own) == loosely(name)))
    }

    pub fn relation(self, name: &str, option: &str) -> Result<usize> {
        self.find_relation(name).ok_or_else(|| {
            Error::invalid(format!("{option} names {}, which is not one of the relations", quoted(name)))
                .hint(suggestion(name, self.0.iter().map(|source| source.name.as_str()), "relations"))
        })
    }

    /// The column of exactly this name or, if there is none, the only one of this name in another case.
    pub fn find_in(self, relation: usize, name: &str) -> Option<ColumnId> {
        let (attributes, key) = (&self.0[relation].attributes, name_key(name));
        let exact = attributes.iter().position(|attribute| attribute.name == name);
        let found =
            exact.or_else(|| attributes.iter().positions(|other| name_key(&other.name) == key).exactly_one().ok());
        found.map(|attribute| (relation, attribute))
    }

    pub fn column_in(self, relation: usize, name: &str, option: &str) -> Result<ColumnId> {
        self.find_in(relation, name).ok_or_else(|| Names(&self.0[relation..=relation], self.1).no_column(name, option))
    }

    /// The columns that `col` or `relation.col` means.
    pub fn columns(self, name: &str, option: &str) -> Result<Vec<ColumnId>> {
        let everywhere: Vec<ColumnId> = (0..self.0.len()).filter_map(|relation| self.find_in(relation, name)).collect();
        if !everywhere.is_empty() {
            return Ok(everywhere);
        }
        let qualified = name
            .match_indices('.')
            .find_map(|(dot, _)| self.find_in(self.find_relation(&name[..dot])?, &name[dot + 1..]));
        if qualified.is_none() && self.1 == Absent::Refused {
            return Err(self.no_column(name, option));
        }
        Ok(qualified.into_iter().collect())
    }

    fn no_column(self, name: &str, option: &str) -> Error {
        let names = self.0.iter().flat_map(|source| &source.attributes).map(|attribute| attribute.name.as_str());
        Error::new(Kind::UndefinedVariable, format!("column {} named in {option} does not exist", quoted(name)))
            .hint(suggestion(name, names.unique().collect_vec().into_iter(), "columns"))
    }
}
