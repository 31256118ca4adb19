//! A probability with its interval, its bounds and its basis.

use super::adjust::unknown::never_known;
use super::adjust::{Footing, holders};
use super::bands;
use super::basis::{self, Basis, Cut, coarsened, extrapolated};
use super::bounds::{Question, bounds};
use super::condition::Condition;
use super::engine::Engine;
use super::evidence::Evidence;
use super::interval::{network_rows, wilson, with_own_share};
use super::linked::linked;
use super::query::{self, Probability};
use super::stacked;
use crate::error::{Error, Result};
use crate::network::Network;
use crate::network::margins::Margins;
use crate::text::list;
use itertools::Itertools;

/// Evidence that is expected in fewer rows is taken to be in none.
const UNMET_ROWS: f64 = 0.5;
/// A small sample rules out what is so many of its standard errors from a combined answer.
const OBSERVED_ERRORS: f64 = 4.0;

pub struct Estimate {
    pub probability: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub bounds: Option<(f64, f64)>,
    pub basis: String,
}

pub fn estimate(engine: &mut Engine, event: &Condition, evidence: &Evidence, level: f64) -> Result<Option<Estimate>> {
    if !(level > 0.0 && level < 1.0) {
        return Err(Error::invalid("level must be above 0 and below 1").hint("The usual level is 0.95."));
    }
    let network = engine.network.clone();
    let Some(mut found) = query::probability(engine, event, evidence)? else { return why_not(engine, event, evidence) };
    let probability = found.value;
    let estimate =
        |interval, bounds, basis| Ok(Some(Estimate { probability: Some(probability), interval, bounds, basis }));
    let Some(provenance) = &network.model().provenance else {
        return estimate(None, None, "imported model, which has no counts or relations".into());
    };
    let names = |variables: &[usize]| list(variables.iter().map(|&variable| &network.variables()[variable].name));
    let given = evidence.with_known(&network, event.known_variables());
    let both = given.with_event(&network, event);
    let (asked, variables) = (event.known_variables().collect_vec(), both.variables().collect_vec());
    // A model of format 1 answers as it did.
    if let Some(beyond) =
        variables.iter().find(|&&variable| network.model().skips.is_some() && evidence.is_beyond(variable))
    {
        let basis = format!("no rows have a value of {} as far out, so its outermost bin stands in", names(&[*beyond]));
        return estimate(Some((0.0, 1.0)), Some((0.0, 1.0)), basis);
    }
    let clash = stacked::clashes(&network, &asked, evidence).next();
    if let Some((variable, rival)) = clash {
        let never = format!("{} and {} are never both known", names(&[variable]), names(&[rival]));
        if network.model().margins.is_none() {
            return estimate(Some((0.0, 1.0)), Some((0.0, 1.0)), format!("no rows: {never}"));
        }
        let links = stacked::ties(engine, &asked, evidence)?.unwrap_or_default();
        let interval = wilson(probability, stacked_rows(engine, variable, rival, &given)?, level);
        let through = if links.is_empty() { "nothing".into() } else { names(&links) };
        return estimate(Some(interval), Some((0.0, 1.0)), format!("linked through {through}; {never}"));
    }

    if found.footing == Footing::Counts && found.layout.is_estimated(&network, &both) {
        found.footing = Footing::Correction;
    }
    let most_rows = provenance.relations.iter().map(|relation| relation.effective_rows()).fold(0.0, f64::max);
    let mut is_unmet =
        found.footing == Footing::Pairs && found.share.is_some_and(|share| share * most_rows < UNMET_ROWS);
    for variable in evidence.variables().filter(|&variable| !evidence.is_null(&network, variable)) {
        is_unmet |= network.model().margins.is_some() && never_known(engine, variable, evidence)?.is_some();
    }
    let (basis, axes) = (Basis::new(&network, provenance, event, &both), found.layout.axes());
    let mut described = None;
    let of_event = event.variables().collect_vec();
    let question = |sides| Question { sides, asked: &of_event, given: &given, both: &both };
    let (mut interval, (low, high)) = match (&basis, &network.model().margins) {
        (Basis::Linked(sides), None) => {
            let rows = network_rows(engine, provenance, &given, &both)?;
            (wilson(probability, rows, level), bounds(engine, &question(sides), level)?)
        }
        (Basis::Linked(sides), Some(_)) => {
            let found = linked(engine, (probability, level), &event.variables().collect_vec(), &given, &both)?;
            described = basis::describe_linked(&network, provenance, &found);
            let (low, high) = bounds(engine, &question(sides), level)?;
            let reach = found.observed_error.map_or(1.0, |error| OBSERVED_ERRORS * error);
            let observed = ((probability - reach).min(found.interval.0), (probability + reach).max(found.interval.1));
            (found.interval, (low.max(observed.0), high.min(observed.1)))
        }
        (Basis::Observed(_), Some(margins)) if found.footing != Footing::Network => {
            let relations = holders(&network, &variables);
            let all: f64 = relations.iter().map(|&relation| margins.relations[relation].rows).sum();
            let interval = match found.share {
                Some(share) if found.footing == Footing::Counts && !is_interpolated(&network, &axes, &both) => {
                    let is_exact = margins.relations[relations[0]].is_published;
                    if is_exact { (probability, probability) } else { wilson(probability, all * share, level) }
                }
                share => {
                    let rows = match share {
                        Some(share) if variables.len() <= 4 => all * share,
                        _ if variables.len() <= 4 => all * engine.ln_probability(&given)?.exp(),
                        _ => network_rows(engine, provenance, &given, &both)?.min(all),
                    };
                    with_own_share(
                        probability,
                        1.0 / (1.0 / rows + misfit(&network, margins, &relations, &variables, &found)),
                        level,
                    )
                }
            };
            (interval, (probability, probability))
        }
        (Basis::Observed(observers), _) => {
            // What is observed is no surer than the rows that observed it.
            let all = observers.iter().map(|relation| relation.effective_rows()).sum();
            let rows = match network.model().margins {
                Some(_) => all * engine.ln_probability(&given)?.exp(),
                None => network_rows(engine, provenance, &given, &both)?.min(all),
            };
            (wilson(probability, rows, level), (probability, probability))
        }
    };
    let (unknown, extrapolated) = extrapolated(engine, &basis, &given)?.unzip();
    let unknown = unknown.unwrap_or(0.0);
    let mut bounds = ((low.min(probability) - unknown).max(0.0), (high.max(probability) + unknown).min(1.0));
    let described =
        described.unwrap_or_else(|| basis::describe(&basis, &network, provenance, &variables, found.footing));
    let mut unsure = Vec::new();
    // Nothing says on which side of a cut the rows of a piece lie.
    for Cut { variable, inner, outer } in basis::cuts(&network, &both, &axes) {
        let highest =
            if asked.contains(&variable) { (probability * outer).min(1.0) } else { 1.0 - inner * (1.0 - probability) };
        let widened = (interval.0.min(probability * inner), interval.1.max(highest));
        unsure.extend((widened != interval).then_some(variable));
        interval = widened;
    }
    let (sources, coarse_links) = match &basis {
        Basis::Linked(sides) => (sides.clone(), bands::coarse_links(&network, sides)),
        Basis::Observed(_) => {
            (holders(&network, &variables).into_iter().map(|own| &provenance.relations[own]).collect(), None)
        }
    };
    let remarks = [
        Some(described),
        bands::widen(&network, &sources, (&asked, &given, &both), [&mut interval, &mut bounds]).or(coarse_links),
        extrapolated,
        coarsened(&network, event, &given, &axes),
        basis::rounded(&network, &given, &axes),
        (!unsure.is_empty()).then(|| format!("the range of {} cuts a piece", names(&unsure))),
        is_unmet.then(|| "no rows are likely to meet the evidence".into()),
    ];
    estimate(Some(interval), Some(bounds), remarks.into_iter().flatten().join("; "))
}

/// Whether a range cuts a bin that a table of these `axes` does not have the pieces of.
fn is_interpolated(network: &Network, axes: &[usize], both: &Evidence) -> bool {
    both.variables().any(|variable| both.cuts_a_bin(variable) && !axes.contains(&network.groupings().finest(variable)))
}

/// The variance beyond sampling that was measured for such a table, as a multiple of p(1 − p).
fn misfit(network: &Network, margins: &Margins, relations: &[usize], variables: &[usize], found: &Probability) -> f64 {
    let is_as_measured =
        found.footing == Footing::Pairs && !found.layout.axes().iter().any(|&axis| network.groupings().is_fine(axis));
    let of_relation = |&relation: &usize| margins.relations[relation].misfit_of(variables, is_as_measured);
    relations.iter().map(of_relation).fold(0.0, f64::max)
}

/// The rows of the smaller half of a stack, or of the other half that meet the evidence.
fn stacked_rows(engine: &mut Engine, variable: usize, rival: usize, given: &Evidence) -> Result<f64> {
    let network = engine.network.clone();
    let known = |variable: usize| -> f64 {
        let holders = network.model().provenance.iter().flat_map(|provenance| provenance.holders(variable));
        holders
            .filter_map(|relation| relation.marginal(variable))
            .flat_map(|counts| &counts[..network.variables()[variable].states.len()])
            .sum()
    };
    let all = network
        .model()
        .provenance
        .iter()
        .flat_map(|provenance| provenance.holders(rival))
        .map(|relation| relation.effective_rows());
    Ok(known(variable).min(all.sum::<f64>() * engine.ln_probability(&given.only(|other| other != variable))?.exp()))
}

/// The estimate of a question without an answer, if the rows say why it has none.
fn why_not(engine: &mut Engine, event: &Condition, evidence: &Evidence) -> Result<Option<Estimate>> {
    let (network, asked) = (engine.network.clone(), event.known_variables().collect_vec());
    let name = |variable: usize| &network.variables()[variable].name;
    let because = |basis: String| Ok(Some(Estimate { probability: None, interval: None, bounds: None, basis }));
    for &variable in &asked {
        if let Some(filter) = never_known(engine, variable, evidence)? {
            return because(format!("no rows: {} is never known for such values of {}", name(variable), name(filter)));
        }
    }
    let clash = stacked::clashes(&network, &asked, evidence).next().filter(|_| network.model().margins.is_some());
    match clash {
        Some((variable, rival)) if let Err(separator) = stacked::ties(engine, &asked, evidence)? => because(format!(
            "no rows: {} and {} are never both known, and {} separates them",
            name(variable),
            name(rival),
            name(separator)
        )),
        _ => Ok(None),
    }
}
