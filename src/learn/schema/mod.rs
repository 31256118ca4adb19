//! The schema: all guesses about the columns, each made once a variable's columns have been
//! scanned, and kept in the variable and its encoders.

mod bands;
mod blur;
mod calendar;
mod codes;
mod domain;
mod edges;
mod histogram;
mod identifiers;
mod labels;
mod links;
mod pooling;
mod profile;
mod scale;
mod scanning;
mod spelling;
mod weights;

use super::spec::{Candidate, Spec};
use super::summary;
use crate::data::codes::Codes;
use crate::data::counting::Numbers;
use crate::data::groupings::Groupings;
use crate::data::rows::Rows;
use crate::data::source::{Reader, Source};
use crate::data::spreading;
use crate::data::value::Value;
use crate::data::variable::{Domain, Place, Variable};
use crate::data::weight::Totals;
use crate::error::{Error, Result};
use crate::network::finding::{Finding, Skip, What};
use crate::text::quoted;
use crate::{interrupt, parallel};
use identifiers::Role;
use itertools::Itertools;
use profile::Profile;

/// So many columns are worked on side by side, which bounds the memory of their sketches.
const BATCH: usize = 16;

pub struct Schema {
    /// In order of their names, which is how the search breaks ties.
    pub variables: Vec<Variable>,
    pub findings: Vec<Finding>,
}

/// The rows of a relation that fit in memory.
pub struct Sample {
    pub rows: Rows,
    /// For each binned variable, the value in each row, if margins are to be counted from them.
    pub numbers: Vec<Option<Numbers>>,
    /// Of all its rows.
    pub totals: Totals,
    pub is_whole: bool,
}

impl Sample {
    /// Gives the rows a column for each fine axis.
    pub fn add_pieces(&mut self, groupings: &Groupings) {
        let pieces = parallel::map(self.numbers.iter().enumerate(), |(variable, numbers)| {
            let (numbers, fine) = numbers.as_ref().zip(groupings.pieces(variable))?;
            Some(numbers.encode(fine.states.len(), |point| fine.group(point)))
        });
        self.rows.columns.extend(pieces);
    }

    pub fn drop_pieces(&mut self) {
        self.rows.columns.truncate(std::mem::take(&mut self.numbers).len());
    }
}

/// A variable, with the states of the kept rows in each relation that holds it.
struct Encoded {
    variable: Variable,
    columns: Vec<(usize, Codes, Option<Numbers>)>,
    is_forced: bool,
}

impl Encoded {
    fn holders(&self) -> Vec<usize> {
        self.columns.iter().map(|(relation, ..)| *relation).collect()
    }

    fn bytes(&self) -> usize {
        let labels = self.variable.states.iter().map(|label| 3 * (label.len() + size_of::<String>()));
        labels
            .chain(
                self.columns
                    .iter()
                    .map(|(_, codes, numbers)| codes.bytes() + numbers.as_ref().map_or(0, Numbers::bytes)),
            )
            .sum()
    }
}

impl Schema {
    pub fn position(&self, candidate: &Candidate) -> Option<usize> {
        self.variables.binary_search_by(|variable| variable.name.cmp(&candidate.name)).ok()
    }
}

/// Scans the relations in turn. A variable is made as soon as its last column has been read, so
/// that the raw values of only one relation, and of the links, are held at a time.
pub fn read(spec: &Spec, sources: &[Source], reader: &mut dyn Reader) -> Result<(Schema, Vec<Sample>)> {
    let mut findings = spec.findings.clone();
    let has_candidate =
        |relation| spec.candidates.iter().flat_map(|own| &own.columns).any(|own| own.relation == relation);
    require_columns(sources, has_candidate, &findings)?;

    let (mut samples, mut kept, mut waiting) = (Vec::new(), Vec::<Encoded>::new(), Vec::<Profile>::new());
    // Identifiers of many things, which are kept only if nothing else links their relations.
    let mut references: Vec<Vec<Profile>> = Vec::new();
    for (relation, source) in sources.iter().enumerate() {
        let raw = waiting
            .iter()
            .chain(references.iter().flatten())
            .map(|own| own.column.cell_bytes() + own.column.dictionary_bytes());
        let masses =
            samples.iter().flat_map(|sample: &Sample| &sample.rows.masses).map(|masses| size_of_val(&masses[..]));
        let held_bytes = kept.iter().map(Encoded::bytes).chain(raw).chain(masses).sum();
        let (scan, profiles) = scanning::scan(spec, source, relation, held_bytes, reader)?;
        let rows = Rows { len: scan.kept_rows(), columns: Vec::new(), masses: scan.effective_masses() };
        samples.push(Sample { rows, numbers: Vec::new(), totals: scan.totals, is_whole: !scan.is_sample() });
        waiting.extend(profiles);

        reader.begin_phase("choosing states and bins");
        let is_ready =
            |profile: &mut Profile| profile.candidate.columns.iter().all(|column| column.relation <= relation);
        let ready = waiting.extract_if(.., is_ready).into_group_map_by(|profile| &profile.candidate.name);
        let mut batch = Vec::new();
        for (name, mut profiles) in ready.into_iter().sorted_by_key(|(name, _)| *name) {
            profiles.iter_mut().try_for_each(|profile| profile.restore(&spec.weightings[profile.relation], reader))?;
            profile::drop_empty(&mut profiles, &mut findings);
            match identifiers::role(&profiles)? {
                Role::Absent => {}
                Role::Skipped(reason) => findings.push(Finding::new(name, What::Skipped(reason))),
                Role::Reference => references.push(profiles),
                Role::JoinKey => {
                    findings.push(Finding::new(name, What::JoinKey));
                    batch.push(profiles);
                }
                Role::Variable => batch.push(profiles),
            }
            if batch.len() == BATCH {
                kept.extend(encode_all(std::mem::take(&mut batch), spec, &mut findings)?);
            }
        }
        kept.extend(encode_all(batch, spec, &mut findings)?);
    }
    for profiles in references.into_iter().sorted_by_key(|profiles| &profiles[0].candidate.name) {
        let (name, components) =
            (&profiles[0].candidate.name, links::components(sources.len(), kept.iter().map(Encoded::holders)));
        if profiles.iter().map(|profile| components[profile.relation]).all_equal() {
            findings.push(Finding::new(name, What::Skipped(Skip::Reference { is_shared: profiles.len() > 1 })));
        } else {
            findings.push(Finding::new(name, What::JoinKey));
            kept.extend(encode(profiles, spec, &mut findings)?);
        }
    }
    require_columns(sources, |relation| kept.iter().any(|one| one.holders().contains(&relation)), &findings)?;
    links::require_connected(sources, &links::components(sources.len(), kept.iter().map(Encoded::holders)), &findings)?;

    kept.sort_by(|a, b| a.variable.name.cmp(&b.variable.name));
    for (relation, (source, sample)) in sources.iter().zip(&mut samples).enumerate() {
        (sample.rows.columns, sample.numbers) = (vec![None; kept.len()], vec![None; kept.len()]);
        let own = kept.iter().filter(|one| !one.is_forced).filter_map(|Encoded { variable, .. }| {
            Some((
                variable,
                variable.encoders.iter().find(|encoder| encoder.relation == Some(relation))?.column.as_str(),
            ))
        });
        findings.extend(weights::findings(source, &spec.weightings[relation], own));
    }
    let mut variables = Vec::new();
    for Encoded { variable, columns, .. } in kept {
        for (relation, codes, numbers) in columns {
            let sample = &mut samples[relation];
            (sample.rows.columns[variables.len()], sample.numbers[variables.len()]) = (Some(codes), numbers);
        }
        variables.push(variable);
    }
    samples.iter_mut().enumerate().for_each(|(relation, own)| spreading::rows(&mut own.rows, relation, &variables));
    Ok((Schema { variables, findings }, samples))
}

fn encode_all(batch: Vec<Vec<Profile>>, spec: &Spec, findings: &mut Vec<Finding>) -> Result<Vec<Encoded>> {
    let results = parallel::map(batch, |profiles| {
        let mut own = Vec::new();
        (encode(profiles, spec, &mut own), own)
    });
    let (encoded, found): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    findings.extend(found.into_iter().flatten());
    encoded.into_iter().flatten_ok().collect()
}

/// Makes the variable of some columns, unless it has to be skipped.
fn encode(mut profiles: Vec<Profile>, spec: &Spec, findings: &mut Vec<Finding>) -> Result<Option<Encoded>> {
    interrupt::check();
    let candidate = profiles[0].candidate;
    if spec.min_count.is_some_and(|least| profiles.iter().all(|own| least.is_thin(own.known_rows().round()))) {
        findings.push(Finding::new(&candidate.name, What::Skipped(Skip::TooFewRows)));
        return Ok(None);
    }
    let Some(mut variable) = domain::variable(candidate, &mut profiles, spec, findings)? else {
        return Ok(None);
    };
    variable.encoders = profiles.iter().map(|profile| profile.encoder.clone()).collect();
    links::require_compatible(&variable, &profiles)?;
    if let Some(min_count) = spec.min_count {
        variable = pooling::pool(variable, &profiles, min_count);
    }
    let has_missing = |profile: &Profile| {
        profile.column.values.iter().any(|value| variable.place_from(value, Some(profile.relation)) == Place::Missing)
    };
    variable.nullable = profiles.iter().any(has_missing);
    let encode = |Profile { relation, column, kept_rows, totals, .. }: Profile| {
        interrupt::check();
        let state = |value: &Value| match variable.place_from(value, Some(relation)) {
            Place::State(state) => state,
            Place::Missing => variable.states.len() as u16,
            Place::Unseen => unreachable!("the states were made from these values"),
        };
        let point = |value: &Value| {
            let state = Some(state(value)).filter(|&state| usize::from(state) < variable.states.len())?;
            variable.counted_point(value, state, Some(relation))
        };
        let is_needed = spec.adjusts && kept_rows as u64 == totals.rows && matches!(variable.domain, Domain::Bins(_));
        let numbers = is_needed.then(|| column.numbers(|value| point(value).unwrap_or(f64::NAN)));
        (relation, column.encode(variable.size(), state), numbers)
    };
    let columns = profiles.into_iter().map(encode).collect();
    Ok(Some(Encoded { variable, columns, is_forced: candidate.is_forced }))
}

fn require_columns(sources: &[Source], has_column: impl Fn(usize) -> bool, findings: &[Finding]) -> Result<()> {
    let Some(idle) = (0..sources.len()).find(|&relation| !has_column(relation)) else { return Ok(()) };
    Err(Error::invalid(format!("relation {} has no column to learn from", quoted(&sources[idle].name)))
        .detail(summary::skipped(findings).unwrap_or_else(|| "The options leave none of its columns.".into()))
        .hint("List the columns to use in the option columns, which never skips one."))
}
