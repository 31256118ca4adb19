//! One binned variable from numbers and bands, or from bands that differ. All cut points are its edges.

use super::profile::Profile;
use super::{edges, histogram, links, scale, spelling};
use crate::data::band::{self, Band, MAX_BANDS};
use crate::data::bins::{Bins, Piece, Unit};
use crate::data::label::{Matching, NO_SUM, is_named_a_sum};
use crate::data::notation;
use crate::data::sketch::Bucket;
use crate::data::value::Value;
use crate::data::variable::{Domain, Place, Variable};
use crate::error::{Error, Result};
use crate::network::conditional::normalize;
use crate::text::{quoted, quoted_list};
use itertools::Itertools;

/// Of sharing bands out among their bins. A bin that ends with less than the least share gets none.
const ROUNDS: usize = 200;
const LEAST_SHARE: f64 = 1e-12;

/// The bands of labels from these columns.
pub fn read(labels: &[String], profiles: &[Profile]) -> Option<Vec<Option<Band>>> {
    let has_integers = |profile: &Profile| ["int4range", "int8range"].contains(&profile.attribute.sql_type.as_str());
    band::read(labels, profiles.iter().any(has_integers))
}

/// One spelling of each known label, up to more than bands can be.
fn labels(profiles: &[Profile]) -> Vec<String> {
    let known = profiles.iter().flat_map(|profile| profile.listed().map(|(value, _)| profile.encoder.read(value)));
    let labels = known.filter(|value| **value != Value::Null).map(|value| value.to_string());
    let labels = labels.filter(|label| !notation::is_missing(label)).unique_by(|label| Matching::Loose.key(label));
    labels.take(MAX_BANDS + 1).sorted().collect()
}

/// Takes out the columns of bands and gives their encoders those, if the rest are numbers. Bands
/// that are the same in all columns are left to be labels.
pub fn set_aside<'a>(profiles: &mut Vec<Profile<'a>>) -> Result<Vec<Profile<'a>>> {
    if profiles.len() < 2 {
        return Ok(Vec::new());
    }
    let (numeric, others): (Vec<_>, Vec<_>) =
        (0..profiles.len()).partition(|&at| spelling::notations(&profiles[at]).iter().any(|own| !own.is_date()));
    let banded = |&at: &usize| {
        let labels = labels(&profiles[at..=at]);
        let bands = read(&labels, &profiles[at..=at]).filter(|_| profiles[at].unlisted.is_none())?;
        Some((at, labels, bands))
    };
    let banded: Vec<_> = others.iter().map(banded).collect::<Option<_>>().unwrap_or_default();
    if banded.is_empty()
        || !band::have_one_unit(banded.iter().flat_map(|(_, labels, _)| labels))
        || (numeric.is_empty() && read(&labels(profiles), profiles).is_some())
    {
        return Ok(Vec::new());
    }
    for (at, labels, bands) in banded {
        let strays = labels.iter().zip(&bands).filter(|(_, band)| band.is_none()).map(|(label, _)| label).collect_vec();
        if !strays.is_empty() {
            let hint = match strays.iter().all(|label| is_named_a_sum(label)) {
                true => NO_SUM,
                false => "Declare such labels in the option missing, or recode them in a view.",
            };
            return Err(Error::invalid(format!(
                "column {} has labels that are not bands",
                quoted(&profiles[at].title())
            ))
            .detail(format!(
                "Its bands are matched with other relations by their numbers, and there are none in {}.",
                quoted_list(strays)
            ))
            .hint(hint));
        }
        profiles[at].encoder.bands = bands.into_iter().flatten().collect();
    }
    Ok(profiles.extract_if(.., |profile| !profile.encoder.bands.is_empty()).collect())
}

/// `numeric` is the variable that the columns without bands make by themselves.
pub fn variable(
    numeric: Option<Variable>,
    sql_type: String,
    profiles: &mut [Profile],
    population: Option<usize>,
) -> Result<Variable> {
    let is_banded = |profile: &&Profile| !profile.encoder.bands.is_empty();
    let (banded, numbers): (Vec<_>, Vec<_>) = profiles.iter().partition(is_banded);
    let is_met = |profile: &&Profile, values: &[Bucket]| {
        let met = profile.encoder.bands.iter().filter(|band| !edges::within(values, band.interval()).is_empty());
        met.count() >= profile.encoder.bands.len().min(values.len()).min(2)
    };
    // Numbers that all lie in one band are codes, or in another unit.
    if !numbers.iter().map(|own| scale::values(&[own])).all(|values| banded.iter().all(|own| is_met(own, &values))) {
        return Err(links::coded_differently(profiles, Some(Unit::Real)));
    }
    let all = scale::values(&numbers);
    let of_population = numbers.iter().find(|own| Some(own.relation) == population).map(|own| scale::values(&[own]));
    let unit = unit(numeric.as_ref().and_then(Variable::unit), profiles);
    let bands = profiles.iter().flat_map(|profile| profile.encoder.bands.clone()).collect_vec();
    let (own_edges, open_ends) = match numeric {
        Some(Variable { domain: Domain::Bins(bins), open_ends, .. }) => (bins.edges, open_ends),
        Some(Variable { domain: Domain::Points { points, .. }, open_ends, .. }) => {
            let edge = |&point: &f64| {
                open_ends
                    .iter()
                    .find(|end| end.point == point && !points.contains(&end.bound))
                    .map_or(point, |end| end.bound)
            };
            (points[1..].iter().map(edge).collect(), open_ends)
        }
        _ => Default::default(),
    };

    let cuts = bands.iter().map(Band::interval).flat_map(|own| [own.low, own.high]);
    // Nothing is below 0 in `Under 5`, unless other values say so.
    let ends =
        bands.iter().flat_map(|band| [if band.low == 0.0 { 0.0 } else { band.interval().low }, band.interval().high]);
    let ends = ends.chain(all.iter().flat_map(|value| [value.low, value.high.next_up()]));
    let (low, high) = ends.minmax().into_option().expect("there are bands");
    let cuts = cuts.filter(|&cut| low < cut && cut < high);
    let edges = cuts.chain(own_edges).sorted_by(f64::total_cmp).dedup().collect_vec();
    let (all, of_population) = (cut(all, &edges), of_population.map(|own| cut(own, &edges)));
    let mut bins = Bins { unit, edges, pieces: Vec::new() };
    bins.pieces = histogram::pieces(&bins, &all, of_population.as_deref(), &open_ends);
    let counts = (0..bins.pieces.len()).map(|bin| edges::mass(edges::within(&all, bins.interval(bin)))).collect_vec();
    for bin in counts.iter().positions(|&rows| rows == 0.0) {
        bins.pieces[bin] = even_piece(&bins, bin, &bands).map_or(bins.pieces[bin].clone(), |piece| vec![piece]);
    }

    // A top code such as `80+` is a band too, where others cut it.
    for profile in profiles.iter_mut().filter(|profile| profile.encoder.bands.is_empty()) {
        let is_cut =
            |own: &Band| bins.edges.iter().any(|&edge| own.interval().low < edge && edge < own.interval().high);
        let ends = profile.labels().filter_map(|label| band::read(&[label.to_owned()], false)?.pop()?);
        profile.encoder.bands = ends.filter(|end| end.is_open.contains(&true) && is_cut(end)).collect();
    }
    let states = (0..counts.len()).map(|bin| bins.label(bin)).collect();
    let widths = bins.pieces.iter().map(|own| (own[own.len() - 1].high - own[0].low + unit.step()).clamp(1e-6, 1e100));
    let widths = widths.collect();
    let mut variable = Variable::new(profiles[0].candidate.name.clone(), sql_type, states, Domain::Bins(bins));
    (variable.open_ends, variable.encoders) = (open_ends, profiles.iter().map(|own| own.encoder.clone()).collect());
    let counted = profiles.iter().map(|profile| rows_by_group(&variable, profile)).collect_vec();
    let covered =
        |(groups, rows): &(Vec<u16>, Vec<f64>)| groups.iter().map(|&own| rows[usize::from(own)] > 0.0).collect_vec();
    let is_linked = |[a, b]: [&(Vec<u16>, Vec<f64>); 2]| covered(a).into_iter().zip(covered(b)).any(|(a, b)| a && b);
    if !counted.iter().array_combinations().any(is_linked) {
        return Err(links::coded_differently(profiles, None));
    }
    variable.shares = shares(widths, counted);
    Ok(variable)
}

/// The unit of the scale. If that is whole numbers, the bands are moved to those.
fn unit(of_numbers: Option<Unit>, profiles: &mut [Profile]) -> Unit {
    let mut bands = profiles.iter_mut().flat_map(|profile| &mut profile.encoder.bands).collect_vec();
    if !of_numbers.map_or(bands.iter().any(|band| band.step == 1.0), Unit::is_whole)
        || bands.iter().any(|band| band.low.ceil() == band.high.ceil())
    {
        return of_numbers.filter(|unit| !unit.is_whole()).unwrap_or(Unit::Real);
    }
    bands.iter_mut().for_each(|band| (band.low, band.high) = (band.low.ceil() + 0.0, band.high.ceil() + 0.0));
    Unit::Decimals(0)
}

/// Splits the values that were rounded together across an edge.
fn cut(mut values: Vec<Bucket>, edges: &[f64]) -> Vec<Bucket> {
    for &edge in edges {
        let at = values.partition_point(|value| value.high < edge);
        if let Some(&Bucket { low, mean, high, mass }) = values.get(at).filter(|value| value.low < edge) {
            let part = |low: f64, high: f64| Bucket { low, mean: mean.clamp(low, high), high, mass: mass / 2.0 };
            values.splice(at..=at, [part(low, edge.next_down()), part(edge, high)]);
        }
    }
    values
}

/// A bin without numbers is filled evenly, as far as the bands reach.
fn even_piece(bins: &Bins, bin: usize, bands: &[Band]) -> Option<Piece> {
    let (least, most) = bands.iter().flat_map(|band| [band.low, band.high]).minmax().into_option()?;
    let (low, high) = (bins.interval(bin).low.max(least), bins.interval(bin).high.min(most));
    let (low, high) = if bins.unit.is_whole() { (low.ceil(), high.ceil() - 1.0) } else { (low, high.next_down()) };
    (low <= high).then(|| Piece { low, mean: low.midpoint(high), high, cumulative: 1.0 })
}

/// The group of each bin in a column's relation, and the effective rows of each group.
fn rows_by_group(variable: &Variable, profile: &Profile) -> (Vec<u16>, Vec<f64>) {
    let (relation, groups) = (Some(profile.relation), variable.grouping(profile.relation));
    let unlisted = profile.unlisted.iter().flat_map(|own| own.buckets()).map(|own| (Value::number(own.mean), own.mass));
    let mut rows = vec![0.0; groups.len()];
    for (value, mass) in profile.listed().map(|(value, mass)| (value.clone(), mass)).chain(unlisted) {
        if let Place::State(state) = variable.place_from(&value, relation) {
            rows[usize::from(groups[usize::from(state)])] += mass;
        }
    }
    (groups, rows)
}

/// The shares of the bins that fit all groupings best, by EM from an `even` start. Relations with
/// the same grouping are pooled. Each grouping then counts alike, so that a large coarse one does
/// not slow down what a small fine one has to say.
fn shares(even: Vec<f64>, counted: Vec<(Vec<u16>, Vec<f64>)>) -> Vec<f64> {
    let add = |a: Vec<f64>, _: &_, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let mut pooled = counted.into_iter().into_grouping_map().reduce(add).into_iter().collect_vec();
    pooled.sort_by(|a, b| a.0.cmp(&b.0));
    pooled.iter_mut().for_each(|(_, rows)| _ = normalize(rows));
    let round = |shares: Vec<f64>, _| {
        let mut next = vec![0.0; shares.len()];
        for (groups, rows) in &pooled {
            let (groups, mut sums) = (groups.iter().map(|&group| usize::from(group)), vec![0.0; rows.len()]);
            groups.clone().zip(&shares).for_each(|(group, share)| sums[group] += share);
            for (bin, group) in groups.enumerate().filter(|&(_, group)| sums[group] > 0.0) {
                next[bin] += rows[group] * shares[bin] / sums[group] / pooled.len() as f64;
            }
        }
        next
    };
    (0..ROUNDS)
        .fold(even, round)
        .into_iter()
        .map(|share| if share < LEAST_SHARE { 0.0 } else { share.min(1.0) })
        .collect()
}
