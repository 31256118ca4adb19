//! The relations to learn from, and who reads them.

use super::column::Wanted;
use super::recount::{self, Recount};
use super::scan::Scan;
use super::weight::Weighting;
use crate::error::Result;

/// What a column's type says about its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    Text,
    Number,
    Boolean,
    Date,
    /// With its labels, in order.
    Enum(Vec<String>),
    /// Read only on request, as a date.
    Timestamp,
    /// Read only on request, as text.
    Other,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub sql_type: String,
    pub class: Class,
    /// It alone is the primary key, or it is an identity column.
    pub is_key: bool,
    pub is_readable: bool,
}

#[derive(Clone, Debug)]
pub struct Source {
    /// As the user wrote it.
    pub name: String,
    /// Without schema or quotes.
    pub bare: String,
    /// With its schema, quoted for SQL.
    pub qualified: String,
    pub attributes: Vec<Attribute>,
}

/// Reads the relations, which are known by their position, under one snapshot.
pub trait Reader {
    /// Says what the work now is, in words such as `searching for the graph`.
    fn begin_phase(&mut self, phase: &str);

    /// `held_bytes` is what the rows and labels of earlier relations still take.
    fn scan(&mut self, relation: usize, weighting: &Weighting, columns: Vec<Wanted>, held_bytes: usize)
    -> Result<Scan>;

    fn recount(&mut self, relation: usize, weighting: &Weighting, request: &recount::Request) -> Result<Recount>;
}
