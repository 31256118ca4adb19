//! Scans a relation until every column is in a form that its variable can be made from.
//!
//! Once is nearly always enough. A column is read again if it outgrew its dictionary and turned out
//! to spell numbers, if its numbers turned out to be labels or dates, or if other columns, which are
//! not needed after all, left it no memory.

use super::identifiers::{self, Role};
use super::profile::Profile;
use super::spelling;
use crate::data::column::Wanted;
use crate::data::encoder::Encoder;
use crate::data::notation::Notation;
use crate::data::scan::{Scan, too_many_values};
use crate::data::source::{Reader, Source};
use crate::data::value::Value;
use crate::error::{Error, Result};
use crate::learn::spec::{Binning, Candidate, ColumnSpec, Spec};
use crate::parallel;
use crate::text::quoted;
use itertools::Itertools;

/// Past this, sketches are not held while their columns wait to become variables, but made again.
const SKETCH_BYTES: usize = 16 << 20;

fn wanted(spec: &Spec, source: &Source, candidate: &Candidate, column: &ColumnSpec) -> Wanted {
    let edges = if let Some(Binning::Edges(edges)) = &candidate.bins { &edges[..] } else { &[] };
    Wanted {
        encoder: Encoder {
            relation: Some(column.relation),
            column: source.attributes[column.attribute].name.clone(),
            notation: None,
            missing: column.missing.clone(),
            bands: Vec::new(),
        },
        lists_numbers: identifiers::is_code(candidate),
        counts_heads: spec.min_count.is_some(),
        skips_times: !candidate.is_forced,
        cuts: edges
            .iter()
            .filter_map(|edge| Notation::DecimalPoint.read(edge)?.point())
            .sorted_by(f64::total_cmp)
            .collect(),
    }
}

/// What a scan shows should become of a column.
enum Outcome {
    Usable,
    /// It will not be a variable, so no other scan needs it.
    Useless,
    /// Memory was short.
    Crowded,
    ReadAs(Wanted),
}

fn outcome(profile: &mut Profile) -> Outcome {
    let (wanted, candidate) = (profile.column.wanted.clone(), profile.candidate);
    if !profile.is_lost() && profile.unlisted.is_none() {
        return Outcome::Usable;
    }
    let is_raw = wanted.encoder.notation.is_none() && !wanted.lists_numbers;
    let notation = is_raw.then(|| spelling::notations(profile)).and_then(|fitting| fitting.first().copied());
    let spelled = Outcome::ReadAs(Wanted { encoder: Encoder { notation, ..wanted.encoder.clone() }, ..wanted.clone() });
    let is_rounded = profile.unlisted.as_ref().is_some_and(|sketch| !sketch.is_exact());
    match profile.column.loss().map(|loss| loss.is_too_large) {
        Some(_) if notation.is_some() && !profile.column.has_unwanted_times() => spelled,
        Some(true) => Outcome::Useless,
        Some(false) => Outcome::Crowded,
        None if is_rounded && notation == Some(Notation::CompactDate) => spelled,
        None if is_raw && notation.is_none() && candidate.bins.is_none() && !profile.list_numbers() => {
            Outcome::ReadAs(Wanted { lists_numbers: true, ..wanted })
        }
        None => Outcome::Usable,
    }
}

/// The last scan, without its columns, and a profile of each column that the spec has in `relation`.
pub fn scan<'a>(
    spec: &'a Spec,
    source: &'a Source,
    relation: usize,
    held_bytes: usize,
    reader: &mut dyn Reader,
) -> Result<(Scan, Vec<Profile<'a>>)> {
    let own = |candidate: &'a Candidate| {
        Some((candidate, candidate.columns.iter().find(|column| column.relation == relation)?))
    };
    let mut columns: Vec<(_, Wanted, Option<Vec<Value>>)> =
        spec.candidates.iter().filter_map(own).map(|own| (own, wanted(spec, source, own.0, own.1), None)).collect();
    let (weighting, mut useless) = (&spec.weightings[relation], Vec::new());
    loop {
        let (specs, requests): (Vec<_>, Vec<_>) = columns.iter().map(|(own, wanted, _)| (*own, wanted.clone())).unzip();
        let mut scan = reader.scan(relation, weighting, requests, held_bytes)?;
        if scan.kept_rows() == 0 {
            let weighted = if weighting.is_plain() { "" } else { " with a weight or count above zero" };
            return Err(Error::invalid(format!("relation {} has no rows{weighted}", quoted(&source.name))));
        }
        if spec.min_count.is_some_and(|min_count| min_count.is_thin(scan.totals.copies)) {
            return Err(Error::invalid(format!("relation {} has fewer rows than min_count", quoted(&source.name))));
        }
        let mut profiles = Profile::all(&mut scan, source, &specs);
        for (profile, (_, _, witnesses)) in profiles.iter_mut().zip(&mut columns) {
            profile.witnesses = witnesses.take().or(profile.witnesses.take());
        }
        let (mut outcomes, mut sketch_bytes) = (Vec::new(), 0);
        for batch in profiles.chunks_mut(super::BATCH) {
            outcomes.extend(parallel::map(&mut *batch, |profile| {
                profile.count();
                outcome(profile)
            }));
            for sketch in batch.iter_mut().flat_map(|profile| &mut profile.unlisted) {
                sketch_bytes += sketch.bytes();
                if sketch_bytes > SKETCH_BYTES {
                    sketch.abandon();
                }
            }
        }
        if outcomes.iter().all(|outcome| matches!(outcome, Outcome::Usable | Outcome::Useless)) {
            profiles.extend(useless);
            return Ok((scan, profiles));
        }

        let (mut crowded, mut has_changed) = (None, false);
        columns.clear();
        for ((profile, outcome), own) in profiles.into_iter().zip(outcomes).zip(specs) {
            let is_skipped = || {
                own.0.columns.len() == 1
                    && profile.unlisted.is_none()
                    && matches!(identifiers::role(std::slice::from_ref(&profile)), Ok(Role::Skipped(_)))
            };
            match outcome {
                Outcome::ReadAs(wanted) => {
                    has_changed = true;
                    let witnesses = wanted.encoder.notation.map(|_| profile.specimens());
                    columns.push((own, wanted, witnesses));
                }
                Outcome::Crowded => {
                    crowded = Some(profile.attribute);
                    columns.push((own, profile.column.wanted, None));
                }
                Outcome::Usable if !is_skipped() => columns.push((own, profile.column.wanted, profile.witnesses)),
                Outcome::Usable | Outcome::Useless => {
                    has_changed = true;
                    useless.push(profile);
                }
            }
        }
        if let Some(column) = crowded.filter(|_| !has_changed) {
            return Err(too_many_values(&column.name));
        }
    }
}
