//! A network with its plans and remembered answers.

use super::evidence::{Evidence, HARD, SOFT};
use super::plan::{Plan, check_memory};
use super::relevance::{Goal, Relevance, Shape};
use super::run::Total;
use super::trace::Trace;
use crate::error::Result;
use crate::network::Network;
use crate::network::skips::Skips;
use foldhash::HashMap;
use std::rc::Rc;

/// So many questions find their plan without working out what is relevant.
const QUESTIONS: usize = 1024;
/// A plan remembers at most so many cells of answers.
const REMEMBERED_CELLS: usize = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// What one question may take.
    pub query_bytes: usize,
    /// What plans and remembered answers may take.
    pub cache_bytes: usize,
}

struct Entry {
    plan: Rc<Plan>,
    /// Numbers the combinations of the observed states that matter, if answers can be remembered.
    radices: Option<Vec<(usize, u64)>>,
    /// Where the answer for each combination starts in `answers`; `None` if it is impossible.
    known: HashMap<u64, Option<u32>>,
    answers: Vec<f64>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Question {
    goal: Goal,
    targets: Vec<usize>,
    roles: Vec<u8>,
}

pub struct Engine {
    pub(super) network: Rc<Network>,
    pub limits: Limits,
    relevance: Relevance,
    entries: Vec<Entry>,
    by_shape: HashMap<Shape, usize>,
    by_question: HashMap<Question, usize>,
    /// The latest question, and its entry once that is found.
    latest: (Question, Option<usize>),
    /// The results of [`Self::masses`].
    masses: HashMap<Vec<u64>, Rc<[f64]>>,
    traces: HashMap<Vec<u64>, Rc<Trace>>,
    pub(super) skips: Option<Rc<Skips>>,
    bytes: usize,
    arena: Vec<f64>,
    answer: Vec<f64>,
}

impl Engine {
    pub fn new(network: Rc<Network>, limits: Limits) -> Self {
        let relevance = Relevance::new(&network);
        let (entries, by_shape, by_question, latest, masses, traces, arena, answer) = Default::default();
        Self {
            network,
            limits,
            relevance,
            entries,
            by_shape,
            by_question,
            latest,
            masses,
            traces,
            skips: None,
            bytes: 0,
            arena,
            answer,
        }
    }

    /// What the plans, the remembered answers and the working space take.
    pub fn bytes(&self) -> usize {
        self.bytes + 8 * (self.arena.capacity() + self.answer.capacity())
    }

    pub fn forget(&mut self) {
        *self = Self::new(self.network.clone(), self.limits);
    }

    #[inline]
    fn entry(&mut self, goal: Goal, targets: &[usize], evidence: &Evidence) -> Result<usize> {
        if self.bytes > self.limits.cache_bytes {
            self.forget();
        }
        let (question, known) = &mut self.latest;
        if question.goal != goal || !question.targets.iter().eq(targets) || question.roles != evidence.roles {
            question.goal = goal;
            targets.clone_into(&mut question.targets);
            question.roles.clone_from(&evidence.roles);
            *known = self.by_question.get(question).copied();
        }
        let entry = match *known {
            Some(entry) => entry,
            None => self.find_or_plan(goal, targets, evidence)?,
        };
        check_memory(&self.network, self.entries[entry].plan.working_bytes, self.limits.query_bytes).map(|()| entry)
    }

    fn find_or_plan(&mut self, goal: Goal, targets: &[usize], evidence: &Evidence) -> Result<usize> {
        self.relevance.find(&self.network, goal, targets, &evidence.roles);
        let shape = &self.relevance.shape;
        let entry = match self.by_shape.get(shape) {
            Some(&entry) => entry,
            None => {
                let plan = Rc::new(Plan::new(&self.network, shape, self.limits.query_bytes)?);
                let radices = radices(&self.network, shape);
                self.bytes += plan.bytes
                    + 512
                    + evidence.roles.len()
                    + radices.as_ref().map_or(0, |radices| size_of_val(&radices[..]));
                self.by_shape.insert(shape.clone(), self.entries.len());
                self.entries.push(Entry { plan, radices, known: HashMap::default(), answers: Vec::new() });
                self.entries.len() - 1
            }
        };
        self.latest.1 = Some(entry);
        if self.by_question.len() < QUESTIONS {
            self.by_question.insert(self.latest.0.clone(), entry);
            self.bytes += 128 + evidence.roles.len();
        }
        Ok(entry)
    }

    /// The joint distribution of distinct `targets`, hidden states included, given the evidence on
    /// all other variables. `None` if that is impossible. The last target varies fastest.
    pub fn posterior(&mut self, targets: &[usize], evidence: &Evidence) -> Result<Option<&[f64]>> {
        let entry = self.entry(Goal::Posterior, targets, evidence)?;
        if evidence.is_contradictory() {
            return Ok(None);
        }
        let Entry { plan, radices, known, answers } = &mut self.entries[entry];
        let cells = plan.steps[plan.steps.len() - 1].cells.len();
        let key = radices
            .as_ref()
            .map(|radices| radices.iter().map(|&(variable, radix)| radix * u64::from(evidence.states[variable])).sum());
        if let Some(start) = key.and_then(|key| known.get(&key)) {
            return Ok(start.map(|start| &answers[start as usize..][..cells]));
        }
        let total = Total::of(&self.network, plan, evidence, &mut self.arena);
        self.answer.clear();
        self.answer.extend(total.into_iter().flat_map(|total| total.shares(plan, &self.arena)));
        if let Some(key) = key.filter(|_| (known.len() + 1) * (cells + 2) <= REMEMBERED_CELLS) {
            known.insert(key, total.map(|_| answers.len() as u32));
            answers.extend(&self.answer);
            self.bytes += 16 * cells + 40;
        }
        Ok(total.map(|_| &self.answer[..]))
    }

    /// The logarithm of the probability of the evidence.
    pub fn ln_probability(&mut self, evidence: &Evidence) -> Result<f64> {
        let entry = self.entry(Goal::Whole, &[], evidence)?;
        let total = Total::of(&self.network, &self.entries[entry].plan, evidence, &mut self.arena);
        Ok(total.map_or(f64::NEG_INFINITY, |total| total.ln() + evidence.ln_hard_weights()))
    }

    /// Equal for equal questions.
    fn key(&self, variables: &[usize], evidence: &Evidence) -> Vec<u64> {
        let of_variable = |variable: usize| {
            let weight =
                move |state: usize| [(variable << 16 | state) as u64, evidence.weight(variable, state).to_bits()];
            evidence.states_left(&self.network, variable).flat_map(weight).chain([variable as u64])
        };
        let variables = variables.iter().map(|&variable| variable as u64);
        variables.chain([u64::MAX]).chain(evidence.variables().flat_map(of_variable)).collect()
    }

    /// As [`Self::trace`] without maximising, for evidence that is likely to come again. Once the
    /// cache is half full no more are kept, so that they never displace the plans.
    pub(super) fn remembered_trace(&mut self, evidence: &Evidence) -> Result<Option<Rc<Trace>>> {
        let key = self.key(&[], evidence);
        if let Some(known) = self.traces.get(&key) {
            check_memory(&self.network, known.plan.working_bytes, self.limits.query_bytes)?;
            return Ok(Some(known.clone()));
        }
        let Some(trace) = self.trace(&[], evidence.clone())?.map(Rc::new) else { return Ok(None) };
        let weights: usize = evidence.terms.iter().map(|term| term.weights.len()).sum();
        let bytes = 8 * (trace.arena.len() + key.len() + weights) + 3 * evidence.roles.len() + 256;
        if self.bytes + bytes <= self.limits.cache_bytes / 2 {
            self.bytes += bytes;
            self.traces.insert(key, trace.clone());
        }
        Ok(Some(trace))
    }

    /// P(cell and evidence) for each cell of `variables`, on which the evidence must be silent.
    /// The cells of a report ask for the same ones again and again.
    pub(super) fn masses(&mut self, variables: &[usize], evidence: &Evidence) -> Result<Rc<[f64]>> {
        let key = self.key(variables, evidence);
        if let Some(known) = self.masses.get(&key) {
            return Ok(known.clone());
        }
        let (whole, cells) =
            (self.ln_probability(evidence)?.exp(), self.network.combinations(variables.iter().copied()) as usize);
        let masses: Rc<[f64]> = match self.posterior(variables, evidence)? {
            Some(shares) => shares.iter().map(|share| share * whole).collect(),
            None => vec![0.0; cells].into(),
        };
        self.bytes += 8 * (key.len() + cells) + 64;
        self.masses.insert(key, masses.clone());
        Ok(masses)
    }

    /// Sums out all variables but those to `maximise` over. `None` if the evidence is impossible.
    pub(super) fn trace(&mut self, maximise: &[usize], evidence: Evidence) -> Result<Option<Trace>> {
        let entry = self.entry(Goal::Whole, maximise, &evidence)?;
        let (network, plan, mut arena) = (self.network.clone(), self.entries[entry].plan.clone(), Vec::new());
        Ok(Total::of(&network, &plan, &evidence, &mut arena).map(|total| Trace {
            network,
            plan,
            evidence,
            arena,
            total,
        }))
    }
}

/// The joint distribution of distinct `variables`, for one who keeps no engine.
pub fn joint_without_evidence(network: &Network, variables: &[usize], memory: usize) -> Result<Vec<f64>> {
    let (evidence, mut relevance, mut arena) = (Evidence::none(network), Relevance::new(network), Vec::new());
    relevance.find(network, Goal::Posterior, variables, &evidence.roles);
    let plan = Plan::new(network, &relevance.shape, memory)?;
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
