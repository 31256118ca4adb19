//! Reads tables of totals as the schema should see them: without their "Total" rows, and with shares
//! as counts of a great many rows.

use super::sums::{self, MOST_ROUNDING};
use crate::data::column::{Column, Wanted};
use crate::data::recount::{self, Recount};
use crate::data::scan::{Request, Scan};
use crate::data::source::{Reader, Source};
use crate::data::value::Value;
use crate::data::weight::{Weight, Weighting};
use crate::error::{Error, Result};
use crate::learn::spec::Spec;
use crate::network::finding::{Finding, What};
use crate::text::{quoted, quoted_list};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::cell::RefCell;

/// A table that is no sample counts as at least so many rows.
const EXACT_ROWS: f64 = 1e8;
/// However round they look, shares are taken to be exact to this, and head counts to this part of their sum.
const COARSEST: (f64, f64) = (0.01, 0.001);
/// A table of cells has a row for at least this part of all combinations of its values.
const FILLED: f64 = 0.25;

/// What a relation's weights or counts turned out to be.
#[derive(Clone, Default)]
pub struct Figures {
    /// They describe a population, and not a sample of it.
    pub are_exact: bool,
    /// Their sum, unless they are shares.
    pub units: Option<f64>,
    /// What each may have been rounded to, as a part of their sum.
    pub rounding: f64,
    pub finding: Option<Finding>,
}

pub struct TotalsReader<'a> {
    pub spec: &'a Spec,
    pub sources: &'a [Source],
    pub inner: &'a mut dyn Reader,
    /// One for each relation.
    pub figures: Vec<Figures>,
}

/// The distinct values of a column, and the position among them of each row's.
fn decode(column: &Column) -> (Vec<Value>, Vec<u32>) {
    let positions = RefCell::new(HashMap::<Value, usize>::default());
    let codes = column.numbers(|value| {
        let mut positions = positions.borrow_mut();
        let next = positions.len();
        *positions.entry(value.clone()).or_insert(next) as f64
    });
    let values = positions.into_inner().into_iter().sorted_by_key(|(_, position)| *position).map(|(value, _)| value);
    (values.collect(), codes.values().iter().map(|&code| code as u32).collect())
}

impl TotalsReader<'_> {
    fn tidy(&mut self, relation: usize, weighting: &Weighting, mut scan: Scan) -> Result<Scan> {
        let (name, is_declared) = (&self.sources[relation].name, self.spec.published.contains(&relation));
        let is_population = self.spec.population == Some(relation) && self.sources.len() > 1;
        let figures = &mut self.figures[relation];
        *figures = Figures { units: Some(scan.totals.mass), ..Figures::default() };
        if is_declared && scan.is_sample() {
            return Err(Error::limit(format!("the totals in {} do not fit in lrbn.learn_memory", quoted(name)))
                .hint("Sum them over some columns in a view, or raise lrbn.learn_memory."));
        }
        let is_counted = weighting.weights.is_none();
        let may_be_totals = is_declared || is_counted || (is_population && weighting.counts.is_none());
        let Some(masses) = scan.masses().filter(|masses| may_be_totals && !masses.is_empty() && !scan.is_sample())
        else {
            return Ok(scan);
        };
        let is_mark =
            |value: &Value| sums::names_a_sum(value) || (*value == Value::Null && (is_declared || is_population));
        let has_marks = scan.columns.iter().flat_map(|column| &column.values).any(is_mark);
        let is_near = |sum: f64, whole: f64| (sum - whole).abs() <= MOST_ROUNDING * whole;
        let combinations: f64 = scan.columns.iter().map(|column| column.values.len() as f64).product();
        let is_filled = masses.len() as f64 >= FILLED * combinations;
        let may_be_shares = is_near(scan.totals.mass, 1.0) || is_near(scan.totals.mass, 100.0);
        if !(is_declared || if is_counted { has_marks || may_be_shares } else { is_filled }) {
            return Ok(scan);
        }

        let usable = scan.columns.iter().positions(|column| column.loss().is_none()).collect_vec();
        let (values, codes): (Vec<_>, Vec<_>) = usable.iter().map(|&column| decode(&scan.columns[column])).unzip();
        let rows = (0..masses.len()).map(|row| codes.iter().map(|codes| codes[row]).collect_vec()).collect_vec();
        let combinations: f64 = values.iter().map(|values| values.len() as f64).product();
        if !(is_declared || is_counted || (rows.len() as f64 >= FILLED * combinations && rows.iter().all_unique())) {
            return Ok(scan);
        }
        let is_sum = sums::find(&values, &rows, &masses, is_mark);
        let (left_out, kept): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(|&row| is_sum[row]);
        let value = |row: usize, column: usize| &values[column][rows[row][column] as usize];
        let values_of = |&row: &usize| (0..usable.len()).map(move |column| value(row, column));
        let (labels, remaining) =
            (left_out.iter().flat_map(values_of), HashSet::from_iter(kept.iter().flat_map(values_of)));
        let is_gone = |value: &Value| matches!(value, Value::Text(_)) && !remaining.contains(value);
        let labels = labels.filter(|value| is_mark(value) || is_gone(value)).unique().collect();
        figures.finding =
            (!left_out.is_empty()).then(|| Finding::new(name, What::Sums { rows: left_out.len(), labels }));

        let masses = kept.iter().map(|&row| masses[row]).collect_vec();
        let within = || sums::percentages_within(&kept.iter().map(|&row| &rows[row]).collect_vec(), &masses);
        if let Some((columns, whole)) = is_declared.then(within).flatten() {
            let names = columns.iter().map(|&own| &scan.columns[usable[own]].wanted.encoder.column);
            return Err(Error::invalid(format!("the totals in {} are shares within groups", quoted(name)))
                .detail(format!("They add up to {whole} for each value of {}.", quoted_list(names)))
                .hint("In a view, multiply each by the size of its group."));
        }
        let (total, unit) = (masses.iter().sum::<f64>(), sums::rounding(&masses));
        // Whole counts that add up to 100 may well be a hundred rows.
        let are_shares = (is_near(total, 1.0) || is_near(total, 100.0))
            && (is_declared || !is_counted || (unit < 1.0 && self.sources.len() > 1));
        figures.are_exact = is_declared || !is_counted || are_shares;
        if figures.are_exact && !is_declared && self.spec.min_count.is_some() {
            return Err(Error::invalid(format!(
                "min_count cannot tell how many rows the figures in {} rest on",
                quoted(name)
            ))
            .hint("If they are published totals, name the relation in margins and its column in counts."));
        }
        figures.units = (!are_shares).then_some(total);
        figures.rounding = (unit / total).min(if are_shares { COARSEST.0 } else { COARSEST.1 });

        let scale = if figures.are_exact { (EXACT_ROWS / total).max(1.0) } else { 1.0 };
        let columns = usable.iter().map(|&column| scan.columns[column].wanted.clone()).collect();
        let mut tidy =
            Scan::new(Request { columns, memory: usize::MAX, dictionary_memory: usize::MAX, is_weighted: true });
        for (&row, mass) in kept.iter().zip(masses) {
            tidy.begin_row(Weight { weight: 1.0, copies: mass * scale })?;
            for (place, column) in tidy.columns.iter_mut().enumerate() {
                let cell = column.intern(value(row, place).clone());
                column.push(cell);
            }
        }
        usable.iter().zip(tidy.columns).for_each(|(&place, column)| scan.columns[place] = column);
        tidy.columns = scan.columns;
        Ok(tidy)
    }
}

impl Reader for TotalsReader<'_> {
    fn begin_phase(&mut self, phase: &str) {
        self.inner.begin_phase(phase);
    }

    fn scan(&mut self, relation: usize, weighting: &Weighting, columns: Vec<Wanted>, held: usize) -> Result<Scan> {
        let scan = self.inner.scan(relation, weighting, columns, held)?;
        self.tidy(relation, weighting, scan)
    }

    fn recount(&mut self, relation: usize, weighting: &Weighting, request: &recount::Request) -> Result<Recount> {
        self.inner.recount(relation, weighting, request)
    }
}
