//! The mean and the quantiles of a number in each group.

use super::Request;
use super::groups::Size;
use super::units::units;
use crate::data::variable::Domain;
use crate::error::Result;
use crate::infer::adjust::means::is_pooled;
use crate::infer::condition::Condition;
use crate::infer::engine::Engine;
use crate::infer::estimate::{Estimate, Estimator};
use crate::infer::evidence::Evidence;
use crate::infer::interval::z;
use crate::infer::query::{self, mean_of_group, require_numeric, within_evidence};
use crate::infer::selection::Selection;
use crate::network::Network;
use foldhash::HashMap;
use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

const QUANTILES: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];
/// The quantiles of a smaller group would be its people's own values.
const QUANTILE_ROWS: f64 = 5.0;
/// The spread within a piece or a bin is taken from so many of its quantiles.
const SPREAD_POINTS: usize = 16;

#[derive(Default)]
pub struct Summary<'a> {
    pub group: &'a [usize],
    pub mean: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub total: Option<f64>,
    pub quantiles: Option<[f64; 5]>,
    pub rows: Option<f64>,
    pub basis: String,
}

/// A state or a piece that has rows.
struct Part {
    group: usize,
    state: usize,
    share: f64,
    mean: f64,
    /// The variance of its own values.
    spread: f64,
}

/// The parts of an axis in the order of their values.
struct Histogram<'a> {
    network: &'a Network,
    evidence: &'a Evidence,
    axis: usize,
    parts: Vec<Part>,
}

impl<'a> Histogram<'a> {
    /// The `spreads` are by axis and group. All histograms of a summary share them, since their evidence on the
    /// `variable` is the same.
    fn new(
        engine: &mut Engine,
        network: &'a Network,
        variable: usize,
        evidence: &'a Evidence,
        spreads: &mut HashMap<(usize, usize), f64>,
    ) -> Result<Option<Self>> {
        let Some(answer) = within_evidence(engine, &[variable], evidence, true)? else { return Ok(None) };
        let axis = answer.axes[0];
        let empty = Self { network, evidence, axis, parts: Vec::new() };
        let part = |(group, &share): (usize, &f64)| {
            let (state, mean) =
                (network.groupings().state(axis, group).0, mean_of_group(network, evidence, axis, group));
            let part = Part { group, state, share, mean, spread: 0.0 };
            Part { spread: *spreads.entry((axis, group)).or_insert_with(|| empty.spread(&part)), ..part }
        };
        let parts = answer.cells.iter().enumerate().filter(|(_, share)| **share > 0.0).map(part);
        Ok(Some(Self { parts: parts.sorted_by(|a, b| a.mean.total_cmp(&b.mean)).collect(), ..empty }))
    }

    /// The value that this share of a part's rows lie below.
    fn within(&self, part: &Part, share: f64) -> f64 {
        let variable = self.network.groupings().variable(self.axis);
        let Domain::Bins(bins) = &self.network.variables()[variable].domain else { return part.mean };
        let fine = self.network.groupings().pieces(variable).filter(|_| self.axis != variable);
        let piece = fine.map(|fine| &fine.pieces[part.group]);
        if let Some(piece) = piece.filter(|_| !self.evidence.has(variable)) {
            return piece.quantile(bins.unit, share);
        }
        let segments = self.evidence.segments(variable, bins, part.state, piece);
        let ends = segments.first().zip(segments.last());
        ends.map_or(part.mean, |(first, last)| bins.quantile(part.state, first.from + share * (last.to - first.from)))
    }

    /// As `percentile_disc` defines it.
    fn quantile(&self, mut share: f64) -> f64 {
        for part in &self.parts {
            if share <= part.share + 1e-9 {
                return self.within(part, (share / part.share).min(1.0));
            }
            share -= part.share;
        }
        self.parts.last().map_or(f64::NAN, |last| last.mean)
    }

    /// The mean squared distance of the values from the `centre` of their part.
    fn variance(&self, centre: impl Fn(&Part) -> f64) -> f64 {
        self.parts.iter().map(|part| part.share * (part.spread + (part.mean - centre(part)).powi(2))).sum()
    }

    fn spread(&self, part: &Part) -> f64 {
        let points = (0..SPREAD_POINTS).map(|at| self.within(part, (at as f64 + 0.5) / SPREAD_POINTS as f64));
        points.map(|point| (point - part.mean).powi(2)).sum::<f64>() / SPREAD_POINTS as f64
    }

    /// Each state that has rows, with its mean.
    fn states(&self) -> Vec<(usize, f64)> {
        let mean = |own: &[Part]| {
            own.iter().map(|part| part.share * part.mean).sum::<f64>() / own.iter().map(|part| part.share).sum::<f64>()
        };
        self.parts.chunk_by(|a, b| a.state == b.state).map(|own| (own[0].state, mean(own))).collect()
    }
}

/// Hands the summary of each group to `emit`.
pub fn summary(engine: &mut Engine, request: &Request, mut emit: impl FnMut(Summary) -> Result<()>) -> Result<()> {
    let (network, position) = (engine.network.clone(), request.variable);
    require_numeric(&network.variables()[position])?;
    let (units, mut spreads) = (units(&network, position), HashMap::default());
    for group in &request.groups(engine, 1)? {
        let evidence = request.evidence_of(&network, group);
        let size = request.size(engine, group, &evidence)?;
        let mut estimator = Estimator::new(&network, &evidence, std::iter::once(position), request.level, false);
        let known = Condition::single(&network, position, Selection::known(&network.variables()[position]));
        let Some(Estimate { basis, .. }) = estimator.estimate(engine, &known)? else { continue };
        let mut found = Summary { group: &group.states, rows: size.rows, basis, ..Summary::default() };
        let histogram = Histogram::new(engine, &network, position, &evidence, &mut spreads)?;
        if let Some((mean, histogram)) = query::mean(engine, position, &evidence)?.zip(histogram) {
            found.mean = Some(mean);
            found.total = units.as_ref().map(|units| units.all * size.share * mean);
            let has_enough = !size.is_counted || size.rows.is_none_or(|rows| rows.round() >= QUANTILE_ROWS);
            found.quantiles = has_enough.then(|| QUANTILES.map(|share| histogram.quantile(share)));
            found.interval = match size {
                Size { is_counted: true, rows: Some(rows), .. } if network.variables()[position].truths().is_none() => {
                    student(mean, histogram.variance(|_| mean), rows, request.level)
                }
                _ => by_thresholds(engine, &mut estimator, &histogram, (&size, request.level), &mut found)?,
            };
            if is_pooled(engine, position, &evidence)? {
                found.basis.push_str("; the mean is not exact, as a group of under five values is pooled with others");
            }
            found.basis.extend(units.iter().map(|units| units.remark.as_str()));
        }
        emit(found)?;
    }
    Ok(())
}

/// The usual interval for the mean of so many rows. `None` if they are too few to have a spread.
fn student(mean: f64, variance: f64, rows: f64, level: f64) -> Option<(f64, f64)> {
    let spread = StudentsT::new(0.0, 1.0, rows - 1.0).ok().filter(|_| rows > 1.5)?;
    // The quantile is slow to find, and the normal one is as good for many rows.
    let deviate = if rows > 2000.0 { z(level) } else { spread.inverse_cdf((1.0 + level) / 2.0) };
    let reach = deviate * (variance / (rows - 1.0)).sqrt();
    Some((mean - reach, mean + reach))
}

/// A mean is the sum, over the steps from each state to the next, of the share that lies above the
/// step times its height. So it is no further off than if all those shares were at the same end of
/// their intervals. The basis of the step with the widest interval becomes that of the summary.
fn by_thresholds(
    engine: &mut Engine,
    estimator: &mut Estimator,
    histogram: &Histogram,
    (size, level): (&Size, f64),
    found: &mut Summary,
) -> Result<Option<(f64, f64)>> {
    let (network, mean) = (histogram.network, found.mean.unwrap_or_default());
    let position = network.groupings().variable(histogram.axis);
    let (variable, states) = (&network.variables()[position], histogram.states());
    let steps: Vec<(Selection, f64)> = match variable.truths() {
        Some(truths) => vec![(Selection::states(variable, truths.into_iter().positions(|truth| truth)), 1.0)],
        None => {
            let step = |(below, above): (&(usize, f64), &(usize, f64))| {
                let selection = match &variable.domain {
                    Domain::Points { points, .. } => {
                        Selection::states(variable, points.iter().positions(|&own| own > below.1))
                    }
                    _ => Selection::of_states(variable, above.0..variable.states.len()),
                };
                (selection, above.1 - below.1)
            };
            states.iter().tuple_windows().map(step).collect()
        }
    };
    let (mut down, mut up, mut widest) = (0.0, 0.0, 0.0);
    for (above, height) in steps {
        let Some(estimate) = estimator.estimate(engine, &Condition::single(network, position, above))? else {
            continue;
        };
        let Some((share, (low, high))) = estimate.probability.zip(estimate.interval) else { return Ok(None) };
        (down, up) = (down + height * (share - low), up + height * (high - share));
        if high - low > widest {
            (widest, found.basis) = (high - low, estimate.basis);
        }
    }
    let of_state = |part: &Part| states.iter().find(|own| own.0 == part.state).map_or(part.mean, |own| own.1);
    let within = size.rows.map_or(0.0, |rows| z(level) * (histogram.variance(of_state) / rows.max(1.0)).sqrt());
    Ok(Some((mean - within.hypot(down), mean + within.hypot(up))))
}
