//! Finds the rows of a table that are the sums of others: those labelled "Total", a ROLLUP's NULLs, and
//! bands that span other bands.

use crate::data::band::{MAX_BANDS, Written};
use crate::data::label::{TOTAL_WORDS, is_named_a_sum};
use crate::data::value::Value;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

/// A table with labels of sums in more columns than this is left as it is.
const MOST_COLUMNS: usize = 8;
/// Rounding never explains more than this part of a sum.
pub const MOST_ROUNDING: f64 = 0.025;

pub fn names_a_sum(value: &Value) -> bool {
    matches!(value, Value::Text(label) if is_named_a_sum(label))
}

/// The power of ten that all `masses` seem to be rounded to, or zero.
pub fn rounding(masses: &[f64]) -> f64 {
    let divides = |unit: &f64| masses.iter().all(|mass| ((mass / unit).round() * unit - mass).abs() <= 2e-7 * mass);
    (-6..=6).rev().map(|power| 10f64.powi(power)).find(divides).unwrap_or(0.0)
}

/// Whether a `mass` is the `sum` of so many `parts`, if all were rounded to a `unit`.
fn adds_up(mass: f64, (sum, parts): (f64, f64), unit: f64) -> bool {
    (sum - mass).abs() <= (unit * (parts + 1.0) / 2.0).clamp(1e-6 * sum, MOST_ROUNDING * sum)
}

/// Whether each row is a sum. `rows` have for each column a position among its `values`, and `is_mark`
/// says whether a value may stand for all the others.
pub fn find(values: &[Vec<Value>], rows: &[Vec<u32>], masses: &[f64], is_mark: impl Fn(&Value) -> bool) -> Vec<bool> {
    let marks: Vec<Vec<bool>> = values.iter().map(|values| values.iter().map(&is_mark).collect()).collect();
    let parts = values.iter().map(|values| narrowest_bands(values)).collect_vec();
    let groups = values.iter().map(|values| groups_of_subtotals(values)).collect_vec();
    let regrouped = |row: &Vec<u32>| row.iter().zip(&groups).map(|(&code, groups)| groups[code as usize]).collect();
    let mut rows = rows.iter().map(regrouped).collect_vec();
    let plain = (0..values.len()).filter(|&own| !marks[own].contains(&true) && parts[own].iter().all(Vec::is_empty));
    blank_redundant(&mut rows, plain.sorted_by_key(|&own| values[own].len()).rev());

    let mut is_sum = wide_bands(&rows, masses, &parts);
    let others = is_sum.iter().positions(|&is_sum| !is_sum).collect_vec();
    let (rows, masses): (Vec<_>, Vec<_>) =
        others.iter().map(|&row| (std::mem::take(&mut rows[row]), masses[row])).unzip();
    others.into_iter().zip(marked_sums(&rows, &masses, marks)).for_each(|(row, is)| is_sum[row] = is);
    is_sum
}

/// For each value its own position, but for `East total` that of `East`.
fn groups_of_subtotals(values: &[Value]) -> Vec<u32> {
    let words = |value: &Value| {
        let text = value.to_string().to_lowercase();
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect_vec()
    };
    let plain: HashMap<_, _> =
        values.iter().zip(0..).filter(|(own, _)| !names_a_sum(own)).map(|(own, code)| (words(own), code)).collect();
    let group = |value: &Value| {
        let rest = words(value).into_iter().filter(|word| !TOTAL_WORDS.contains(&word.as_str())).collect_vec();
        plain.get(&rest).copied().filter(|_| names_a_sum(value) && !rest.is_empty())
    };
    values.iter().zip(0..).map(|(value, code)| group(value).unwrap_or(code)).collect()
}

/// Blanks each of the `columns` in turn that is not needed to tell the rows apart, such as a code or a
/// percentage beside the count. A sum does not share its value with its parts.
fn blank_redundant(rows: &mut [Vec<u32>], columns: impl Iterator<Item = usize>) {
    for column in columns {
        crate::interrupt::check();
        let mut seen = HashSet::default();
        if rows.iter().all(|row| seen.insert((&row[..column], &row[column + 1..]))) {
            drop(seen);
            rows.iter_mut().for_each(|row| row[column] = 0);
        }
    }
}

/// For each value that is a band, the bands within it that have none within themselves.
fn narrowest_bands(values: &[Value]) -> Vec<Vec<u32>> {
    if values.len() > MAX_BANDS {
        return vec![Vec::new(); values.len()];
    }
    let bands = values.iter().map(|value| Written::read(&value.to_string())).collect_vec();
    let within = |outer: &Option<Written>| {
        let is_within = |inner: &Option<Written>| {
            outer.as_ref().zip(inner.as_ref()).is_some_and(|(outer, inner)| outer.holds(inner) && !inner.holds(outer))
        };
        bands.iter().positions(is_within).collect_vec()
    };
    let within = bands.iter().map(within).collect_vec();
    let narrowest = |own: &Vec<usize>| own.iter().filter(|&&at| within[at].is_empty()).map(|&at| at as u32).collect();
    within.iter().map(narrowest).collect()
}

/// Whether each row is the sum of the rows that have the `parts` of one of its bands, and are otherwise alike.
fn wide_bands(rows: &[Vec<u32>], masses: &[f64], parts: &[Vec<Vec<u32>>]) -> Vec<bool> {
    let (cells, unit) = (rows.iter().zip(masses.iter().copied()).into_grouping_map().sum(), rounding(masses));
    let is_sum_over = |row: &Vec<u32>, column: usize| {
        let part = |&code: &u32| cells.get(&[&row[..column], &[code], &row[column + 1..]].concat());
        let found = parts[column][row[column] as usize].iter().filter_map(part);
        let (sum, count) = found.fold((0.0, 0.0), |(sum, count), mass| (sum + mass, count + 1.0));
        count > 0.0 && adds_up(cells[row], (sum, count), unit)
    };
    rows.iter().map(|row| (0..parts.len()).any(|column| is_sum_over(row, column))).collect()
}

/// Whether each row is a sum over columns in which its code is among the `marks`.
fn marked_sums(rows: &[Vec<u32>], masses: &[f64], mut marks: Vec<Vec<bool>>) -> Vec<bool> {
    loop {
        let over = summed_columns(rows, masses, &marks);
        let rest: f64 = masses.iter().zip(&over).filter(|(_, over)| over.is_empty()).map(|(mass, _)| mass).sum();
        // The sums over a column cover the table. A few rows that add up do so by chance.
        let mut covered = vec![0.0; marks.len()];
        over.iter().zip(masses).for_each(|(over, mass)| over.iter().for_each(|&column| covered[column] += mass));
        match covered.iter().position(|&mass| mass > 0.0 && mass < 0.75 * rest) {
            Some(column) => marks[column].fill(false),
            None => return over.iter().map(|columns| !columns.is_empty()).collect(),
        }
    }
}

/// For each row, the columns over which it is the sum of the rows that are no sums.
fn summed_columns(rows: &[Vec<u32>], masses: &[f64], marks: &[Vec<bool>]) -> Vec<Vec<usize>> {
    let (mut over, unit) = (vec![Vec::new(); rows.len()], rounding(masses));
    if marks.iter().filter(|marks| marks.contains(&true)).count() > MOST_COLUMNS {
        return over;
    }
    let marked = |row: usize| (0..marks.len()).filter(move |&column| marks[column][rows[row][column] as usize]);
    let key = |row: usize, columns: &[usize]| {
        let mut key = rows[row].clone();
        columns.iter().for_each(|&column| key[column] = u32::MAX);
        key
    };
    // For each set of columns, the mass and the number of the parts so far, by the other columns.
    let sets = (0..rows.len()).map(|row| marked(row).collect_vec()).unique();
    let sets = sets.flat_map(|columns| columns.into_iter().powerset().skip(1));
    let mut sums: HashMap<_, HashMap<Vec<u32>, (f64, f64)>> = sets.map(|set| (set, HashMap::default())).collect();
    // A sum comes after its parts.
    for row in (0..rows.len()).sorted_by_cached_key(|&row| (marked(row).count(), masses[row].to_bits())) {
        crate::interrupt::check();
        let is_sum_over = |columns: &Vec<usize>| {
            sums[columns].get(&key(row, columns)).is_some_and(|&parts| adds_up(masses[row], parts, unit))
        };
        over[row] = marked(row).powerset().skip(1).filter(is_sum_over).last().unwrap_or_default();
        for (columns, sums) in sums.iter_mut().filter(|_| over[row].is_empty()) {
            let (sum, parts) = sums.entry(key(row, columns)).or_default();
            (*sum, *parts) = (*sum + masses[row], *parts + 1.0);
        }
    }
    over
}

/// The fewest columns, up to two, within each of whose values the `masses` add up to 100 or to 1, and which
/// of those. Such figures do not say how large the groups are.
pub fn percentages_within(rows: &[&Vec<u32>], masses: &[f64]) -> Option<(Vec<usize>, f64)> {
    let (columns, unit) = (0..rows.first()?.len(), rounding(masses));
    let whole = |columns: &[usize]| {
        let key = |row: &&Vec<u32>| columns.iter().map(|&column| row[column]).collect_vec();
        let add = |(sum, parts), _: &_, mass: &f64| (sum + mass, parts + 1.0);
        let sums = rows.iter().map(key).zip(masses).into_grouping_map().fold((0.0, 0.0), add);
        let is_whole = |&whole: &f64| sums.values().all(|&sum| adds_up(whole, sum, unit));
        [100.0, 1.0].into_iter().find(is_whole).filter(|_| 1 < sums.len() && sums.len() < rows.len())
    };
    (1..=2).flat_map(|count| columns.clone().combinations(count)).find_map(|own| whole(&own).map(|sum| (own, sum)))
}
