//! One column as a scan found it: its distinct values, and how much of its relation has each.

use crate::data::column::Column;
use crate::data::encoder::Encoder;
use crate::data::scan::Scan;
use crate::data::sketch::Sketch;
use crate::data::source::{Attribute, Reader, Source};
use crate::data::value::Value;
use crate::data::weight::{Totals, Weighting};
use crate::error::Result;
use crate::learn::spec::{Candidate, ColumnSpec};
use crate::network::finding::{Finding, Reading, Skip, What};

pub struct Profile<'a> {
    pub relation: usize,
    pub source: &'a Source,
    pub attribute: &'a Attribute,
    pub candidate: &'a Candidate,
    pub column: Column,
    /// It gets its notation when the variable's domain is chosen.
    pub encoder: Encoder,
    /// The effective rows of each value in the column's dictionary, over all rows.
    masses: Vec<f64>,
    /// The same for the numbers outside it.
    pub unlisted: Option<Sketch>,
    /// Values that stand for all that the column holds, if they were too many to list.
    pub witnesses: Option<Vec<Value>>,
    pub totals: Totals,
    pub kept_rows: usize,
    kept_masses: Option<std::sync::Arc<[f64]>>,
}

impl<'a> Profile<'a> {
    /// One for each column of a scan of `source`. Each still has to be [counted](Self::count).
    pub fn all(scan: &mut Scan, source: &'a Source, specs: &[(&'a Candidate, &ColumnSpec)]) -> Vec<Self> {
        let columns = std::mem::take(&mut scan.columns);
        let kept_masses = columns.first().and_then(|first| scan.masses_for(&first.wanted)).map(Into::into);
        let profile = |(column, (candidate, spec)): (Column, &(&'a Candidate, &ColumnSpec))| Self {
            relation: spec.relation,
            source,
            attribute: &source.attributes[spec.attribute],
            candidate,
            encoder: column.wanted.encoder.clone(),
            witnesses: column.loss().map(|loss| loss.witnesses.values()),
            column,
            masses: Vec::new(),
            unlisted: None,
            totals: scan.totals,
            kept_rows: scan.kept_rows(),
            kept_masses: Option::clone(&kept_masses),
        };
        columns.into_iter().zip(specs).map(profile).collect()
    }

    pub fn count(&mut self) {
        crate::interrupt::check();
        (self.masses, self.unlisted) = self.column.census(self.kept_masses.as_deref());
        let scale = self.scale();
        self.masses.iter_mut().for_each(|mass| *mass *= scale);
        self.unlisted.iter_mut().for_each(|sketch| sketch.scale(scale));
    }

    /// Under `min_count`, all that a profile calls effective rows are real ones.
    fn scale(&self) -> f64 {
        if self.column.wanted.counts_heads { 1.0 } else { self.totals.scale() }
    }

    /// Makes the sketch of the numbers again if it was abandoned: from the kept rows if they have
    /// what it takes, and else by a scan of this column alone.
    pub fn restore(&mut self, weighting: &Weighting, reader: &mut dyn Reader) -> Result<()> {
        let is_abandoned = |profile: &Self| profile.unlisted.as_ref().is_some_and(|sketch| sketch.is_abandoned);
        if is_abandoned(self) {
            self.count();
        }
        if is_abandoned(self) {
            let scan = reader.scan(self.relation, weighting, vec![self.column.wanted.clone()], 0)?;
            let (masses, unlisted) = scan.columns[0].census(scan.masses_for(&self.column.wanted).as_deref());
            let mut sketch = unlisted.unwrap_or_else(|| Sketch::new(&self.column.wanted.cuts));
            let listed = scan.columns[0].values.iter().zip(masses);
            sketch.extend(listed.filter_map(|(value, mass)| {
                if let Value::Number(number) = value { Some((*number, mass)) } else { None }
            }));
            sketch.scale(self.scale());
            self.unlisted = Some(sketch);
        }
        Ok(())
    }

    /// Puts every number in the dictionary. False if some are in rows that were not kept.
    pub fn list_numbers(&mut self) -> bool {
        let is_listed = self.column.list_numbers();
        if is_listed && self.unlisted.is_some() {
            self.count();
        }
        is_listed
    }

    /// The column's name, with its relation's if the variable has other columns.
    pub fn title(&self) -> String {
        match self.candidate.columns.len() {
            1 => self.candidate.name.clone(),
            _ => format!("{}.{}", self.source.name, self.attribute.name),
        }
    }

    pub fn finding(&self, reading: Reading) -> Finding {
        Finding::new(&self.candidate.name, What::Column(self.title(), reading))
    }

    pub fn is_lost(&self) -> bool {
        self.column.loss().is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.is_lost()
            && self.unlisted.is_none()
            && self.listed().all(|(value, _)| *self.encoder.read(value) == Value::Null)
    }

    /// The known values in the dictionary, with their effective rows.
    pub fn listed(&self) -> impl Iterator<Item = (&Value, f64)> + Clone {
        self.column.values.iter().zip(self.masses.iter().copied()).filter(|(value, _)| **value != Value::Null)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> + Clone {
        self.column
            .values
            .iter()
            .filter_map(|value| if let Value::Text(text) = value { Some(text.as_str()) } else { None })
    }

    /// The number of known values. Past a few thousand numbers it is too low.
    pub fn distinct(&self) -> usize {
        self.listed().count() + self.unlisted.as_ref().map_or(0, Sketch::len)
    }

    /// Values that fit the same notations as all of the column's do.
    pub fn specimens(&self) -> Vec<Value> {
        let own = || {
            self.listed().map(|(value, _)| value.clone()).chain(self.column.unlisted_witnesses(self.unlisted.as_ref()))
        };
        self.witnesses.clone().unwrap_or_else(|| own().collect())
    }

    /// The rows of the whole relation, copies included, in which the value is known.
    pub fn known_rows(&self) -> f64 {
        let null = self.column.values.iter().position(|value| *value == Value::Null);
        let all = if self.column.wanted.counts_heads { self.totals.copies } else { self.totals.effective_rows() };
        self.totals.copies * (1.0 - null.map_or(0.0, |code| self.masses[code]) / all)
    }

    /// The least and the greatest number, if all values are whole numbers.
    pub fn whole_range(&self) -> Option<(f64, f64)> {
        let is_whole = |value: &Value| matches!(value, Value::Number(number) if number.fract() == 0.0);
        if !self.listed().all(|(value, _)| is_whole(value))
            || self.unlisted.as_ref().is_some_and(|sketch| !sketch.unit.is_whole())
        {
            return None;
        }
        let unlisted = self.unlisted.iter().flat_map(Sketch::buckets).map(|bucket| (bucket.low, bucket.high));
        let listed = self.listed().filter_map(|(value, _)| value.point()).map(|point| (point, point));
        unlisted.chain(listed).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}

/// Drops the columns without a known value, and notes each.
pub fn drop_empty(profiles: &mut Vec<Profile>, findings: &mut Vec<Finding>) {
    let empty = profiles.extract_if(.., |profile| profile.is_empty());
    findings.extend(empty.map(|profile| Finding::new(&profile.title(), What::Skipped(Skip::Empty))));
}
