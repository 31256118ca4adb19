//! The mean of a number given at most one other variable, from the stored sums.

use super::across::sources;
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::infer::evidence::Evidence;
use crate::network::margins::Means;
use itertools::Itertools;
use std::rc::Rc;

/// A value that is a piece by itself has its own mean if it has so many rows.
const OWN_ROWS: f64 = 5.0;

/// The variable that is given, or else the number itself, and each relation's means by it.
fn stored(engine: &mut Engine, number: usize, evidence: &Evidence) -> Result<Option<(usize, Rc<[Means]>)>> {
    let network = engine.network.clone();
    let (Some(margins), Ok(given)) = (&network.model().margins, evidence.variables().at_most_one()) else {
        return Ok(None);
    };
    if given == Some(number) || network.groupings().pieces(number).is_none() {
        return Ok(None);
    }
    let by = given.unwrap_or(number);
    let all = match engine.adjusted.means.get(&(number, by)) {
        Some(known) => known.clone(),
        None => {
            let relations = sources(&network, &[number, by]).into_iter();
            let all: Rc<[Means]> = relations
                .map(|relation| margins.means(relation, number, by, network.groupings()))
                .flatten_ok()
                .try_collect()?;
            engine.adjusted.bytes += all.iter().map(|means| 16 * means.groups.len() + 64).sum::<usize>();
            engine.adjusted.means.entry((number, by)).or_insert(all).clone()
        }
    };
    Ok(Some((by, all)))
}

/// Whether some of the rows that the evidence leaves share their stored mean with other rows.
pub fn is_pooled(engine: &mut Engine, number: usize, evidence: &Evidence) -> Result<bool> {
    let Some((_, all)) = stored(engine, number, evidence)?.filter(|(by, _)| *by != number) else { return Ok(false) };
    Ok(all.iter().any(|Means { axis, groups, means }| {
        let mut members = vec![0; means.len()];
        groups.iter().filter(|(mass, _)| *mass > 0.0).for_each(|&(_, pool)| members[usize::from(pool)] += 1);
        let selected = evidence.groups(&engine.network, *axis).into_iter().map(|(group, _)| groups[group]);
        let pools = selected.filter(|(mass, _)| *mass > 0.0).counts_by(|(_, pool)| usize::from(pool));
        pools.into_iter().any(|(pool, own)| own < members[pool])
    }))
}

/// `None` if the sums cannot tell: the evidence is wider or finer, or lies mostly in small groups.
pub fn counted(engine: &mut Engine, number: usize, evidence: &Evidence) -> Result<Option<f64>> {
    let Some((by, all)) = stored(engine, number, evidence)? else { return Ok(None) };
    let network = &*engine.network;
    let (mut mass, mut total, mut vague) = (0.0, 0.0, 0.0);
    for Means { axis, groups, means } in all.iter() {
        let is_fine = network.groupings().is_fine(*axis);
        if !is_fine && (evidence.cuts_a_bin(by) || evidence.piece(network, by).is_some()) {
            return Ok(None);
        }
        let own = evidence
            .exact_piece(network, by)
            .filter(|&piece| is_fine && network.piece_rows(by, piece) >= OWN_ROWS * (1.0 - 1e-9));
        let selected =
            own.map_or_else(|| evidence.groups(network, *axis), |piece| [(piece, 1.0)].into_iter().collect());
        let pool_of = |&(group, _): &(usize, f64)| groups[group].1;
        for (pool, selected) in
            selected.iter().copied().into_group_map_by(pool_of).into_iter().sorted_by_key(|(pool, _)| *pool)
        {
            let own: f64 = selected.iter().map(|&(group, weight)| weight * f64::from(groups[group].0)).sum();
            let is_alone = |&(group, _): &(usize, f64)| groups[group].0 >= 2.0 * OWN_ROWS as f32;
            let whole =
                || groups.iter().filter(|(_, other)| *other == pool).map(|(mass, _)| f64::from(*mass)).sum::<f64>();
            if own > 0.0 {
                vague += if selected.iter().any(is_alone) || 2.0 * own > whole() { 0.0 } else { own };
                (mass, total) = (mass + own, total + own * means[usize::from(pool)]);
            }
        }
    }
    Ok(Some(total / mass).filter(|mean| mean.is_finite() && 2.0 * vague < mass))
}
