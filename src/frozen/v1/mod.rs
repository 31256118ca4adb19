//! Format 1, of release 0.1.0.
//!
//! bincode stores fields and variants by position, and the BIF property stores a [`Variable`] as
//! JSON, by name. So both the order and the names are fixed.

pub mod label;
pub mod table;

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub struct Model {
    pub variables: Vec<Variable>,
    pub tables: Vec<Table>,
    pub elimination: Vec<usize>,
    pub provenance: Option<Provenance>,
}

#[derive(Deserialize)]
pub struct Variable {
    pub name: String,
    pub sql_type: String,
    pub states: Vec<String>,
    /// Whether one more state follows the others and stands for NULL.
    pub nullable: bool,
    pub domain: Domain,
    pub notations: Vec<Notation>,
}

#[derive(Deserialize)]
pub enum Domain {
    Labels { matching: Matching, ordered: bool },
    Boolean,
    Points { unit: Unit, points: Vec<f64> },
    Bins(Bins),
}

/// See [`label::key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Matching {
    Loose,
    Caseless,
    Exact,
}

#[derive(Clone, Copy, Deserialize)]
pub enum Unit {
    Decimals(u8),
    Real,
    /// Since 1970-01-01.
    Day,
}

#[derive(Deserialize)]
pub struct Bins {
    pub unit: Unit,
    /// Bin `i` runs from edge `i - 1` up to, but without, edge `i`.
    pub edges: Vec<f64>,
    pub pieces: Vec<Vec<Piece>>,
}

/// Values that are uniform on each side of their mean.
#[derive(Deserialize)]
pub struct Piece {
    pub low: f64,
    pub mean: f64,
    pub high: f64,
    /// The part of the bin's rows in this piece and those before it.
    pub cumulative: f64,
}

#[derive(Clone, Copy, Deserialize)]
pub enum Notation {
    DecimalPoint,
    DecimalComma,
    ClearDate,
    DayFirst,
    MonthFirst,
}

#[derive(Deserialize)]
pub struct Table {
    pub parents: Vec<usize>,
    pub strengths: Vec<f64>,
    pub parameters: Parameters,
}

#[derive(Deserialize)]
pub enum Parameters {
    Given(Vec<f64>),
    /// See [`table::expand`].
    Learned {
        counts: Vec<(u32, f64)>,
        smoothing: f64,
        prior: Prior,
        tilt: Vec<f64>,
    },
}

#[derive(Deserialize)]
pub struct Prior {
    pub base: Vec<f64>,
    pub effects: Vec<Vec<f64>>,
}

#[derive(Deserialize)]
pub struct Provenance {
    pub relations: Vec<Relation>,
    pub findings: Vec<Finding>,
}

#[derive(Deserialize)]
pub struct Relation {
    pub name: String,
    pub source: String,
    pub rows: u64,
    pub variables: Vec<usize>,
    pub marginals: Vec<Vec<f64>>,
}

#[derive(Deserialize)]
pub enum Severity {
    Warning,
    Notice,
    Info,
}

#[derive(Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub subject: String,
    pub finding: String,
    pub hint: String,
}
