//! Finds columns that look like weights or counts, and were not declared as such.

use crate::data::source::Source;
use crate::data::variable::{Domain, Variable};
use crate::data::weight::Weighting;
use crate::network::finding::{Finding, Reading, What};
use itertools::Itertools;

const COUNTS: [&str; 9] = ["n", "count", "counts", "cnt", "freq", "frequency", "tally", "nrows", "rowcount"];
/// Beside `weight`, these say that it is a survey's.
const SURVEY_WORDS: [&str; 14] = [
    "survey",
    "sample",
    "sampling",
    "final",
    "design",
    "base",
    "person",
    "household",
    "hh",
    "p",
    "case",
    "rep",
    "replicate",
    "post",
];
/// Beside a column with one of these in its name, `weight` is that of a body or a parcel.
const MEASURES: [&str; 8] = ["height", "bmi", "length", "width", "waist", "volume", "mpg", "product"];
/// So many numbered columns of one name are replicate weights.
const REPLICATES: usize = 4;

/// Whether a name, in lower case and without separators, is that of a survey weight. `None` if
/// that depends on the other columns.
fn names_a_weight(name: &str) -> Option<bool> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    if let Some((before, after)) = stem.split_once("weight") {
        let qualifier = [before, after.trim_start_matches('s')].concat();
        return (!qualifier.is_empty()).then(|| SURVEY_WORDS.contains(&qualifier.as_str()));
    }
    let is_of_a_body =
        ["kg", "lb", "birth", "body", "bwt", "loss", "gain", "net", "gross"].iter().any(|word| stem.contains(word));
    let is_short = stem.contains("wgt") || stem.contains("wght") || stem.starts_with("wt") || stem.ends_with("wt");
    (stem != "wt").then_some(is_short && !is_of_a_body)
}

fn is_never_negative(variable: &Variable) -> bool {
    match &variable.domain {
        Domain::Points { points, .. } => points.len() > 1 && points[0] >= 0.0,
        Domain::Bins(bins) => bins.pieces[0][0].low >= 0.0,
        Domain::Labels { .. } | Domain::Boolean => false,
    }
}

/// `variables` are those of the relation that no option names, each with its column.
pub fn findings<'a>(
    source: &Source,
    weighting: &Weighting,
    variables: impl Iterator<Item = (&'a Variable, &'a str)>,
) -> Vec<Finding> {
    let squeeze = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let has_measures =
        source.attributes.iter().any(|other| MEASURES.iter().any(|word| squeeze(&other.name).contains(word)));
    let finding = |variable: &Variable, column: &str, reading| {
        Finding::new(&variable.name, What::Column(column.to_owned(), reading))
    };
    let (mut findings, mut weights) = (Vec::new(), Vec::new());
    for (variable, column) in variables.filter(|(variable, _)| is_never_negative(variable)) {
        let name = squeeze(column);
        if names_a_weight(&name).unwrap_or(!has_measures) {
            weights.push((name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned(), (variable, column)));
        } else if COUNTS.contains(&name.as_str())
            && weighting.counts.is_none()
            && variable.unit().is_some_and(|unit| unit.is_whole())
        {
            findings.push(finding(variable, column, Reading::Count(source.name.clone())));
        }
    }
    for (_, mut alike) in weights.into_iter().into_group_map() {
        alike.sort_by_key(|(_, column)| (column.len(), *column));
        let numbered =
            alike.iter().filter(|(_, column)| column.ends_with(|c: char| c.is_ascii_digit())).copied().collect_vec();
        if numbered.len() >= REPLICATES {
            findings.push(finding(numbered[0].0, numbered[0].1, Reading::Replicates(numbered.len())));
            alike.retain(|(_, column)| !column.ends_with(|c: char| c.is_ascii_digit()));
        }
        let undeclared = alike.into_iter().filter(|_| weighting.weights.is_none());
        findings.extend(
            undeclared.map(|(variable, column)| finding(variable, column, Reading::Weight(source.name.clone()))),
        );
    }
    findings
}
