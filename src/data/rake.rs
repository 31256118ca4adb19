//! Raking, or iterative proportional fitting: scaling some cells until they meet some margins.

use crate::interrupt;

/// What some cells must add up to.
pub struct Target {
    /// The group of each cell.
    pub groups: Vec<u32>,
    /// The sum wanted in each group.
    pub totals: Vec<f64>,
}

impl Target {
    /// The part of all `cells` that each group has.
    pub fn shares(&self, cells: &[f64]) -> Vec<f64> {
        let (mut shares, total) = (vec![0.0; self.totals.len()], cells.iter().sum::<f64>());
        cells.iter().zip(&self.groups).for_each(|(cell, &group)| shares[group as usize] += cell / total);
        shares
    }

    /// The part of all `cells` that is in the wrong group, where the totals add up to one.
    pub fn miss(&self, cells: &[f64]) -> f64 {
        self.shares(cells).iter().zip(&self.totals).map(|(share, total)| (share - total).abs()).sum::<f64>() / 2.0
    }
}

/// Scales `cells` to each of the `targets` in turn, until no group is further than `tolerance`
/// from its total or the `rounds` are over. Of all tables that meet the targets, that is the
/// nearest to the cells as they were. A group whose cells are all zero cannot be met.
///
/// Returns, for each target, the factor that each of its groups was scaled by.
pub fn rake(cells: &mut [f64], targets: &[Target], tolerance: f64, rounds: usize) -> Vec<Vec<f64>> {
    let mut factors: Vec<Vec<f64>> = targets.iter().map(|target| vec![1.0; target.totals.len()]).collect();
    let (mut steps, mut sums) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        let mut worst: f64 = 0.0;
        for (Target { groups, totals }, factors) in targets.iter().zip(&mut factors) {
            interrupt::check();
            sum_by_group(cells, groups, totals.len(), &mut sums, &mut steps);
            for ((step, total), factor) in steps.iter_mut().zip(totals).zip(factors) {
                let is_empty = *step < f64::MIN_POSITIVE * 1e100;
                worst = worst.max(if is_empty { 0.0 } else { (*step - total).abs() });
                *step = if is_empty { 1.0 } else { total / *step };
                *factor *= *step;
            }
            cells.iter_mut().zip(groups).for_each(|(cell, &group)| *cell *= steps[group as usize]);
        }
        if worst <= tolerance {
            break;
        }
    }
    factors
}

/// Neighbouring cells are often of one group. They add to different `parts` of its sum, so that
/// none waits for the one before.
fn sum_by_group(cells: &[f64], groups: &[u32], size: usize, parts: &mut Vec<[f64; 4]>, sums: &mut Vec<f64>) {
    sums.clear();
    if cells.len() < 8 * size {
        sums.resize(size, 0.0);
        return cells.iter().zip(groups).for_each(|(cell, &group)| sums[group as usize] += cell);
    }
    parts.clear();
    parts.resize(size, [0.0; 4]);
    let ((cells, last_cells), (groups, last_groups)) = (cells.as_chunks::<4>(), groups.as_chunks::<4>());
    for (cells, groups) in cells.iter().zip(groups) {
        (0..4).for_each(|part| parts[groups[part] as usize][part] += cells[part]);
    }
    last_cells.iter().zip(last_groups).for_each(|(cell, &group)| parts[group as usize][0] += cell);
    sums.extend(parts.iter().map(|[a, b, c, d]| (a + b) + (c + d)));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With both margins at a half and an odds ratio of r, the diagonal has √r / (2 + 2√r).
    #[test]
    fn the_odds_ratio_of_a_table_is_kept() {
        let mut cells = [0.45, 0.25, 0.05, 0.25];
        let targets = [[0, 0, 1, 1], [0, 1, 0, 1]].map(|groups| Target { groups: groups.into(), totals: vec![0.5; 2] });
        let factors = rake(&mut cells, &targets, 1e-13, 1000);
        assert!(cells.iter().zip([0.375, 0.125, 0.125, 0.375]).all(|(a, b)| (a - b).abs() < 1e-12));
        assert!((0.25 * factors[0][0] * factors[1][1] - 0.125).abs() < 1e-12);
    }
}
