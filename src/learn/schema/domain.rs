//! Decides whether a variable is a boolean, a scale or a set of labels.

use super::profile::Profile;
use super::{bands, identifiers, labels, links, scale, spelling};
use crate::data::bins::Unit;
use crate::data::notation::{self, Notation};
use crate::data::source::Class;
use crate::data::value::Value;
use crate::data::variable::{Domain, Variable};
use crate::error::{Error, Kind, Result};
use crate::learn::spec::{Candidate, Spec};
use crate::network::finding::{Finding, Reading, Skip, What};
use crate::text::{quoted, quoted_list};
use itertools::Itertools;

/// The variable of these columns, or `None` if it has to be skipped. Their encoders get their notations.
pub fn variable(
    candidate: &Candidate,
    profiles: &mut Vec<Profile>,
    spec: &Spec,
    findings: &mut Vec<Finding>,
) -> Result<Option<Variable>> {
    let sql_type = profiles.iter().map(|profile| &profile.attribute.sql_type).sorted().dedup().join(", ");
    let banded = if identifiers::is_code(candidate) { Vec::new() } else { bands::set_aside(profiles)? };
    if banded.is_empty() {
        return without_bands(candidate, sql_type, profiles, spec, findings);
    } else if spec.min_count.is_some() {
        let message =
            format!("min_count cannot match the bands of column {} with other values", quoted(&candidate.name));
        return Err(Error::new(Kind::Unsupported, message).hint("In a view, give every relation the same bands."));
    }
    let numeric = (!profiles.is_empty()).then(|| without_bands(candidate, String::new(), profiles, spec, findings));
    let numeric = numeric.transpose()?.flatten();
    profiles.extend(banded);
    profiles.sort_by_key(|profile| profile.relation);
    if numeric.as_ref().is_some_and(|own| own.unit().is_none_or(|unit| unit == Unit::Day)) {
        return Err(links::coded_differently(profiles, None));
    }
    bands::variable(numeric, sql_type, profiles, spec.population).map(Some)
}

fn without_bands(
    candidate: &Candidate,
    sql_type: String,
    profiles: &mut Vec<Profile>,
    spec: &Spec,
    findings: &mut Vec<Finding>,
) -> Result<Option<Variable>> {
    if candidate.bins.is_none() && is_boolean(profiles) {
        let states = vec!["false".into(), "true".into()];
        return Ok(Some(Variable::new(candidate.name.clone(), sql_type, states, Domain::Boolean)));
    }
    let is_code = identifiers::is_code(candidate);
    let Some(notations) = (!is_code).then(|| common_kind(profiles)).flatten() else {
        if candidate.bins.is_some() {
            let values = profiles.iter().flat_map(Profile::specimens).sorted_by_key(|value| value.point().is_some());
            let values = values.map(|value| value.to_string());
            return Err(Error::invalid(format!(
                "column {} has bins but holds neither numbers nor dates",
                quoted(&candidate.name)
            ))
            .detail(format!("It has the values {}.", quoted_list(values.unique()))));
        }
        let near_scales = profiles.iter().filter(|_| !is_code);
        findings.extend(near_scales.filter_map(|profile| Some(profile.finding(spelling::why_labels(profile)?))));
        return labels::variable(candidate, sql_type, profiles, findings);
    };

    for (profile, fitting) in profiles.iter_mut().zip(&notations) {
        for remark in spelling::remarks(profile, fitting) {
            let (is_fatal, finding) = (matches!(remark, Reading::AmbiguousDate(_)), profile.finding(remark));
            if is_fatal && (candidate.is_forced || notations.len() > 1) {
                return Err(Error::invalid(finding.words().finding).hint(finding.words().hint));
            }
            findings.push(finding);
            if is_fatal {
                return Ok(None);
            }
        }
        // A column of a numeric or date type has no say in how text is read.
        let has_text = profile.specimens().iter().any(|value| matches!(value, Value::Text(_)));
        let is_typed = matches!(profile.attribute.class, Class::Number | Class::Date | Class::Timestamp);
        profile.encoder.notation =
            Some(fitting[0]).filter(|&own| own == Notation::CompactDate || (has_text && !is_typed));
    }
    let is_date = notations[0][0].is_date();
    let empty = profiles.extract_if(.., |profile| scale::is_empty(profile));
    findings.extend(empty.map(|profile| Finding::new(&profile.title(), What::Skipped(Skip::Empty))));
    if profiles.is_empty() {
        return Ok(None);
    }
    scale::variable(candidate, sql_type, is_date, profiles, spec, findings).map(Some)
}

/// For each column, its notations of a kind that all of them have: dates, or else numbers.
fn common_kind(profiles: &[Profile]) -> Option<Vec<Vec<Notation>>> {
    let fitting = profiles.iter().map(spelling::notations).collect_vec();
    [true, false].into_iter().find_map(|is_date| {
        let of_kind =
            |own: &Vec<Notation>| own.iter().copied().filter(|notation| notation.is_date() == is_date).collect_vec();
        fitting.iter().map(|own| Some(of_kind(own)).filter(|own| !own.is_empty())).collect()
    })
}

/// Whether the columns say true and false, and either by their type or in more than one way.
fn is_boolean(profiles: &[Profile]) -> bool {
    let has_type = profiles.iter().any(|profile| profile.attribute.class == Class::Boolean);
    let is_known =
        |(value, _): &(&Value, f64)| !(has_type && matches!(value, Value::Text(text) if notation::is_missing(text)));
    let spellings = |profile: &Profile| -> Option<Vec<(bool, String)>> {
        let known = profile.listed().filter(is_known);
        let spellings =
            known.map(|(value, _)| Some((value.truth()?, value.to_string().to_lowercase()))).collect::<Option<_>>();
        spellings.filter(|_| profile.unlisted.is_none())
    };
    let Some(spellings) = profiles.iter().map(spellings).collect::<Option<Vec<_>>>() else { return false };
    // One column's `y` and `yes` are the same, but its `t`, `f` and `n` are three codes.
    let is_consistent = |own: &Vec<(bool, String)>| {
        own.iter().map(|(truth, text)| (truth, text.as_bytes()[0])).unique().map(|(truth, _)| truth).all_unique()
    };
    let varies = !spellings.iter().flatten().unique().map(|(truth, _)| truth).all_unique();
    spellings.iter().all(is_consistent) && (varies || has_type)
}
