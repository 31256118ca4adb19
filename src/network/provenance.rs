//! What a model was learned from, and what learning found out about it.

use super::finding::Finding;
use crate::data::variable::Variable;
use crate::data::weight::Weighting;
use crate::error::{Result, verify};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// NULL is no state of a link if one relation has it this many times as often as another.
const UNEVEN: f64 = 4.0;
/// Sharing out among more states than this would fill a sparse table.
const MOST_STATES: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub relations: Vec<Relation>,
    /// For each variable, the relations whose counts its table was estimated from.
    pub support: Vec<Vec<usize>>,
    /// The most serious first.
    pub findings: Vec<Finding>,
}

/// One local relation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relation {
    /// As a user would write it.
    pub name: String,
    /// With its schema, to read it again under any search path.
    pub source: String,
    pub weighting: Weighting,
    /// The rows read.
    pub rows: u64,
    /// The variables that it holds, in order.
    pub variables: Vec<usize>,
    /// For each of those, the effective rows in every state, the hidden one included.
    pub marginals: Vec<Vec<f64>>,
}

impl Relation {
    pub fn holds(&self, variable: usize) -> bool {
        // A relation that holds all variables has each at its own position.
        self.variables.get(variable) == Some(&variable) || self.variables.binary_search(&variable).is_ok()
    }

    pub fn marginal(&self, variable: usize) -> Option<&[f64]> {
        self.variables.binary_search(&variable).ok().map(|index| &self.marginals[index][..])
    }

    /// The rows that the relation is worth, after weights and counts.
    pub fn effective_rows(&self) -> f64 {
        self.marginals[0].iter().sum()
    }
}

impl Provenance {
    /// The relations that hold `variable`. More than one makes it a link.
    pub fn holders(&self, variable: usize) -> impl Iterator<Item = &Relation> + Clone {
        self.relations.iter().filter(move |relation| relation.holds(variable))
    }

    /// The least and the greatest share of NULL among the relations that hold a variable.
    pub fn null_shares(&self, position: usize, variable: &Variable) -> (f64, f64) {
        let share =
            |counts: &[f64]| counts.get(variable.states.len()).map_or(0.0, |nulls| nulls / counts.iter().sum::<f64>());
        let shares = self.relations.iter().filter_map(|relation| relation.marginal(position)).map(share);
        shares.minmax().into_option().unwrap_or_default()
    }

    /// Whether the NULLs of a link are taken as missing at random.
    pub fn is_filled(&self, position: usize, variable: &Variable) -> bool {
        let (least, most) = self.null_shares(position, variable);
        most > UNEVEN * least && variable.size() <= MOST_STATES
    }

    pub fn validate(&self, sizes: &[usize]) -> Result<()> {
        for Relation { variables, marginals, .. } in &self.relations {
            verify(!variables.is_empty() && variables.is_sorted_by(|a, b| a < b), "variables of a relation")?;
            let shapes = variables.iter().map(|&variable| sizes.get(variable).copied());
            let are_counts = marginals.iter().flatten().all(|count| (0.0..1e100).contains(count));
            verify(are_counts && shapes.eq(marginals.iter().map(|marginal| Some(marginal.len()))), "marginals")?;
        }
        verify((0..sizes.len()).all(|variable| self.holders(variable).next().is_some()), "relations")?;
        let are_relations = self.support.iter().flatten().all(|&relation| relation < self.relations.len());
        verify(are_relations && self.support.len() == sizes.len(), "support")?;
        let of_relations = self.relations.iter().flat_map(|relation| [relation.name.clone(), relation.source.clone()]);
        let of_findings =
            self.findings.iter().map(Finding::words).flat_map(|words| [words.subject, words.finding, words.hint]);
        verify(of_relations.chain(of_findings).all(|text| !text.contains('\0')), "text")
    }
}
