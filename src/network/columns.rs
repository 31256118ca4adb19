//! Which variables the columns of a row, or of a relation to evaluate, stand for.

use super::Network;
use crate::data::label::name_key;
use crate::error::{Error, Kind, Result};
use crate::text::{quoted, quoted_list};
use foldhash::HashMap;
use itertools::Itertools;

pub struct Matched {
    /// The model's relation that the columns are from or, failing that, the only one that they
    /// could be from. Its encoders read them.
    pub relation: Option<usize>,
    /// Each variable, with the position of its column.
    pub columns: Vec<(usize, usize)>,
}

/// `source` is the qualified name of the table that the columns are from, if there is one.
/// `whose` says in an error what they belong to.
pub fn match_columns(network: &Network, source: Option<&str>, names: &[&str], whose: &str) -> Result<Matched> {
    // For each name, the variables that were learned from a column of it, with that column.
    let mut learned: HashMap<String, Vec<_>> = HashMap::default();
    for (position, variable) in network.variables().iter().enumerate() {
        for encoder in variable.encoders.iter().filter(|encoder| !encoder.column.is_empty()) {
            learned.entry(name_key(&encoder.column)).or_default().push((
                position,
                encoder.relation,
                encoder.column.as_str(),
            ));
        }
    }
    let uses = names.iter().map(|name| learned.get(&name_key(name)).map_or(&[][..], Vec::as_slice)).collect_vec();
    let relations = network.model().provenance.as_ref().map_or(&[][..], |provenance| &provenance.relations);
    let could_be =
        |&relation: &usize| uses.iter().all(|uses| uses.is_empty() || uses.iter().any(|own| own.1 == Some(relation)));
    let named = relations.iter().position(|relation| Some(&*relation.source) == source);
    let relation = named.or_else(|| (0..relations.len()).filter(could_be).exactly_one().ok());

    let mut found = Vec::new();
    for (position, (&name, uses)) in names.iter().zip(uses).enumerate() {
        let own = uses.iter().filter(|own| relation.is_some() && own.1 == relation).min_by_key(|own| own.2 != name);
        let variable = match (own, network.find(name), &uses.iter().map(|own| own.0).unique().collect_vec()[..]) {
            (Some(own), ..) => (own.0, own.2),
            (None, Some(variable), _) | (None, None, &[variable]) => (variable, &*network.variables()[variable].name),
            (None, None, []) => continue,
            (None, None, several) => {
                let several = quoted_list(several.iter().map(|&variable| &network.variables()[variable].name));
                return Err(Error::invalid(format!("column {} of {whose} could be any of {several}", quoted(name)))
                    .hint("Give it the name of one of them with AS, or leave it out."));
            }
        };
        // Of two columns for one variable, the exact name wins.
        found.push((variable.0, variable.1 != name, position));
    }
    let columns = found
        .into_iter()
        .sorted()
        .dedup_by(|a, b| a.0 == b.0)
        .map(|(variable, _, position)| (variable, position))
        .collect_vec();
    if columns.is_empty() {
        let variables = quoted_list(network.variables().iter().map(|variable| &variable.name));
        let message = format!("{whose} has no column that is a variable of model {}", quoted(network.name()));
        return Err(Error::new(Kind::UndefinedVariable, message)
            .detail(format!("Its columns are {}.", quoted_list(names)))
            .hint(format!("The variables are {variables}.")));
    }
    Ok(Matched { relation, columns })
}
