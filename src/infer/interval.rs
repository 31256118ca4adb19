//! How sure a probability is.

use statrs::distribution::{ContinuousCDF, Normal};

/// With more variables, the evidence of a question is in too few rows to say what it rests on.
pub const FEW_VARIABLES: usize = 4;

/// Wilson's score interval for a share of so many rows.
pub fn wilson(share: f64, rows: f64, level: f64) -> (f64, f64) {
    let z = z(level);
    let rows = rows.clamp(1e-12, 1e100);
    let centre = (share * rows + z * z / 2.0) / (rows + z * z);
    let reach = z * (share * (1.0 - share) * rows + z * z / 4.0).sqrt() / (rows + z * z);
    ((centre - reach).max(0.0).min(share), (centre + reach).min(1.0).max(share))
}

/// As [`wilson`], but also wide enough for the share that so many rows would show.
pub fn with_own_share(share: f64, rows: f64, level: f64) -> (f64, f64) {
    let ((low, high), reach) =
        (wilson(share, rows, level), z(level) * (share * (1.0 - share) / rows.max(1e-12)).sqrt());
    (low.min(share - reach).max(0.0), high.max(share + reach).min(1.0))
}

/// The interval around a `share` with the `square` of a further reach added to that of each of its own.
pub fn widened(share: f64, (low, high): (f64, f64), square: f64) -> (f64, f64) {
    let reach = |end: f64| ((share - end).powi(2) + square).sqrt();
    ((share - reach(low)).max(0.0), (share + reach(high)).min(1.0))
}

/// The normal deviate within which a share of `level` lies.
pub fn z(level: f64) -> f64 {
    -Normal::standard().inverse_cdf((1.0 - level) / 2.0)
}
