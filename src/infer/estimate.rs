//! A probability with its interval, its bounds and its basis.

use super::adjust::unknown::never_known;
use super::adjust::{Footing, holders};
use super::basis::{self, Basis, Cut, coarsened, extrapolated};
use super::bounds::{Question, bounds};
use super::condition::Condition;
use super::engine::Engine;
use super::evidence::Evidence;
use super::interval::{network_rows, wilson};
use super::linked::linked;
use super::query::{self, Probability};
use super::{bands, stacked, within};
use crate::error::{Error, Result};
use crate::network::Network;
use crate::network::provenance::Relation;
use crate::text::list;
use itertools::Itertools;

/// Evidence that is expected in fewer rows is taken to be in none.
const UNMET_ROWS: f64 = 0.5;
/// A small sample rules out what is so many of its standard errors from a combined answer.
const OBSERVED_ERRORS: f64 = 4.0;
const ANYTHING: (f64, f64) = (0.0, 1.0);

pub struct Estimate {
    pub probability: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub bounds: Option<(f64, f64)>,
    pub basis: String,
}

/// A question that has an answer.
pub(super) struct Answered<'a> {
    pub event: &'a Condition,
    pub evidence: &'a Evidence,
    /// The evidence and that the event's variables are known, and that together with the event.
    pub given: Evidence,
    pub both: Evidence,
    /// Those of `both`, and those of the event that it says are not NULL.
    pub variables: Vec<usize>,
    pub asked: Vec<usize>,
    pub found: Probability,
    pub level: f64,
}

/// How sure an answer is, and why.
struct Reach {
    interval: (f64, f64),
    bounds: (f64, f64),
    remarks: Vec<String>,
}

pub fn check_level(level: f64) -> Result<()> {
    let error = || Error::invalid("level must be above 0 and below 1").hint("The usual level is 0.95.");
    (level > 0.0 && level < 1.0).then_some(()).ok_or_else(error)
}

pub fn estimate(engine: &mut Engine, event: &Condition, evidence: &Evidence, level: f64) -> Result<Option<Estimate>> {
    check_level(level)?;
    let network = engine.network.clone();
    let Some(mut found) = query::probability(engine, event, evidence)? else { return why_not(engine, event, evidence) };
    let probability = Some(found.value);
    if network.model().provenance.is_none() {
        let basis = "imported model, which has no counts or relations".into();
        return Ok(Some(Estimate { probability, interval: None, bounds: None, basis }));
    }
    let given = evidence.with_known(&network, event.known_variables());
    let both = given.with_event(&network, event);
    if found.footing == Footing::Counts && found.layout.is_estimated(&network, &both) {
        found.footing = Footing::Correction;
    }
    let (asked, variables) = (event.known_variables().collect(), both.variables().collect());
    let question = Answered { event, evidence, given, both, variables, asked, found, level };
    let Reach { interval, bounds, remarks } = match without_rows(engine, &question)? {
        Some(reach) => reach,
        None => with_rows(engine, &question)?,
    };
    Ok(Some(Estimate { probability, interval: Some(interval), bounds: Some(bounds), basis: remarks.join("; ") }))
}

fn names(network: &Network, variables: &[usize]) -> String {
    list(variables.iter().map(|&variable| &network.variables()[variable].name))
}

/// For a value beyond all that were seen, and for variables that are never known together.
fn without_rows(engine: &mut Engine, question: &Answered) -> Result<Option<Reach>> {
    let (network, Answered { evidence, asked, .. }) = (engine.network.clone(), question);
    let reach = |interval, remark| Ok(Some(Reach { interval, bounds: ANYTHING, remarks: vec![remark] }));
    // A model of format 1 answers as it did.
    let is_beyond = |variable: &&usize| network.model().skips.is_some() && evidence.is_beyond(**variable);
    if let Some(&beyond) = question.variables.iter().find(is_beyond) {
        let name = names(&network, &[beyond]);
        return reach(ANYTHING, format!("no rows have a value of {name} as far out, so its outermost bin stands in"));
    }
    let Some((variable, rival)) = stacked::clashes(&network, asked, evidence).next() else { return Ok(None) };
    let never = format!("{} and {} are never both known", names(&network, &[variable]), names(&network, &[rival]));
    if network.model().margins.is_none() {
        return reach(ANYTHING, format!("no rows: {never}"));
    }
    let links = stacked::ties(engine, asked, evidence)?.unwrap_or_default();
    let through = if links.is_empty() { "nothing".into() } else { names(&network, &links) };
    let interval =
        stacked::interval(engine, (question.found.value, question.level), [variable, rival], &question.given)?;
    reach(interval, format!("linked through {through}; {never}"))
}

fn with_rows(engine: &mut Engine, question: &Answered) -> Result<Reach> {
    let (network, Answered { event, given, both, variables, asked, found, .. }) = (engine.network.clone(), question);
    let (provenance, probability) = (network.provenance("an interval")?, found.value);
    let (basis, axes) = (Basis::new(&network, provenance, event, both), found.layout.axes());
    let described = || basis::describe(&basis, &network, provenance, variables, found.footing);
    let (Reach { mut interval, bounds: (low, high), mut remarks }, sources, coarse_links) = match &basis {
        Basis::Linked(sides) => {
            (across(engine, question, sides, described)?, sides.clone(), bands::coarse_links(&network, sides))
        }
        Basis::Observed(observers) => {
            let interval = within::interval(engine, question, observers)?;
            let sources = holders(&network, variables).into_iter().map(|own| &provenance.relations[own]).collect();
            (Reach { interval, bounds: (probability, probability), remarks: vec![described()] }, sources, None)
        }
    };
    let (unknown, extrapolated) = extrapolated(engine, &basis, given)?.unzip();
    let unknown = unknown.unwrap_or(0.0);
    let mut bounds = ((low.min(probability) - unknown).max(0.0), (high.max(probability) + unknown).min(1.0));
    let mut unsure = Vec::new();
    // Nothing says on which side of a cut the rows of a piece lie.
    for Cut { variable, inner, outer } in basis::cuts(&network, both, &axes) {
        let highest =
            if asked.contains(&variable) { (probability * outer).min(1.0) } else { 1.0 - inner * (1.0 - probability) };
        let wider = (interval.0.min(probability * inner), interval.1.max(highest));
        unsure.extend((wider != interval).then_some(variable));
        interval = wider;
    }
    let more = [
        bands::widen(&network, &sources, (asked, given, both), [&mut interval, &mut bounds]).or(coarse_links),
        extrapolated,
        coarsened(&network, event, given, &axes),
        basis::rounded(&network, given, &axes),
        (!unsure.is_empty()).then(|| format!("the range of {} cuts a piece", names(&network, &unsure))),
        is_unmet(engine, question)?.then(|| "no rows are likely to meet the evidence".into()),
    ];
    remarks.extend(more.into_iter().flatten());
    Ok(Reach { interval, bounds, remarks })
}

/// For a question that these `sides` hold between them.
fn across(
    engine: &mut Engine,
    question: &Answered,
    sides: &[&Relation],
    described: impl Fn() -> String,
) -> Result<Reach> {
    let (network, Answered { event, given, both, found, level, .. }) = (engine.network.clone(), question);
    let (provenance, probability) = (network.provenance("an interval")?, found.value);
    let (low, high) =
        bounds(engine, &Question { sides, asked: &event.variables().collect_vec(), given, both }, *level)?;
    let Some(margins) = &network.model().margins else {
        let interval = wilson(probability, network_rows(engine, provenance, given, both)?, *level);
        return Ok(Reach { interval, bounds: (low, high), remarks: vec![described()] });
    };
    let mut found = linked(engine, question)?;
    let independent = probability - found.shift;
    let (low, high) = (low.min(probability).min(independent), high.max(probability).max(independent));
    found.interval = (found.interval.0.max(low), found.interval.1.min(high));
    let reach = found.observed_error.map_or(1.0, |error| OBSERVED_ERRORS * error);
    let observed = ((probability - reach).min(found.interval.0), (probability + reach).max(found.interval.1));
    let described = basis::describe_linked(&network, provenance, &found).unwrap_or_else(described);
    let remarks = vec![described, found.remarks(&margins.across)];
    Ok(Reach { interval: found.interval, bounds: (low.max(observed.0), high.min(observed.1)), remarks })
}

fn is_unmet(engine: &mut Engine, Answered { evidence, found, .. }: &Answered) -> Result<bool> {
    let network = engine.network.clone();
    let Some(provenance) = network.model().provenance.as_ref().filter(|_| network.model().margins.is_some()) else {
        return Ok(false);
    };
    for variable in evidence.variables().filter(|&variable| !evidence.is_null(&network, variable)) {
        if never_known(engine, variable, evidence)?.is_some() {
            return Ok(true);
        }
    }
    let most_rows = provenance.relations.iter().map(|relation| relation.effective_rows()).fold(0.0, f64::max);
    Ok(found.footing == Footing::Pairs && found.share.is_some_and(|share| share * most_rows < UNMET_ROWS))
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
