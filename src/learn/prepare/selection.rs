//! Which columns to read, and which of them are one variable, as far as names and types tell.

use super::identifiers;
use super::notes::{Notes, Skip};
use crate::data::label;
use crate::data::weight::Weighting;
use crate::error::{Error, Kind, Result};
use crate::learn::options::{Options, entries};
use crate::learn::source::{self, Class, Source};
use crate::network::name_key;
use crate::text::{quoted, suggestion};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde_json::Value as Json;

/// A column, as the positions of its relation and attribute.
type Column = (usize, usize);

/// The columns of one name.
pub struct Group {
    pub name: String,
    /// At most one for each relation, in order.
    pub columns: Vec<Column>,
    /// An option asks for it by name, so it is not skipped.
    pub is_forced: bool,
    pub is_categorical: bool,
    /// Its entry in the `bins` option.
    pub bins: Option<Json>,
}

impl Group {
    pub fn attribute(&self, relation: usize) -> Option<usize> {
        self.columns.iter().find(|column| column.0 == relation).map(|column| column.1)
    }

    /// Whether its numbers are names for things, and no quantities.
    pub fn is_code(&self) -> bool {
        self.is_categorical || (self.bins.is_none() && identifiers::names_a_code(&self.name))
    }
}

pub fn weightings(sources: &[Source], options: &Options) -> Result<Vec<Weighting>> {
    let columns = |option: &str, json: Option<&Json>| {
        const EXAMPLE: &str = r#"{"relation": "column"}"#;
        let mut columns = vec![None; sources.len()];
        for (relation, column) in entries(option, json, EXAMPLE)? {
            let relation = source::require(sources, &relation, option)?;
            let Json::String(column) = column else {
                return Err(Error::invalid(format!("{option} must name a column for each relation"))
                    .hint(format!("Write it as {EXAMPLE}.")));
            };
            let source = &sources[relation];
            let found =
                source.find(&column).ok_or_else(|| no_column(&sources[relation..=relation], &column, option))?;
            columns[relation] = Some(source.attributes[found].name.clone());
        }
        Ok(columns)
    };
    let (weights, counts) =
        (columns("weights", options.weights.as_ref())?, columns("counts", options.counts.as_ref())?);
    Ok(weights.into_iter().zip(counts).map(|(weights, counts)| Weighting { weights, counts }).collect())
}

pub fn groups(
    sources: &[Source],
    options: &Options,
    weightings: &[Weighting],
    notes: &mut Notes,
) -> Result<Vec<Group>> {
    let named = |option: &str, names: &mut dyn Iterator<Item = &String>| -> Result<HashSet<Column>> {
        names.map(|name| resolve(sources, name, option)).flatten_ok().collect()
    };
    let listed = named("columns", &mut options.columns.iter().flatten())?;
    let excluded = named("exclude", &mut options.exclude.iter().flatten())?;
    let categorical = named("categorical", &mut options.categorical.iter().flatten())?;
    let required = named("required_edges", &mut options.required_edges.iter().flatten().flatten())?;
    named("forbidden_edges", &mut options.forbidden_edges.iter().flatten().flatten())?;
    let mut bins = HashMap::default();
    for (name, entry) in entries("bins", options.bins.as_ref(), r#"{"age": [18, 30, 65], "income": 5}"#)? {
        bins.extend(resolve(sources, &name, "bins")?.into_iter().map(|column| (column, entry.clone())));
    }
    let is_forced = |column: &Column| {
        [&listed, &categorical, &required].iter().any(|set| set.contains(column)) || bins.contains_key(column)
    };

    let mut usable = Vec::new();
    for (relation, (source, weighting)) in sources.iter().zip(weightings).enumerate() {
        for (position, attribute) in source.attributes.iter().enumerate() {
            let column = (relation, position);
            let is_weight = [&weighting.weights, &weighting.counts].into_iter().flatten().contains(&attribute.name);
            let is_wanted = if options.columns.is_some() { listed.contains(&column) } else { !is_weight };
            let reason = match attribute.class {
                _ if !is_wanted || excluded.contains(&column) => continue,
                _ if is_forced(&column) => None,
                _ if !attribute.is_readable => Some(Skip::Unreadable),
                _ if name_key(&attribute.name) == "id" => Some(Skip::Key { is_shared: false }),
                Class::Timestamp => Some(Skip::Timestamp),
                Class::Other => Some(Skip::Type(attribute.sql_type.clone())),
                _ => None,
            };
            match reason {
                Some(reason) => {
                    let differs = |other: &Source| {
                        other
                            .find(&attribute.name)
                            .is_some_and(|found| other.attributes[found].class != attribute.class)
                    };
                    let prefix = if sources.iter().any(differs) { format!("{}.", source.name) } else { String::new() };
                    notes.skip(&format!("{prefix}{}", attribute.name), reason);
                }
                None => usable.push(column),
            }
        }
    }

    let spelling = |&(relation, attribute): &Column| sources[relation].attributes[attribute].name.as_str();
    let mut groups = Vec::new();
    for alike in usable.into_iter().into_group_map_by(|column| name_key(spelling(column))).into_values() {
        let is_one = alike.iter().map(|column| column.0).all_unique();
        for columns in
            alike.into_iter().into_group_map_by(|column| if is_one { "" } else { spelling(column) }).into_values()
        {
            // Lower case sorts last, and is what SQL's unquoted names fold to.
            let name = columns.iter().map(spelling).max().unwrap_or_default();
            let group = Group {
                name: if is_one && !name_key(name).is_empty() {
                    label::tidy(name).into_owned()
                } else {
                    name.to_owned()
                },
                is_forced: columns.iter().any(is_forced),
                is_categorical: columns.iter().any(|column| categorical.contains(column)),
                bins: columns.iter().find_map(|column| bins.get(column).cloned()),
                columns,
            };
            if group.is_categorical && group.bins.is_some() {
                return Err(Error::invalid(format!("column {} is named in both bins and categorical", quoted(name))));
            }
            groups.push(group);
        }
    }
    groups.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(groups)
}

/// The columns that `col` or `relation.col` means.
pub fn resolve(sources: &[Source], name: &str, option: &str) -> Result<Vec<Column>> {
    let within = |relation: usize, name: &str| Some((relation, sources[relation].find(name)?));
    let everywhere: Vec<Column> = (0..sources.len()).filter_map(|relation| within(relation, name)).collect();
    if !everywhere.is_empty() {
        return Ok(everywhere);
    }
    let qualified =
        name.match_indices('.').find_map(|(dot, _)| within(source::find(sources, &name[..dot])?, &name[dot + 1..]));
    qualified.map(|column| vec![column]).ok_or_else(|| no_column(sources, name, option))
}

fn no_column(sources: &[Source], name: &str, option: &str) -> Error {
    let names = sources.iter().flat_map(|source| &source.attributes).map(|attribute| attribute.name.as_str());
    Error::new(Kind::UndefinedVariable, format!("column {} named in {option} does not exist", quoted(name)))
        .hint(suggestion(name, names.unique().collect_vec().into_iter(), "columns"))
}
