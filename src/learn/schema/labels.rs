//! The states of a variable whose values are labels: which spellings are one, and in what order.

use super::bands;
use super::identifiers::{is_code, too_many_states};
use super::profile::{Profile, drop_empty};
use crate::data::band::Band;
use crate::data::label::{Matching, is_one_word};
use crate::data::scan::too_many_values;
use crate::data::source::Class;
use crate::data::value::Value;
use crate::data::variable::{Domain, MAX_STATES, Variable};
use crate::error::Result;
use crate::learn::spec::Candidate;
use crate::network::finding::{Finding, Reading, Skip, What};
use foldhash::HashMap;
use itertools::Itertools;

const CALENDARS: [&str; 2] = [
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
];

pub fn variable(
    candidate: &Candidate,
    sql_type: String,
    profiles: &mut Vec<Profile>,
    findings: &mut Vec<Finding>,
) -> Result<Option<Variable>> {
    if let Some(partial) = profiles.iter_mut().position(|profile| !profile.list_numbers()) {
        return Err(too_many_values(&profiles[partial].attribute.name)
            .hint("Name it in categorical, or raise lrbn.learn_memory."));
    }
    let mut masses: HashMap<String, f64> = HashMap::default();
    let mut spellings: Vec<Vec<String>> = Vec::new();
    for profile in profiles.iter() {
        let mut own = Vec::new();
        for (value, mass) in profile.listed() {
            own.push(value.to_string());
            *masses.entry(value.to_string()).or_default() += mass;
        }
        spellings.push(own.into_iter().chain(declared(profile)).sorted().dedup().collect());
    }
    let matching = matching(candidate, profiles, &spellings, findings);
    for (profile, own) in profiles.iter_mut().zip(&mut spellings) {
        // A declared code matches a label as evidence does, so 99 stands for `99.0` too.
        let codes = profile.encoder.missing.iter().map(|code| matching.key(&code.to_string())).collect_vec();
        let matched = own.extract_if(.., |label| !codes.is_empty() && codes.contains(&matching.key(label)));
        profile.encoder.missing.extend(matched.map(|label| Value::text(&label)));
    }
    drop_empty(profiles, findings);
    if profiles.is_empty() {
        return Ok(None);
    }

    // A state is spelled as an enum declares it, or else as most rows spell it.
    let order = profiles.iter().map(declared).max_by_key(|labels| (labels.len(), labels.clone())).unwrap_or_default();
    let places: HashMap<&String, usize> = order.iter().zip(0..).collect();
    let preference =
        |label: &String| (places.contains_key(label), masses.get(label).map_or(0, |mass| (mass * 1e3).round() as u64));
    let by_key = spellings.iter().flatten().into_grouping_map_by(|label| matching.key(label));
    let preferred = by_key.max_by(|_, a, b| preference(a).cmp(&preference(b)).then(b.cmp(a)));
    if preferred.len() > MAX_STATES || profiles.iter().any(Profile::is_lost) {
        if candidate.is_forced {
            return Err(too_many_states(candidate));
        }
        findings.push(Finding::new(&candidate.name, What::Skipped(Skip::TooManyValues)));
        return Ok(None);
    }
    let ordered = preferred.values().all(|label| places.contains_key(label));
    let is_mostly =
        |names: &&str| 2 * preferred.values().filter_map(|label| place_in(names, label)).count() > preferred.len();
    let calendar = CALENDARS.into_iter().find(is_mostly);
    let ranked = preferred.into_iter().map(|(key, label)| {
        let rank = if ordered {
            places[label] as f64
        } else if let Some(names) = calendar {
            place_in(names, label).map_or(f64::INFINITY, |place| place as f64)
        } else {
            label.parse().ok().filter(|number: &f64| number.is_finite()).unwrap_or(f64::INFINITY)
        };
        (rank, key, label)
    });
    let states =
        ranked.sorted_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1))).map(|(.., label)| label.clone());
    let mut states = states.collect_vec();
    let spans = bands::read(&states, profiles).filter(|own| own.iter().flatten().count() > 1 && !is_code(candidate));
    let mut spans = spans.unwrap_or_default();
    if !ordered && !spans.is_empty() {
        let low = |(_, span): &(String, Option<Band>)| span.as_ref().map_or(f64::INFINITY, |span| span.low);
        (states, spans) = states.into_iter().zip(spans).sorted_by(|a, b| low(a).total_cmp(&low(b))).unzip();
    }
    let mut variable = Variable::new(candidate.name.clone(), sql_type, states, Domain::Labels { matching, ordered });
    variable.spans = spans;
    Ok(Some(variable))
}

/// Which of these names a label spells, in full or by three letters or more.
fn place_in(names: &str, label: &str) -> Option<usize> {
    let label = label.trim().trim_end_matches('.').to_lowercase();
    names.split(' ').position(|name| label.len() >= 3 && name.starts_with(&label))
}

/// The labels of an enum, used or not, in order.
fn declared(profile: &Profile) -> Vec<String> {
    let Class::Enum(labels) = &profile.attribute.class else { return Vec::new() };
    labels
        .iter()
        .map(|label| Value::text(label))
        .filter(|value| *profile.encoder.read(value) != Value::Null)
        .map(|value| value.to_string())
        .collect()
}

/// The loosest matching that merges no two labels which one column tells apart on purpose.
fn matching(
    candidate: &Candidate,
    profiles: &[Profile],
    spellings: &[Vec<String>],
    findings: &mut Vec<Finding>,
) -> Matching {
    let collisions = |matching: Matching| -> Vec<Vec<&str>> {
        spellings.iter().flat_map(|own| matching.collisions(own.iter().map(String::as_str))).collect()
    };
    let mut remark =
        |reading| findings.push(Finding::new(&candidate.name, What::Column(candidate.name.clone(), reading)));
    let by_case = collisions(Matching::Caseless);
    if let Some(example) = by_case.first() {
        let is_declared = profiles
            .iter()
            .any(|profile| !Matching::Caseless.collisions(declared(profile).iter().map(String::as_str)).is_empty());
        if is_declared || !are_words(&by_case, spellings) {
            remark(Reading::CaseKeptApart(example.iter().collect()));
            return Matching::Exact;
        }
        remark(Reading::CaseMerged(example.iter().collect()));
    }
    let loose = collisions(Matching::Loose);
    let Some(example) =
        loose.iter().find(|labels| !labels.iter().map(|label| Matching::Caseless.key(label)).all_equal())
    else {
        return Matching::Loose;
    };
    remark(Reading::AccentsKeptApart(example.iter().collect()));
    Matching::Caseless
}

/// Whether labels that differ in case are careless spellings of words. Short ones, such as `no`
/// and `No`, are judged by the company they keep.
fn are_words(collisions: &[Vec<&str>], spellings: &[Vec<String>]) -> bool {
    let is_long = |label: &str| is_one_word(&[&label.to_lowercase()]);
    let long: Vec<_> = collisions.iter().filter(|labels| is_long(labels[0])).collect();
    let is_among =
        |pair: &[&str; 2]| spellings.iter().flatten().all(|label| pair.contains(&label.to_lowercase().as_str()));
    if [["y", "n"], ["m", "f"], ["t", "f"]].iter().any(is_among) {
        return true;
    } else if long.is_empty() {
        let labels = spellings.iter().flatten().filter(|label| is_long(label));
        let is_usual = |label: &String| is_one_word(&[label, label]);
        return labels.clone().next().is_some() && labels.into_iter().all(is_usual);
    }
    2 * long.iter().filter(|labels| is_one_word(labels)).count() > long.len()
}
