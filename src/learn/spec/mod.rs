//! The options with every name resolved: which columns to read, and which of them are one variable,
//! as far as names and types tell.

mod kept;
mod names;
mod parse;

use super::disclosure::MinCount;
use super::options::{Method, Options};
use crate::data::label::{self, name_key};
use crate::data::notation::Notation;
use crate::data::source::{Class, Source};
use crate::data::value::Value;
use crate::data::weight::Weighting;
use crate::error::{Error, Kind, Result};
use crate::network::finding::{Finding, Skip, What};
use crate::network::{MAX_VARIABLES, Model, Unseen};
use crate::text::{grouped, quoted};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
pub use names::is_among;
use names::{Absent, ColumnId, Names};
pub use parse::{Binning, Period, bad_bins};

pub struct Spec {
    /// In order of their names. Reading may show that some are no variables after all.
    pub candidates: Vec<Candidate>,
    /// One for each relation.
    pub weightings: Vec<Weighting>,
    pub population: Option<usize>,
    /// The relations that are declared to be published totals.
    pub published: Vec<usize>,
    pub method: Method,
    pub smoothing: Option<f64>,
    pub max_parents: Option<usize>,
    /// Parents and children, as positions among the candidates.
    pub required_edges: Vec<(usize, usize)>,
    pub forbidden_edges: Vec<(usize, usize)>,
    /// Whether the model keeps margins, and the sets of candidates that it keeps them for beside the pairs.
    pub adjusts: bool,
    pub preserved: Vec<Vec<usize>>,
    pub extrapolates: bool,
    pub unseen: Unseen,
    pub min_count: Option<MinCount>,
    /// The columns that their name or type rules out.
    pub findings: Vec<Finding>,
}

/// The columns that are to be one variable.
pub struct Candidate {
    pub name: String,
    /// At most one for each relation, in order.
    pub columns: Vec<ColumnSpec>,
    /// An option asks for it by name, so it is not skipped.
    pub is_forced: bool,
    /// It is a variable of the model that is being refreshed, and has to stay one.
    pub is_kept: bool,
    pub is_categorical: bool,
    pub bins: Option<Binning>,
}

pub struct ColumnSpec {
    pub relation: usize,
    pub attribute: usize,
    pub missing: Vec<Value>,
    /// How the model that is being refreshed read it.
    pub notations: Vec<Notation>,
}

impl Spec {
    /// Published totals are public, and are kept as they are.
    pub fn min_count_of(&self, relation: usize) -> Option<MinCount> {
        self.min_count.filter(|_| !self.published.contains(&relation))
    }

    pub fn new(sources: &[Source], options: &Options, before: Option<&Model>) -> Result<Self> {
        let names = Names(sources, if before.is_some() { Absent::Ignored } else { Absent::Refused });
        let (method, kept) = (options.method()?, before.map(|model| kept::Kept::new(names, model)).transpose()?);
        let population = options.population.as_deref().map(|name| names.relation(name, "population")).transpose()?;
        let weightings = parse::weightings(names, options)?;
        let published = parse::published(names, options, &weightings)?;
        let set = |option: &str, listed: &mut dyn Iterator<Item = &String>| -> Result<HashSet<ColumnId>> {
            listed.map(|name| names.columns(name, option)).flatten_ok().collect()
        };
        let listed = set("columns", &mut options.columns.iter().flatten())?;
        let excluded = set("exclude", &mut options.exclude.iter().flatten())?;
        let categorical = set("categorical", &mut options.categorical.iter().flatten())?;
        let (preserve, adjusts) = (parse::preserve(options)?, options.adjust.unwrap_or(options.smoothing.is_none()));
        if !adjusts && (!preserve.is_empty() || options.extrapolate == Some(true)) {
            let option = if preserve.is_empty() { "extrapolate" } else { "preserve" };
            let message = format!("{option} needs the margins that adjust keeps");
            return Err(Error::invalid(message).hint("Give adjust => true."));
        }
        let mut required = set("required_edges", &mut options.required_edges.iter().flatten().flatten())?;
        required.extend(set("preserve", &mut preserve.iter().flatten())?);
        let (bins, missing) = (parse::bins(names, options)?, parse::missing(names, options)?);
        let links = if kept.is_some() { None } else { parse::links(names, options)? };
        let linked: HashSet<ColumnId> = links.iter().flatten().flatten().copied().collect();
        if let Some(&column) = linked.intersection(&excluded).min() {
            return Err(Error::invalid(format!(
                "column {} is named in both links and exclude",
                quoted(&names.qualified(column))
            )));
        }
        let is_forced = |column: &ColumnId| {
            [&listed, &categorical, &required, &linked].iter().any(|set| set.contains(column))
                || bins.contains_key(column)
        };
        let is_wanted = |column: &ColumnId| {
            let Weighting { weights, counts, .. } = &weightings[column.0];
            let is_weight = [weights, counts].into_iter().flatten().any(|name| name == names.spelling(*column));
            let is_chosen = if options.columns.is_some() { listed.contains(column) } else { !is_weight };
            linked.contains(column) || (is_chosen && !excluded.contains(column))
        };

        let all = sources
            .iter()
            .enumerate()
            .flat_map(|(relation, source)| (0..source.attributes.len()).map(move |at| (relation, at)));
        let (mut usable, mut findings) = (Vec::new(), Vec::new());
        for column in all.filter(is_wanted).filter(|column| kept.as_ref().is_none_or(|kept| !kept.has(*column))) {
            let left_out = || kept.as_ref().map(|kept| kept.left_out(column));
            match ruled_out(names, column).filter(|_| !is_forced(&column)).or_else(left_out) {
                None => usable.push(column),
                Some(finding) if !findings.contains(&finding) => findings.push(finding),
                Some(_) => {}
            }
        }
        let candidate = |(name, columns): (String, Vec<ColumnId>)| {
            let spec = |&column: &ColumnId| ColumnSpec {
                relation: column.0,
                attribute: column.1,
                missing: missing_in(names, column, &missing),
                notations: kept.iter().flat_map(|kept| kept.notations(column)).collect(),
            };
            let binning = columns.iter().filter_map(|column| bins.get(column)).dedup().at_most_one();
            let candidate = Candidate {
                is_forced: columns.iter().any(is_forced)
                    || (columns.len() > 1 && columns.iter().any(|column| published.contains(&column.0))),
                is_kept: kept.is_some(),
                is_categorical: columns.iter().any(|column| categorical.contains(column))
                    || kept.as_ref().is_some_and(|kept| kept.stays_labels(columns[0])),
                bins: binning.map_err(|_| parse::conflicting_bins(&name))?.cloned(),
                columns: columns.iter().sorted().map(spec).collect(),
                name,
            };
            if candidate.is_categorical && candidate.bins.is_some() {
                return Err(Error::invalid(format!(
                    "column {} is named in both bins and categorical",
                    quoted(&candidate.name)
                )));
            }
            Ok(candidate)
        };
        let groups = match (&kept, links) {
            (Some(kept), _) => kept.groups(),
            (None, Some(links)) => by_links(names, links, usable.into_iter().filter(|column| !linked.contains(column))),
            (None, None) => by_names(names, usable),
        };
        let candidates: Vec<Candidate> = groups.into_iter().sorted().map(candidate).try_collect()?;
        if candidates.len() > MAX_VARIABLES {
            return Err(Error::limit(format!(
                "the relations have {} different columns",
                grouped(candidates.len() as f64)
            ))
            .detail(format!("A model has at most {} variables.", grouped(MAX_VARIABLES as f64))));
        } else if let Some(name) = candidates.iter().map(|candidate| &candidate.name).duplicates().next() {
            return Err(Error::invalid(format!("two variables would be named {}", quoted(name)))
                .hint("Rename a column in a view."));
        }
        let finder = Finder::new(names, &candidates);
        let one_each = |listed: &[String], option| {
            listed.iter().map(|name| finder.one(name, option)).collect::<Result<Vec<usize>>>()
        };
        let required = options
            .required_edges
            .iter()
            .flatten()
            .map(|edge| one_each(edge, "required_edges").map(|edge| (edge[0], edge[1])));
        let forbid = |[parent, child]: &[String; 2]| {
            Ok(finder
                .all(parent, "forbidden_edges")?
                .into_iter()
                .cartesian_product(finder.all(child, "forbidden_edges")?))
        };
        Ok(Self {
            adjusts,
            unseen: options.unseen()?,
            min_count: options.min_count.map(MinCount::new).transpose()?,
            extrapolates: options.extrapolate.unwrap_or(true),
            preserved: preserve.iter().map(|set| one_each(set, "preserve")).try_collect()?,
            required_edges: required.try_collect()?,
            forbidden_edges: options
                .forbidden_edges
                .iter()
                .flatten()
                .map(forbid)
                .flatten_ok()
                .collect::<Result<_>>()?,
            max_parents: options.max_parents.map(|limit| limit as usize),
            smoothing: options.smoothing,
            candidates,
            weightings,
            population,
            published,
            method,
            findings,
        })
    }
}

/// The values that stand for NULL in a column, in its own type where they spell one. A 0 or an `n`
/// that is declared for all columns does not mean `false`.
fn missing_in(names: Names, column: ColumnId, missing: &HashMap<Option<ColumnId>, Vec<Value>>) -> Vec<Value> {
    let typed = |code: &Value, is_own: bool| {
        let read = match names.0[column.0].attributes[column.1].class {
            Class::Boolean if is_own => code.truth().map(Value::Bool),
            Class::Date | Class::Timestamp => Notation::CompactDate.read(code),
            Class::Number => Notation::DecimalPoint.read(code),
            _ => None,
        };
        read.filter(|read| *read != Value::Null).unwrap_or_else(|| code.clone())
    };
    let declared = |key| missing.get(&key).into_iter().flatten().map(move |code| typed(code, key.is_some()));
    declared(None).chain(declared(Some(column))).collect()
}

fn ruled_out(names: Names, column: ColumnId) -> Option<Finding> {
    let attribute = &names.0[column.0].attributes[column.1];
    let reason = match attribute.class {
        _ if !attribute.is_readable => Skip::Unreadable,
        _ if name_key(&attribute.name) == "id" => Skip::Key { is_shared: false },
        Class::Timestamp => Skip::Timestamp,
        Class::Other => Skip::Type(attribute.sql_type.clone()),
        _ => return None,
    };
    let mut namesakes = (0..names.0.len()).filter_map(|relation| names.find_in(relation, &attribute.name));
    let differs = namesakes.any(|(relation, at)| names.0[relation].attributes[at].class != attribute.class);
    let name = if differs { format!("{}.{}", names.0[column.0].name, attribute.name) } else { attribute.name.clone() };
    Some(Finding::new(&name, What::Skipped(reason)))
}

fn tidy_name(name: &str) -> String {
    if name_key(name).is_empty() { name.to_owned() } else { label::tidy(name).into_owned() }
}

/// Columns of the same name are one variable. Where one relation has two that differ only in
/// case, the exact spelling counts.
fn by_names(names: Names, usable: Vec<ColumnId>) -> Vec<(String, Vec<ColumnId>)> {
    let mut groups = Vec::new();
    for alike in usable.into_iter().into_group_map_by(|&column| name_key(names.spelling(column))).into_values() {
        if alike.iter().map(|column| column.0).all_unique() {
            // Lower case sorts last, and is what SQL's unquoted names fold to.
            groups
                .push((tidy_name(alike.iter().map(|&column| names.spelling(column)).max().unwrap_or_default()), alike));
        } else {
            groups.extend(alike.into_iter().into_group_map_by(|&column| names.spelling(column).to_owned()));
        }
    }
    groups
}

/// Each link is one variable, and so is each of the `others`. One whose name is taken goes by its
/// relation's too.
fn by_links(
    names: Names,
    links: Vec<Vec<ColumnId>>,
    others: impl Iterator<Item = ColumnId>,
) -> Vec<(String, Vec<ColumnId>)> {
    let groups = links.into_iter().chain(others.map(|column| vec![column])).collect_vec();
    let key = |group: &Vec<ColumnId>| name_key(names.spelling(group[0]));
    let (all, of_links) = (groups.iter().counts_by(key), groups.iter().filter(|group| group.len() > 1).counts_by(key));
    let name = |group: Vec<ColumnId>| {
        let is_taken = (if group.len() > 1 { &of_links } else { &all })[&key(&group)] > 1;
        (if is_taken { names.qualified(group[0]) } else { tidy_name(names.spelling(group[0])) }, group)
    };
    groups.clone().into_iter().map(name).collect()
}

/// Finds the candidates that a column's name means.
struct Finder<'a> {
    names: Names<'a>,
    candidates: &'a [Candidate],
    positions: HashMap<ColumnId, usize>,
}

impl<'a> Finder<'a> {
    fn new(names: Names<'a>, candidates: &'a [Candidate]) -> Self {
        let columns = candidates.iter().enumerate().flat_map(|(position, candidate)| {
            candidate.columns.iter().map(move |column| ((column.relation, column.attribute), position))
        });
        Self { names, candidates, positions: columns.collect() }
    }

    fn all(&self, name: &str, option: &str) -> Result<Vec<usize>> {
        let found = self
            .names
            .columns(name, option)?
            .iter()
            .filter_map(|column| self.positions.get(column).copied())
            .unique()
            .collect_vec();
        Ok(found
            .iter()
            .find(|&&position| self.candidates[position].name == name)
            .map_or(found.clone(), |&exact| vec![exact]))
    }

    fn one(&self, name: &str, option: &str) -> Result<usize> {
        match self.all(name, option)?[..] {
            [] => Err(not_a_variable(name, option)),
            [only] => Ok(only),
            _ => Err(Error::invalid(format!("{option} names {}, which is more than one variable", quoted(name)))
                .hint("Write it as relation.column.")),
        }
    }
}

pub fn not_a_variable(name: &str, option: &str) -> Error {
    Error::new(Kind::UndefinedVariable, format!("{option} names {}, which is not a variable", quoted(name)))
        .hint("Its column is excluded, or is always NULL.")
}
