//! Finds the rows of a table that are the sums of others: those labelled "Total", and a ROLLUP's NULLs.

use crate::data::value::Value;
use foldhash::HashMap;
use itertools::Itertools;

const FIRST_WORDS: [&str; 9] = ["total", "totals", "subtotal", "sum", "all", "both", "overall", "everyone", "persons"];
const LAST_WORDS: [&str; 3] = ["total", "totals", "subtotal"];
/// A table with such labels in more columns than this is left as it is.
const MOST_COLUMNS: usize = 8;
/// Rounding never explains more than this part of a sum.
pub const MOST_ROUNDING: f64 = 0.025;

pub fn names_a_sum(value: &Value) -> bool {
    let Value::Text(text) = value else { return false };
    let text = text.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.next().is_some_and(|word| FIRST_WORDS.contains(&word))
        || words.next_back().is_some_and(|word| LAST_WORDS.contains(&word))
}

/// The power of ten that all `masses` seem to be rounded to, or zero.
pub fn rounding(masses: &[f64]) -> f64 {
    let divides = |unit: &f64| masses.iter().all(|mass| ((mass / unit).round() * unit - mass).abs() <= 2e-7 * mass);
    (-6..=6).rev().map(|power| 10f64.powi(power)).find(divides).unwrap_or(0.0)
}

/// Whether each row is a sum. `rows` have a code for each column, and `marks` says of each column's
/// codes whether they may stand for all the others.
pub fn find(rows: &[Vec<u32>], masses: &[f64], mut marks: Vec<Vec<bool>>) -> Vec<bool> {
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
        let adds_up = |columns: &Vec<usize>| {
            sums[columns].get(&key(row, columns)).is_some_and(|&(sum, parts)| {
                (sum - masses[row]).abs() <= (unit * (parts + 1.0) / 2.0).clamp(1e-6 * sum, MOST_ROUNDING * sum)
            })
        };
        over[row] = marked(row).powerset().skip(1).filter(adds_up).last().unwrap_or_default();
        for (columns, sums) in sums.iter_mut().filter(|_| over[row].is_empty()) {
            let (sum, parts) = sums.entry(key(row, columns)).or_default();
            (*sum, *parts) = (*sum + masses[row], *parts + 1.0);
        }
    }
    over
}
