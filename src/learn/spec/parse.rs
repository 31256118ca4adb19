//! The options that are JSON, as types.

use super::names::{ColumnId, Names};
use crate::data::value::Value;
use crate::data::weight::Weighting;
use crate::error::{Error, Result};
use crate::learn::options::Options;
use crate::text::quoted;
use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Map, Value as Json};

/// The most bins that a count or a list of edges can ask for.
const MAX_BINS: usize = 1000;
/// The most values that can stand for NULL in one column.
const MAX_MISSING: usize = 100;
/// The most tables to preserve, and the most variables in one.
const MAX_PRESERVED: (usize, usize) = (100, 8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// An entry of the option `bins`.
#[derive(Clone, Debug, PartialEq)]
pub enum Binning {
    Count(usize),
    /// Numbers, or text that spells numbers or dates.
    Edges(Vec<Value>),
    Calendar(Period),
}

pub fn bad_bins(name: &str) -> Error {
    Error::invalid(format!("invalid bins for column {}", quoted(name))).hint(format!(
        "Give a number of bins from 1 to {MAX_BINS}, or a list of edges such as [18, 30, 65] or [\"2024-01-01\"]. \
         Dates also take \"day\", \"week\", \"month\", \"quarter\" or \"year\"."
    ))
}

pub fn conflicting_bins(name: &str) -> Error {
    Error::invalid(format!("bins has different entries for column {}", quoted(name)))
        .hint("Give one entry. Linked columns share their bins.")
}

/// The entries of an option that is a JSON object like `example`.
fn entries(option: &str, json: &Option<Json>, example: &str) -> Result<Map<String, Json>> {
    match json {
        None | Some(Json::Null) => Ok(Map::new()),
        Some(Json::Object(entries)) => Ok(entries.clone()),
        Some(_) => {
            Err(Error::invalid(format!("{option} must be a JSON object")).hint(format!("Write it as {example}.")))
        }
    }
}

pub fn weightings(names: Names, options: &Options) -> Result<Vec<Weighting>> {
    let columns = |option: &str, json: &Option<Json>| {
        const EXAMPLE: &str = r#"{"relation": "column"}"#;
        let mut columns = vec![None; names.0.len()];
        for (relation, column) in entries(option, json, EXAMPLE)? {
            let relation = names.relation(&relation, option)?;
            let Json::String(column) = column else {
                return Err(Error::invalid(format!("{option} must name a column for each relation"))
                    .hint(format!("Write it as {EXAMPLE}.")));
            };
            columns[relation] = Some(names.spelling(names.column_in(relation, &column, option)?).to_owned());
        }
        Ok(columns)
    };
    let (weights, counts) = (columns("weights", &options.weights)?, columns("counts", &options.counts)?);
    Ok(weights
        .into_iter()
        .zip(counts)
        .map(|(weights, counts)| Weighting { weights, counts, counts_heads: false })
        .collect())
}

/// The relations that the option `margins` names.
pub fn published(names: Names, options: &Options, weightings: &[Weighting]) -> Result<Vec<usize>> {
    let find = |name: &String| {
        let relation = names.relation(name.trim(), "margins")?;
        if weightings[relation].is_plain() {
            let example = serde_json::json!({ name.trim(): "column" });
            return Err(Error::invalid(format!("margins names {}, which has no column in counts", quoted(name)))
                .hint(format!("Name its column of head counts or shares, as in counts => '{example}'.")));
        }
        Ok(relation)
    };
    options.margins.iter().flatten().map(find).process_results(|found| found.unique().collect())
}

pub fn bins(names: Names, options: &Options) -> Result<HashMap<ColumnId, Binning>> {
    use Period::{Day, Month, Quarter, Week, Year};
    const PERIODS: [(&str, Period); 5] =
        [("day", Day), ("week", Week), ("month", Month), ("quarter", Quarter), ("year", Year)];
    let mut bins = HashMap::default();
    for (name, entry) in entries("bins", &options.bins, r#"{"age": [18, 30, 65], "income": 5}"#)? {
        let columns = names.columns(&name, "bins")?;
        let binning = match &entry {
            Json::Number(count) => count
                .as_u64()
                .filter(|count| (1..=MAX_BINS as u64).contains(count))
                .map(|count| Binning::Count(count as usize)),
            Json::Array(edges) if edges.len() < MAX_BINS => {
                edges.iter().map(Value::from_json).collect::<Option<_>>().map(Binning::Edges)
            }
            Json::String(word) => PERIODS
                .iter()
                .find(|(own, _)| own.eq_ignore_ascii_case(word.trim()))
                .map(|(_, period)| Binning::Calendar(*period)),
            _ => None,
        };
        let binning = binning.ok_or_else(|| bad_bins(&name))?;
        for column in columns {
            if bins.insert(column, binning.clone()).is_some_and(|other| other != binning) {
                return Err(conflicting_bins(names.spelling(column)));
            }
        }
    }
    Ok(bins)
}

/// The values that stand for NULL in each column, and under `None` those that do in all.
pub fn missing(names: Names, options: &Options) -> Result<HashMap<Option<ColumnId>, Vec<Value>>> {
    const EXAMPLE: &str = r#"{"income": [9999999], "*": [-9, "n/a"]}"#;
    let mut missing: HashMap<_, Vec<Value>> = HashMap::default();
    for (name, entry) in entries("missing", &options.missing, EXAMPLE)? {
        let listed = entry.as_array().map_or(std::slice::from_ref(&entry), Vec::as_slice);
        let values: Option<Vec<Value>> = listed.iter().map(Value::from_json).collect();
        let values = values.filter(|values| values.len() <= MAX_MISSING).ok_or_else(|| {
            Error::invalid(format!("missing must list up to {MAX_MISSING} plain values for {}", quoted(&name)))
                .hint(format!("Write it as {EXAMPLE}."))
        })?;
        let columns =
            if name == "*" { vec![None] } else { names.columns(&name, "missing")?.into_iter().map(Some).collect() };
        columns.into_iter().for_each(|column| missing.entry(column).or_default().extend(values.clone()));
    }
    Ok(missing)
}

/// The columns of each link, the one that names it first. `None` if the option is not given.
pub fn links(names: Names, options: &Options) -> Result<Option<Vec<Vec<ColumnId>>>> {
    let malformed = || {
        Error::invalid("links must be a JSON list of columns, or of lists of columns")
            .hint(r#"Write it as ["state", ["orders.age", "panel.age_band"]]."#)
    };
    let link = |entry: &Json| {
        let listed = entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
        let listed: Vec<&str> = listed.iter().map(Json::as_str).collect::<Option<_>>().ok_or_else(malformed)?;
        let name = quoted(listed.first().ok_or_else(malformed)?);
        let columns: Vec<ColumnId> =
            listed.iter().map(|name| names.columns(name, "links")).flatten_ok().try_collect()?;
        let columns = columns.into_iter().unique().collect_vec();
        if columns.len() < 2 {
            return Err(Error::invalid(format!("link {name} has a column in only one relation"))
                .hint(r#"List the columns that mean the same together, as in ["orders.age", "panel.age_band"]."#));
        } else if let Some(&relation) = columns.iter().map(|(relation, _)| relation).duplicates().next() {
            return Err(Error::invalid(format!(
                "link {name} has two columns of relation {}",
                quoted(&names.0[relation].name)
            ))
            .hint("Write each of its columns as relation.column."));
        }
        Ok(columns)
    };
    let links: Vec<Vec<ColumnId>> = match &options.links {
        None | Some(Json::Null) => return Ok(None),
        Some(Json::Array(entries)) => entries.iter().map(link).try_collect()?,
        Some(_) => return Err(malformed()),
    };
    match links.iter().flatten().duplicates().next() {
        Some(&column) => Err(Error::invalid(format!("column {} is in two links", quoted(&names.qualified(column))))),
        None => Ok(Some(links)),
    }
}

/// The names in each table of the option `preserve`.
pub fn preserve(options: &Options) -> Result<Vec<Vec<String>>> {
    let given = options.preserve.clone().filter(|json| !json.is_null());
    let sets = given.map_or(Some(Vec::new()), |json| serde_json::from_value::<Vec<Vec<String>>>(json).ok());
    sets.filter(|sets| {
        sets.len() <= MAX_PRESERVED.0 && sets.iter().all(|set| (2..=MAX_PRESERVED.1).contains(&set.len()))
    })
    .ok_or_else(|| {
        Error::invalid(format!(
            "preserve must be a JSON list of up to {} lists of 2 to {} columns",
            MAX_PRESERVED.0, MAX_PRESERVED.1
        ))
        .hint(r#"Write it as [["category", "state", "month"]]."#)
    })
}
