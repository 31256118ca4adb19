//! Logarithms of the gamma function, many at a time.

use crate::data::kernels::kernel;
use foldhash::HashMap;
use std::cell::RefCell;

/// Rising factorials are remembered for so many whole counts, and so many different starts.
const REMEMBERED: usize = 512;
/// From here on, four terms of Stirling's series are exact to about 1e-10.
const STIRLING: u32 = 6;
/// A rising factorial of so few factors is multiplied out.
const FEW: u32 = 8;
/// Sums have so many parts, which vector instructions add side by side.
const LANES: usize = 8;

/// The logarithm of a positive, normal number. Unlike the system's, a loop of these can use vector
/// instructions, and it gives the same bits on every machine.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    let (least, shift) = (std::f64::consts::FRAC_1_SQRT_2.to_bits(), (1u64 << 52) as f64);
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - least);
    let (exponent, rest) = (f64::from_bits(shift.to_bits() | bits >> 52), f64::from_bits((bits & FRACTION) + least));
    let odd = (rest - 1.0) / (rest + 1.0);
    let series = [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(2.0 / 15.0, |sum, n| sum * (odd * odd) + 2.0 / n);
    (exponent - (shift + 1023.0)) * std::f64::consts::LN_2 + odd * series
}

#[inline(always)]
fn stirling(x: f64) -> f64 {
    let (inverse, terms) = (1.0 / x, [1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0]);
    let series = inverse * terms.iter().fold(-1.0 / 1680.0, |sum, term| sum * (inverse * inverse) + term);
    (x - 0.5) * ln(x) - x + series
}

/// a · (a + 1) · … · (a + n − 1), for `n` up to `MOST`.
#[inline(always)]
fn rising<const MOST: u32>(a: f64, n: f64) -> f64 {
    (0..MOST).map(f64::from).fold(1.0, |product, step| product * if step < n { a + step } else { 1.0 })
}

/// ln Γ(a + n) − ln Γ(a). It gives up the last bits for speed, since the search only compares scores.
#[inline(always)]
fn ln_rising(a: f64, n: f64) -> f64 {
    // Where the cap matters, the other terms dwarf these.
    let [below, above] = [a, a + n].map(|x| rising::<STIRLING>(if x < 1e30 { x } else { 1e30 }, STIRLING.into()));
    stirling(a + n + f64::from(STIRLING)) - stirling(a + f64::from(STIRLING)) + ln(below / above)
}

/// The sum of a `term` of each pair, in an order that vector instructions can follow.
#[inline(always)]
pub fn sum_pairs(first: &[f64], second: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (mut sums, mut terms) = ([0.0; LANES], [[0.0; LANES]; 16]);
    for (first, second) in first.chunks(16 * LANES).zip(second.chunks(16 * LANES)) {
        let terms = &mut terms[..first.len().div_ceil(LANES)];
        terms[terms.len() - 1] = [0.0; LANES];
        for ((out, &first), &second) in terms.as_flattened_mut().iter_mut().zip(first).zip(second) {
            *out = term(first, second);
        }
        terms.iter().for_each(|terms| sums = std::array::from_fn(|lane| sums[lane] + terms[lane]));
    }
    sums.iter().sum()
}

thread_local! {
    /// By the bits of `a`. NaN stands for what is not known yet.
    static RISINGS: RefCell<HashMap<u64, Vec<f64>>> = RefCell::default();
}

/// The sum of ln Γ(a + n) − ln Γ(a) over `counts`, for an `a` that will come again.
pub fn ln_risings(a: f64, counts: impl Iterator<Item = f64>) -> f64 {
    RISINGS.with_borrow_mut(|risings| {
        if risings.len() > REMEMBERED {
            risings.clear();
        }
        let known = risings.entry(a.to_bits()).or_insert_with(|| vec![f64::NAN; REMEMBERED]);
        let of_count = |n: f64| match known.get_mut(n as u32 as usize).filter(|_| f64::from(n as u32) == n) {
            Some(entry) if entry.is_nan() => {
                *entry = ln_rising(a, n);
                *entry
            }
            Some(entry) => *entry,
            None => ln_rising(a, n),
        };
        counts.map(of_count).sum()
    })
}

/// Counts, each with a share of a Dirichlet's weight α. Those that are small and whole come first.
pub struct Draws<K> {
    keys: Vec<K>,
    counts: Vec<f64>,
    shares: Vec<f64>,
    few: usize,
}

impl<K: Copy + Default> Draws<K> {
    /// At most `most` counts. Each is known by a key, and has a share of one at first.
    pub fn new(most: usize, all: impl Iterator<Item = (K, f64)>) -> Self {
        let (mut keys, mut counts, mut few, mut others) = (vec![K::default(); most], vec![0.0; most], 0, most);
        for (key, count) in all {
            let is_few = f64::from((count as u32).min(FEW)) == count;
            let place = std::hint::select_unpredictable(is_few, few, others - 1);
            (keys[place], counts[place]) = (key, count);
            (few, others) = (few + usize::from(is_few), others - usize::from(!is_few));
        }
        keys.drain(few..others);
        counts.drain(few..others);
        Self { shares: vec![1.0; keys.len()], keys, counts, few }
    }

    /// No share may be below 1e-30.
    pub fn set_shares(&mut self, share: impl Fn(K) -> f64) {
        self.shares.iter_mut().zip(&self.keys).for_each(|(own, &key)| *own = share(key));
    }

    /// The sum of ln Γ(α · share + count) − ln Γ(α · share).
    pub fn ln_risings(&self, alpha: f64) -> f64 {
        sum_risings(alpha, self.shares.split_at(self.few), self.counts.split_at(self.few))
    }
}

kernel! {
    fn sum_risings(alpha: f64, shares: (&[f64], &[f64]), counts: (&[f64], &[f64])) -> f64 {
        sum_pairs(shares.0, counts.0, #[inline(always)] |share, count| ln(rising::<FEW>(alpha * share, count)))
            + sum_pairs(shares.1, counts.1, #[inline(always)] |share, count| ln_rising(alpha * share, count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use statrs::function::gamma;

    #[test]
    fn logarithms_match_the_system_s() {
        for x in (-3000..3000).map(|step| 1.234_567f64.powi(step)) {
            assert!((ln(x) - x.ln()).abs() <= 1e-13 * (1.0 + x.ln().abs()), "{x}");
        }
    }

    #[test]
    fn rising_factorials_match_a_library() {
        for (a, n) in itertools::iproduct!([1e-30, 0.3, 1.0, 7.0, 1e5], [0.01, 1.0, 2.5, 8.0, 9.0, 400.0]) {
            let draws = Draws::new(100, [((), n); 100].into_iter());
            let wanted = gamma::ln_gamma(a + n) - gamma::ln_gamma(a);
            assert!((draws.ln_risings(a) / 100.0 - wanted).abs() < 1e-8, "{a} {n}");
            assert!((ln_risings(a, [n, n].into_iter()) / 2.0 - wanted).abs() < 1e-8, "{a} {n}");
        }
    }
}
