//! A probability with its interval, its bounds and its basis.

use super::adjust::unknown::never_known;
use super::adjust::{Footing, holders};
use super::basis::{self, Basis, Cut, coarsened, extrapolated};
use super::bounds::{Question, bounds};
use super::condition::Condition;
use super::delta::network_rows;
use super::engine::Engine;
use super::evidence::Evidence;
use super::interval::wilson;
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
    pub given: &'a Evidence,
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
    basis: String,
}

pub fn check_level(level: f64) -> Result<()> {
    let error = || Error::invalid("level must be above 0 and below 1").hint("The usual level is 0.95.");
    (level > 0.0 && level < 1.0).then_some(()).ok_or_else(error)
}

pub fn estimate(engine: &mut Engine, event: &Condition, evidence: &Evidence, level: f64) -> Result<Option<Estimate>> {
    check_level(level)?;
    let network = engine.network.clone();
    Estimator::new(&network, evidence, event.known_variables(), level, true).estimate(engine, event)
}

/// Estimates events on the same variables under one evidence, and finds what they have in common once.
pub struct Estimator<'a> {
    network: &'a Network,
    evidence: &'a Evidence,
    given: Evidence,
    level: f64,
    /// Otherwise the bounds are not computed, and an interval is not cut at them.
    wants_bounds: bool,
    common: Option<Common<'a>>,
}

struct Common<'a> {
    footing: Footing,
    basis: Basis<'a>,
    /// The relations that answer, and the share of the evidence for which one of them has no rows.
    sources: Vec<&'a Relation>,
    unknown: f64,
    described: String,
    coarse_links: Option<String>,
    remarks: Vec<String>,
}

impl<'a> Estimator<'a> {
    /// Each event says of the variables `asked`, and of no others, that they are not NULL.
    pub fn new(
        network: &'a Network,
        evidence: &'a Evidence,
        asked: impl Iterator<Item = usize>,
        level: f64,
        wants_bounds: bool,
    ) -> Self {
        Self { network, evidence, given: evidence.with_known(network, asked), level, wants_bounds, common: None }
    }

    pub fn estimate(&mut self, engine: &mut Engine, event: &Condition) -> Result<Option<Estimate>> {
        let Self { network, evidence, level, .. } = *self;
        let Some(mut found) = query::probability(engine, event, evidence)? else {
            return why_not(engine, event, evidence);
        };
        let probability = Some(found.value);
        if network.model().provenance.is_none() {
            let basis = "imported model, which has no counts or relations".into();
            return Ok(Some(Estimate { probability, interval: None, bounds: None, basis }));
        }
        let both = self.given.with_event(network, event);
        if found.footing == Footing::Counts && found.layout.is_estimated(network, &both) {
            found.footing = Footing::Correction;
        }
        let (asked, variables) = (event.known_variables().collect(), both.variables().collect());
        let question = Answered { event, evidence, given: &self.given, both, variables, asked, found, level };
        let Reach { interval, bounds, basis } = match without_rows(engine, &question)? {
            Some(reach) => reach,
            None => {
                let common = match self.common.take().filter(|common| common.footing == question.found.footing) {
                    Some(common) => common,
                    None => Common::new(engine, network, &question)?,
                };
                with_rows(engine, &question, self.common.insert(common), self.wants_bounds)?
            }
        };
        Ok(Some(Estimate { probability, interval: Some(interval), bounds: self.wants_bounds.then_some(bounds), basis }))
    }
}

impl<'a> Common<'a> {
    fn new(engine: &mut Engine, network: &'a Network, question: &Answered) -> Result<Self> {
        let (provenance, Answered { event, given, both, variables, found, .. }) =
            (network.provenance("an interval")?, question);
        let (basis, axes) = (Basis::new(network, provenance, event, both), found.layout.axes());
        let (sources, coarse_links) = match &basis {
            Basis::Linked(sides) => (sides.clone(), bands::coarse_links(network, sides)),
            Basis::Observed(_) => {
                (holders(network, variables).into_iter().map(|own| &provenance.relations[own]).collect(), None)
            }
        };
        let (unknown, extrapolated) = extrapolated(engine, &basis, given)?.unzip();
        let remarks = [
            extrapolated,
            coarsened(network, event, given, &axes),
            basis::rounded(network, given, &axes),
            is_unmet(engine, question)?.then(|| "no rows are likely to meet the evidence".into()),
        ];
        Ok(Self {
            footing: found.footing,
            described: basis::describe(&basis, network, provenance, variables, found.footing),
            unknown: unknown.unwrap_or(0.0),
            remarks: remarks.into_iter().flatten().collect(),
            basis,
            sources,
            coarse_links,
        })
    }
}

fn names(network: &Network, variables: &[usize]) -> String {
    list(variables.iter().map(|&variable| &network.variables()[variable].name))
}

/// For a value beyond all that were seen, and for variables that are never known together.
fn without_rows(engine: &mut Engine, question: &Answered) -> Result<Option<Reach>> {
    let (network, Answered { evidence, asked, .. }) = (engine.network.clone(), question);
    let reach = |interval, basis| Ok(Some(Reach { interval, bounds: ANYTHING, basis }));
    // A model of format 1 answers as it did.
    let is_beyond = |variable: &&usize| network.model().knows_its_rows() && evidence.is_beyond(**variable);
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
        stacked::interval(engine, (question.found.value, question.level), [variable, rival], question.given)?;
    reach(interval, format!("linked through {through}; {never}"))
}

fn with_rows(engine: &mut Engine, question: &Answered, common: &Common, wants_bounds: bool) -> Result<Reach> {
    let (network, Answered { given, both, asked, found, .. }) = (engine.network.clone(), question);
    let probability = found.value;
    let Reach { mut interval, bounds: (low, high), mut basis } = match &common.basis {
        Basis::Linked(sides) => across(engine, question, wants_bounds.then_some(sides), &common.described)?,
        Basis::Observed(observers) => {
            let interval = within::interval(engine, question, observers)?;
            Reach { interval, bounds: (probability, probability), basis: common.described.clone() }
        }
    };
    let mut bounds =
        ((low.min(probability) - common.unknown).max(0.0), (high.max(probability) + common.unknown).min(1.0));
    let mut unsure = Vec::new();
    // Nothing says on which side of a cut the rows of a piece lie.
    for Cut { variable, inner, outer } in basis::cuts(&network, both, &found.layout.axes()) {
        let highest =
            if asked.contains(&variable) { (probability * outer).min(1.0) } else { 1.0 - inner * (1.0 - probability) };
        let wider = (interval.0.min(probability * inner), interval.1.max(highest));
        unsure.extend((wider != interval).then_some(variable));
        interval = wider;
    }
    let split = bands::widen(&network, &common.sources, (asked, given, both), [&mut interval, &mut bounds]);
    let unsure = (!unsure.is_empty()).then(|| format!("the range of {} cuts a piece", names(&network, &unsure)));
    for remark in split.as_ref().or(common.coarse_links.as_ref()).into_iter().chain(&common.remarks).chain(&unsure) {
        basis.extend(["; ", remark]);
    }
    Ok(Reach { interval, bounds, basis })
}

/// For a question that several relations hold between them. They are its `sides` if it is to have bounds.
fn across(engine: &mut Engine, question: &Answered, sides: Option<&[&Relation]>, described: &str) -> Result<Reach> {
    let (network, Answered { event, given, both, found, level, .. }) = (engine.network.clone(), question);
    let (provenance, probability) = (network.provenance("an interval")?, found.value);
    let of_sides =
        |sides| bounds(engine, &Question { sides, asked: &event.variables().collect_vec(), given, both }, *level);
    let (low, high) = sides.map_or(Ok(ANYTHING), of_sides)?;
    let Some(margins) = &network.model().margins else {
        let interval = wilson(probability, network_rows(engine, provenance, event, given, both)?, *level);
        return Ok(Reach { interval, bounds: (low, high), basis: described.into() });
    };
    let found = linked(engine, question)?;
    let independent = probability - found.shift;
    let (low, high) = (low.min(probability).min(independent), high.max(probability).max(independent));
    let interval = (found.interval.0.max(low), found.interval.1.min(high));
    let reach = found.observed_error.map_or(1.0, |error| OBSERVED_ERRORS * error);
    let observed = ((probability - reach).min(interval.0), (probability + reach).max(interval.1));
    let mut basis = basis::describe_linked(&network, provenance, &found).unwrap_or_else(|| described.into());
    basis.extend(["; ", &found.remarks(&margins.across)]);
    Ok(Reach { interval, bounds: (low.max(observed.0), high.min(observed.1)), basis })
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
