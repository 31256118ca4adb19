//! The states of a variable whose values are numbers or dates: one for each value, or bins.

use super::blur::Blur;
use super::profile::Profile;
use super::{calendar, codes, edges, histogram};
use crate::data::bins::{Bins, Interval, Unit};
use crate::data::notation::{self, Notation};
use crate::data::sketch::{Bucket, Sketch};
use crate::data::source::Class;
use crate::data::value::Value;
use crate::data::variable::{Domain, OpenEnd, Place, Variable};
use crate::error::Result;
use crate::learn::spec::{Binning, Candidate, Spec, bad_bins};
use crate::network::finding::{Finding, Reading, What};
use itertools::Itertools;

/// A scale with up to this many values, which repeat, has a state for each.
const POINTS: usize = 20;
/// So has any scale with up to this many.
const FEW_POINTS: usize = 4;

/// The point of a listed value that is no open end.
fn point(profile: &Profile, value: &Value) -> Option<f64> {
    match &*profile.encoder.read(value) {
        // In a column of a numeric type, this is an integer too large to be exact, or else no number.
        Value::Text(text) if profile.attribute.class == Class::Number => {
            text.parse().ok().filter(|number: &f64| number.is_finite())
        }
        read => read.point(),
    }
}

fn open_end(profile: &Profile, value: &Value) -> Option<OpenEnd> {
    let (bound, point) = profile.encoder.notation?.open_end(&profile.encoder.read(value))?;
    Some(OpenEnd { label: value.to_string(), bound, point })
}

pub fn is_empty(profile: &Profile) -> bool {
    profile.unlisted.is_none() && profile.listed().all(|(value, _)| point(profile, value).is_none())
}

/// The values of some columns together, in order, and their unit. Dates are never rounded. Numbers
/// are rounded at least as far as those of `like` were.
fn buckets(profiles: &[&Profile], is_date: bool, like: &Sketch) -> (Vec<Bucket>, Sketch) {
    let listed = profiles
        .iter()
        .flat_map(|profile| profile.listed().filter_map(|(value, mass)| Some((point(profile, value)?, mass))));
    let (mut sketch, unlisted) = (like.emptied(), profiles.iter().filter_map(|profile| profile.unlisted.as_ref()));
    let mut buckets = Vec::new();
    if is_date {
        let compact = unlisted
            .flat_map(Sketch::buckets)
            .filter_map(|bucket| Some((notation::compact_day(bucket.low)?, bucket.mass)));
        buckets.extend(listed.chain(compact).map(|(day, mass)| Bucket::point(day, mass)));
    } else {
        unlisted.for_each(|other| sketch.merge(other));
        sketch.extend(listed);
        buckets = sketch.buckets();
    }
    for profile in profiles {
        buckets.extend(
            profile.listed().filter_map(|(value, mass)| Some(Bucket::point(open_end(profile, value)?.point, mass))),
        );
    }
    buckets.sort_by(|a, b| a.low.total_cmp(&b.low));
    buckets.dedup_by(|later, kept| (later.low <= kept.high).then(|| kept.absorb(later)).is_some());
    (buckets, sketch)
}

/// The numbers of some columns together, in order.
pub fn values(profiles: &[&Profile]) -> Vec<Bucket> {
    buckets(profiles, false, &Sketch::new(profiles.first().map_or(&[], |first| &first.column.wanted.cuts))).0
}

/// The least and the greatest value of one column.
pub fn extent(profile: &Profile, is_date: bool) -> (f64, f64) {
    let (buckets, _) = buckets(&[profile], is_date, &Sketch::new(&[]));
    buckets.first().zip(buckets.last()).map_or((0.0, 0.0), |(first, last)| (first.low, last.high))
}

/// What each top code or bottom code of a column stands for. An open end is one unless most of the
/// column's rows beyond its bound are spelled out.
fn censored(profile: &Profile, codes: &[f64], kept: &[OpenEnd]) -> Vec<Interval> {
    let ends = profile.listed().filter_map(|(value, mass)| Some((open_end(profile, value)?, mass)));
    let ends = ends.filter(|(end, _)| kept.iter().any(|own| own.point == end.point)).collect_vec();
    if ends.is_empty() {
        return Vec::new();
    }
    let (mut own, _) = buckets(&[profile], false, &Sketch::new(&[]));
    own.retain(|bucket| !codes.contains(&bucket.low));
    let interval = |(end, _): &(OpenEnd, f64)| {
        let mass: f64 = ends.iter().filter(|(other, _)| other.point == end.point).map(|(_, mass)| mass).sum();
        let has_bound = !edges::within(&own, Interval::point(end.bound)).is_empty();
        (2.0 * mass > edges::mass(edges::within(&own, end.interval(false))))
            .then(|| end.interval(notation::includes_bound(&end.label) && !has_bound))
    };
    ends.iter().filter_map(interval).collect()
}

/// The part of the scale that none of the `censored` intervals covers, or all of it if none is left.
fn closed(censored: &[Interval]) -> Interval {
    let low = censored.iter().map(|own| own.high).filter(|high| high.is_finite()).fold(f64::NEG_INFINITY, f64::max);
    let high = censored.iter().map(|own| own.low).filter(|low| low.is_finite()).fold(f64::INFINITY, f64::min);
    if low <= high { Interval { low, high } } else { Interval::ALL }
}

pub fn variable(
    candidate: &Candidate,
    sql_type: String,
    is_date: bool,
    profiles: &[Profile],
    spec: &Spec,
    findings: &mut Vec<Finding>,
) -> Result<Variable> {
    let (mut raw, sketch) =
        buckets(&profiles.iter().collect_vec(), is_date, &Sketch::new(&profiles[0].column.wanted.cuts));
    let ends = profiles.iter().flat_map(|profile| profile.listed().filter_map(|(value, _)| open_end(profile, value)));
    let mut open_ends = ends
        .sorted_by(|a, b| a.point.total_cmp(&b.point).then(a.label.cmp(&b.label)))
        .dedup_by(|a, b| a.point == b.point)
        .collect_vec();
    let unit =
        if is_date { Unit::Day } else { open_ends.iter().fold(sketch.unit, |unit, end| unit.including(end.bound)) };
    let blur = spec.min_count.map(|min_count| Blur { unit, min_count, columns: profiles.len() });
    let is_rare =
        |point| blur.is_some_and(|own| !own.is_enough(edges::mass(edges::within(&raw, Interval::point(point)))));
    let rare_ends = open_ends.extract_if(.., |end| is_rare(end.point)).map(|end| end.point).collect_vec();
    raw.retain(|bucket| !rare_ends.contains(&bucket.low));
    let capped = blur.map(|blur| (blur, blur.capped(&raw)));
    let mut all = capped.as_ref().map_or_else(|| raw.clone(), |(blur, capped)| blur.blurred(capped, &[]));
    let codes = if is_date { Vec::new() } else { codes::find(&all, unit) };
    let mut remark =
        |reading| findings.push(Finding::new(&candidate.name, What::Column(candidate.name.clone(), reading)));
    if !open_ends.is_empty() {
        remark(Reading::OpenEnds(open_ends.iter().map(|end| &end.label).collect()));
    }
    if !codes.is_empty() {
        remark(Reading::MissingCodes(codes.iter().map(|&code| Value::number(code)).collect()));
    }
    let strays = if unit == Unit::Decimals(0) { codes::among_dates(&all) } else { Vec::new() };
    if !strays.is_empty() {
        remark(Reading::NotDates(strays.into_iter().map(Value::number).collect()));
    }

    let label = |point: f64| {
        open_ends
            .iter()
            .find(|end| end.point == point)
            .map_or_else(|| unit.value(point).to_string(), |end| end.label.clone())
    };
    let repeat = profiles.iter().any(|profile| profile.known_rows() >= 2.0 * all.len() as f64);
    let is_few = all.len() <= if repeat { POINTS } else { FEW_POINTS } && all.iter().all(Bucket::is_point);
    let censored = profiles.iter().flat_map(|profile| censored(profile, &codes, &open_ends)).collect_vec();
    let ends = edges::Ends { codes: &codes, closed: closed(&censored) };
    let must_merge = censored.iter().any(|&interval| {
        edges::within(&all, interval).iter().filter(|bucket| !codes.contains(&bucket.low)).count() > 1
    });
    let (states, domain) = if candidate.bins.is_none() && is_few && !must_merge && is_exact(&all, &raw) {
        let points = all.iter().map(|bucket| bucket.low).collect_vec();
        let states =
            points.iter().map(|&point| spelling(profiles, point).filter(|_| !is_date).unwrap_or_else(|| label(point)));
        (states.collect(), Domain::Points { unit, points })
    } else {
        let (edges, named) = match &candidate.bins {
            None if is_few => (edges::single(unit, &all, &ends), None),
            None => (edges::automatic(unit, &all, &ends), None),
            Some(Binning::Count(count)) => (edges::counted(unit, &all, &ends, *count), None),
            Some(Binning::Edges(given)) => {
                (given_edges(given, is_date).ok_or_else(|| bad_bins(&candidate.name))?, None)
            }
            Some(Binning::Calendar(_)) if !is_date => return Err(bad_bins(&candidate.name)),
            Some(Binning::Calendar(period)) => {
                calendar::bins(&candidate.name, *period, &all).map(|(edges, labels)| (edges, Some(labels)))?
            }
        };
        let population = spec.population.filter(|_| blur.is_none());
        let of_population = profiles.iter().find(|profile| profiles.len() > 1 && Some(profile.relation) == population);
        let of_population = of_population.map(|profile| buckets(&[profile], is_date, &sketch).0);
        let mut bins = Bins { unit, edges, pieces: Vec::new() };
        let drafted = bins.clone();
        if let Some((blur, capped)) = &capped {
            all = blur.merge(&mut bins, capped);
        }
        bins.pieces = histogram::pieces(&bins, &all, of_population.as_deref(), &open_ends);
        blur.inspect(|blur| blur.round(&mut bins, &all));
        let period = |bin: usize| {
            let own = drafted.bin_of(bins.interval(bin).low);
            Some(named.as_ref().filter(|_| drafted.interval(own) == bins.interval(bin))?[own].clone())
        };
        let has_own_values =
            |bin: usize| is_exact(edges::within(&all, bins.interval(bin)), edges::within(&raw, bins.interval(bin)));
        let describe = |bin: usize| match edges::within(&all, bins.interval(bin)) {
            [only] if only.is_point() && has_own_values(bin) && !matches!(candidate.bins, Some(Binning::Edges(_))) => {
                label(only.low)
            }
            _ => bins.label(bin),
        };
        ((0..bins.pieces.len()).map(|bin| period(bin).unwrap_or_else(|| describe(bin))).collect(), Domain::Bins(bins))
    };
    let mut variable = Variable::new(candidate.name.clone(), sql_type, states, domain);
    variable.open_ends = open_ends;
    variable.rare = (!rare_ends.is_empty()).then_some(Place::Missing);
    Ok(variable)
}

/// Whether `min_count` has left some `values` as they were.
fn is_exact(values: &[Bucket], raw: &[Bucket]) -> bool {
    values.iter().map(|value| value.low).eq(raw.iter().map(|value| value.low))
}

/// How most rows spell a number, if all columns are text.
fn spelling(profiles: &[Profile], wanted: f64) -> Option<String> {
    let all =
        profiles.iter().flat_map(|profile| profile.listed().filter(|(value, _)| point(profile, value) == Some(wanted)));
    let commonest =
        all.map(|(value, mass)| ((mass * 1e3).round() as u64, std::cmp::Reverse(value.to_string()))).max()?;
    profiles.iter().all(|profile| profile.attribute.class == Class::Text).then_some(commonest.1.0)
}

fn given_edges(given: &[Value], is_date: bool) -> Option<Vec<f64>> {
    let edge = |value: &Value| match value {
        Value::Number(number) if is_date => notation::compact_day(*number).map(f64::ceil),
        _ => (if is_date { Notation::ClearDate } else { Notation::DecimalPoint }).read(value)?.point(),
    };
    Some(given.iter().map(edge).collect::<Option<Vec<f64>>>()?.into_iter().sorted_by(f64::total_cmp).dedup().collect())
}
