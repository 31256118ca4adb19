//! Runs a network's plans, and remembers their answers.
//!
//! The network's numbers all come from [`Engine::posterior`], [`Engine::ln_probability`] or a trace.

use super::adjust::cache::Cache;
use super::compile::compile;
use super::evidence::{Evidence, HARD, SOFT};
use super::plan::check_memory;
use super::plan_cache::PlanCache;
use super::relevance::{Goal, Relevance, Shape};
use super::run::Total;
use super::trace::Trace;
use crate::error::Result;
use crate::network::Network;
use foldhash::HashMap;
use std::rc::Rc;

/// A plan remembers at most so many cells of answers.
const REMEMBERED_CELLS: usize = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// What one question may take.
    pub query_bytes: usize,
    /// What plans and remembered answers may take.
    pub cache_bytes: usize,
    /// Raked tables need only be as precise as the counts that they are compared with.
    pub is_rough: bool,
}

impl Limits {
    /// For the questions that learning asks of its own model.
    pub const LEARNING: Self = Self { query_bytes: 128 << 20, cache_bytes: 16 << 20, is_rough: false };
}

/// What some remembered numbers are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    Table,
    Bounds,
    Strengths,
    Totals,
    Probability,
    Shares,
}

/// The remembered answers of one plan.
#[derive(Default)]
struct Posteriors {
    /// Numbers the combinations of the observed states that matter, if answers can be remembered.
    radices: Option<Vec<(usize, u64)>>,
    /// Where the answer for each combination starts in `cells`; `None` if it is impossible.
    starts: HashMap<u64, Option<u32>>,
    cells: Vec<f64>,
}

pub struct Engine {
    pub network: Rc<Network>,
    pub limits: Limits,
    /// It takes variables of different relations to be independent given the links, whatever the model says.
    pub(super) is_independent: bool,
    /// One that does, for comparison.
    twin: Option<Box<Engine>>,
    plans: PlanCache,
    pub(super) adjusted: Cache,
    /// By the number of the plan.
    posteriors: Vec<Posteriors>,
    tables: HashMap<(Topic, Vec<u64>), Rc<[f64]>>,
    traces: HashMap<Vec<u64>, Rc<Trace>>,
    /// What those three take.
    answer_bytes: usize,
    arena: Vec<f64>,
    answer: Vec<f64>,
}

impl Engine {
    pub fn new(network: Rc<Network>, limits: Limits) -> Self {
        let (plans, (posteriors, tables, traces, arena, answer)) = (PlanCache::new(&network), Default::default());
        Self {
            network,
            limits,
            is_independent: false,
            twin: None,
            plans,
            adjusted: Cache::default(),
            posteriors,
            tables,
            traces,
            answer_bytes: 0,
            arena,
            answer,
        }
    }

    /// What the plans, the remembered answers and the working space take.
    pub fn bytes(&self) -> usize {
        self.twin.as_ref().map_or(0, |twin| twin.bytes())
            + self.cached_bytes()
            + 8 * (self.arena.capacity() + self.answer.capacity())
    }

    fn cached_bytes(&self) -> usize {
        let sample = self.adjusted.sample.as_ref().map_or(0, |rows| rows.len * rows.columns.len());
        self.plans.bytes() + self.answer_bytes + self.adjusted.bytes + sample
    }

    pub fn forget(&mut self) {
        *self = Self { is_independent: self.is_independent, ..Self::new(self.network.clone(), self.limits) };
    }

    /// An engine that answers as if the model had been learned with `extrapolate => false`.
    pub(super) fn independent(&mut self) -> &mut Self {
        let new = || Box::new(Self { is_independent: true, ..Self::new(self.network.clone(), self.limits) });
        let twin = self.twin.get_or_insert_with(new);
        twin.limits = Limits { cache_bytes: self.limits.cache_bytes / 2, ..self.limits };
        twin
    }

    /// Forgets the raked tables if they take more than their half of the cache.
    pub(super) fn make_room(&mut self) {
        if self.adjusted.bytes > self.limits.cache_bytes / 2 {
            self.adjusted = Cache { sample: self.adjusted.sample.take(), ..Cache::default() };
        }
    }

    /// The same for the plans and their answers.
    #[inline]
    fn make_room_for_answers(&mut self) {
        // Raked tables cost far more to make again than plans do.
        if self.plans.bytes() + self.answer_bytes > self.limits.cache_bytes / 2 {
            let adjusted = std::mem::take(&mut self.adjusted);
            self.forget();
            self.adjusted = adjusted;
        }
    }

    /// The number of a question's plan.
    #[inline]
    fn find_plan(&mut self, goal: Goal, targets: &[usize], evidence: &Evidence) -> Result<usize> {
        self.make_room_for_answers();
        self.plans.find(&self.network, goal, targets, &evidence.roles, self.limits.query_bytes)
    }

    /// The joint distribution of distinct `targets`, hidden states included, given the evidence on
    /// all other variables. `None` if that is impossible. The last target varies fastest.
    pub fn posterior(&mut self, targets: &[usize], evidence: &Evidence) -> Result<Option<&[f64]>> {
        let number = self.find_plan(Goal::Posterior, targets, evidence)?;
        if evidence.is_contradictory() {
            return Ok(None);
        }
        while self.posteriors.len() <= number {
            let radices = radices(&self.network, self.plans.shape(self.posteriors.len()));
            self.answer_bytes += radices.as_deref().map_or(0, size_of_val);
            self.posteriors.push(Posteriors { radices, ..Posteriors::default() });
        }
        let (plan, Posteriors { radices, starts, cells }) = (self.plans.plan(number), &mut self.posteriors[number]);
        let len = plan.steps[plan.steps.len() - 1].cells.len();
        let key = radices
            .as_ref()
            .map(|radices| radices.iter().map(|&(variable, radix)| radix * u64::from(evidence.states[variable])).sum());
        if let Some(start) = key.and_then(|key| starts.get(&key)) {
            return Ok(start.map(|start| &cells[start as usize..][..len]));
        }
        let total = Total::of(&self.network, plan, evidence, &mut self.arena);
        self.answer.clear();
        self.answer.extend(total.into_iter().flat_map(|total| total.shares(plan, &self.arena)));
        if let Some(key) = key.filter(|_| (starts.len() + 1) * (len + 2) <= REMEMBERED_CELLS) {
            starts.insert(key, total.map(|_| cells.len() as u32));
            cells.extend(&self.answer);
            self.answer_bytes += 16 * len + 40;
        }
        Ok(total.map(|_| &self.answer[..]))
    }

    /// The logarithm of the probability of the evidence.
    pub fn ln_probability(&mut self, evidence: &Evidence) -> Result<f64> {
        let number = self.find_plan(Goal::Total, &[], evidence)?;
        let total = Total::of(&self.network, self.plans.plan(number), evidence, &mut self.arena);
        Ok(total.map_or(f64::NEG_INFINITY, |total| total.ln() + evidence.ln_hard_weights()))
    }

    /// The probability of evidence that is likely to come again.
    pub(super) fn remembered_probability(&mut self, evidence: &Evidence) -> Result<f64> {
        let make = |engine: &mut Self| Ok([engine.ln_probability(evidence)?.exp()].into());
        Ok(self.remembered(Topic::Probability, key(&self.network, &[], evidence), make)?[0])
    }

    /// Sums out all variables but those to `maximise` over. `None` if the evidence is impossible.
    pub(super) fn trace(&mut self, maximise: &[usize], evidence: Evidence) -> Result<Option<Trace>> {
        self.trace_to(Goal::Likelihood, maximise, evidence)
    }

    /// Sums out the variables that the evidence does not cut off from the `targets`. Evidence that
    /// differs only on those gets the same tables, so the ratio of two totals is that of two probabilities.
    pub(super) fn trace_near(&mut self, targets: &[usize], evidence: &Evidence) -> Result<Option<Trace>> {
        self.trace_to(Goal::Near, targets, evidence.clone())
    }

    fn trace_to(&mut self, goal: Goal, targets: &[usize], evidence: Evidence) -> Result<Option<Trace>> {
        let number = self.find_plan(goal, targets, &evidence)?;
        let (network, plan, mut arena) = (self.network.clone(), self.plans.plan(number).clone(), Vec::new());
        let total = Total::of(&network, &plan, &evidence, &mut arena);
        Ok(total.map(|total| Trace { network, plan, evidence, arena, total }))
    }

    /// As [`Self::trace`] without maximising, for evidence that is likely to come again. Once the
    /// cache is a third full no more are kept, so that they never displace the plans.
    pub(super) fn remembered_trace(&mut self, evidence: &Evidence) -> Result<Option<Rc<Trace>>> {
        let key = key(&self.network, &[], evidence);
        if let Some(known) = self.traces.get(&key) {
            check_memory(&self.network, known.plan.working_bytes, self.limits.query_bytes)?;
            return Ok(Some(known.clone()));
        }
        let Some(trace) = self.trace(&[], evidence.clone())?.map(Rc::new) else { return Ok(None) };
        let weights: usize = evidence.terms.iter().map(|term| term.weights.len()).sum();
        let bytes = 8 * (trace.arena.len() + key.len() + weights) + 3 * evidence.roles.len() + 256;
        if self.plans.bytes() + self.answer_bytes + bytes <= self.limits.cache_bytes / 3 {
            self.answer_bytes += bytes;
            self.traces.insert(key, trace.clone());
        }
        Ok(Some(trace))
    }

    /// Keeps one table for `variables` and `evidence` within the cache's limit. `make` is not part
    /// of the key, so all callers must make the same table of them.
    pub(super) fn remembered_table(
        &mut self,
        variables: &[usize],
        evidence: &Evidence,
        make: impl FnOnce(&mut Self) -> Result<Rc<[f64]>>,
    ) -> Result<Rc<[f64]>> {
        self.remembered(Topic::Table, key(&self.network, variables, evidence), make)
    }

    /// Keeps some numbers within the cache's limit. The `key` must have all that they depend on.
    pub(super) fn remembered(
        &mut self,
        topic: Topic,
        key: Vec<u64>,
        make: impl FnOnce(&mut Self) -> Result<Rc<[f64]>>,
    ) -> Result<Rc<[f64]>> {
        let key = (topic, key);
        if let Some(known) = self.tables.get(&key) {
            return Ok(known.clone());
        }
        self.make_room_for_answers();
        let table = make(self)?;
        self.answer_bytes += 8 * (key.1.len() + table.len()) + 64;
        self.tables.insert(key, table.clone());
        Ok(table)
    }
}

/// Equal for equal questions.
fn key(network: &Network, variables: &[usize], evidence: &Evidence) -> Vec<u64> {
    let of_variable = |variable: usize| {
        let weight = move |state: usize| [(variable << 16 | state) as u64, evidence.weight(variable, state).to_bits()];
        evidence.states_left(network, variable).flat_map(weight).chain([variable as u64])
    };
    let variables = variables.iter().map(|&variable| variable as u64);
    variables.chain([u64::MAX]).chain(evidence.variables().flat_map(of_variable)).collect()
}

/// The joint distribution of distinct `variables`, for one who keeps no engine.
pub fn joint_without_evidence(network: &Network, variables: &[usize], memory: usize) -> Result<Vec<f64>> {
    let (evidence, mut relevance, mut arena) = (Evidence::none(network), Relevance::new(network), Vec::new());
    relevance.find(network, Goal::Posterior, variables, &evidence.roles);
    let plan = compile(network, &relevance.shape, memory)?;
    Ok(Total::of(network, &plan, &evidence, &mut arena)
        .expect("no evidence is always possible")
        .shares(&plan, &arena)
        .collect())
}

fn radices(network: &Network, shape: &Shape) -> Option<Vec<(usize, u64)>> {
    let (mut radices, mut combinations) = (Vec::new(), 1u64);
    for variable in shape.variables() {
        match shape.role(variable) {
            SOFT => return None,
            HARD => {
                radices.push((variable, combinations));
                combinations = combinations.checked_mul(network.sizes()[variable] as u64)?;
            }
            _ => {}
        }
    }
    Some(radices)
}
