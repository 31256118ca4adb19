//! What one call of an asking function in a query keeps from row to row.

use super::catalog::{self, Opened};
use super::given::Given;
use super::sys::call::Call;
use super::sys::session::Stamp;
use crate::error::{Error, Result};
use crate::infer::condition::Condition;
use crate::infer::engine::Engine;
use crate::infer::estimate::Estimate;
use crate::infer::evidence::Evidence;
use crate::infer::impute::Imputer;
use crate::network::Network;
use foldhash::HashMap;
use itertools::Itertools;
use std::hash::Hash;
use std::rc::Rc;

/// So many different second arguments are kept parsed.
const SUBJECTS: usize = 256;
/// So many numbers about the latest of them are kept, and so many estimates.
const NUMBERS: usize = 50_000;
const ESTIMATES: usize = 10_000;

/// What the second argument is.
#[derive(Clone, Copy)]
pub enum About {
    Event,
    Variable,
    Variables,
}

/// What a question is about.
pub struct Subject {
    /// Distinct, in the order given.
    pub variables: Vec<usize>,
    pub event: Condition,
    /// For each variable of the model.
    pub is_asked: Vec<bool>,
}

impl Subject {
    pub fn new(network: &Network, variables: impl IntoIterator<Item = usize>, event: Condition) -> Self {
        let variables: Vec<usize> = variables.into_iter().unique().collect();
        let mut is_asked = vec![false; network.variables().len()];
        variables.iter().for_each(|&variable| is_asked[variable] = true);
        Self { variables, event, is_asked }
    }

    fn parse(call: &Call, network: &Network, about: About) -> Result<Self> {
        let names = match about {
            About::Event => {
                let event = Condition::parse(network, &call.json(1)?.unwrap_or_default(), "event")?;
                return Ok(Self::new(network, event.variables().collect_vec(), event));
            }
            About::Variable => call.text(1)?.into_iter().collect(),
            About::Variables => call.texts(1, "variables")?.unwrap_or_default(),
        };
        if names.is_empty() {
            return Err(Error::invalid("variables must name at least one variable"));
        }
        let variables: Vec<usize> = names.iter().map(|name| network.require(name)).collect::<Result<_>>()?;
        Ok(Self::new(network, variables, Condition::default()))
    }
}

pub struct Question<'a> {
    pub network: &'a Network,
    pub engine: &'a mut Engine,
    pub imputer: &'a Imputer,
    pub subject: &'a Subject,
    pub evidence: &'a Evidence,
    pub answers: &'a mut Answers,
}

/// The answers that a call has given about one subject, by the number of their evidence.
#[derive(Default)]
pub struct Answers {
    pub numbers: Recent<u128, Option<f64>, NUMBERS>,
    /// Also by the bits of their level.
    pub estimates: Recent<(u128, u64), Option<Rc<Estimate>>, ESTIMATES>,
}

pub struct Recent<K, T, const MOST: usize>(HashMap<K, T>);

impl<K, T, const MOST: usize> Default for Recent<K, T, MOST> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Copy + Eq + Hash, T: Clone, const MOST: usize> Recent<K, T, MOST> {
    /// The rows of a report repeat each other, so most need not be answered anew.
    #[inline]
    pub fn recall(&mut self, key: Option<K>, answer: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(known) = key.and_then(|key| self.0.get(&key)) {
            return Ok(known.clone());
        }
        let found = answer()?;
        if let Some(key) = key.filter(|_| self.0.len() < MOST) {
            self.0.insert(key, found.clone());
        }
        Ok(found)
    }
}

struct Asker {
    /// The state can outlive a statement inside PL/pgSQL, and the right to ask can end meanwhile.
    stamp: Stamp,
    name: Vec<u8>,
    model: Rc<Opened>,
    given: Given,
    latest: Option<(Vec<u8>, Subject)>,
    subjects: HashMap<Vec<u8>, Subject>,
    answers: Answers,
}

impl Asker {
    fn new(call: &Call, stamp: Stamp, name: &[u8]) -> Result<Self> {
        let model = catalog::open(call, &call.required_text(0, "model")?)?;
        let given = Given::new(call, 2, &model.network)?;
        Ok(Self {
            stamp,
            name: name.to_vec(),
            model,
            given,
            latest: None,
            subjects: HashMap::default(),
            answers: Answers::default(),
        })
    }

    fn turn_to(&mut self, call: &Call, about: About, bytes: &[u8]) -> Result<()> {
        if self.subjects.len() >= SUBJECTS {
            self.subjects.clear();
        }
        self.subjects.extend(self.latest.take());
        self.answers.numbers.0.clear();
        self.answers.estimates.0.clear();
        let subject = match self.subjects.remove_entry(bytes) {
            Some(known) => known,
            None => (bytes.to_vec(), Subject::parse(call, &self.model.network, about)?),
        };
        self.latest = Some(subject);
        Ok(())
    }
}

/// Answers a call whose arguments are a model, a subject and evidence. The result is `None` if one
/// of the first two is NULL, or if a label that the model never saw makes it so.
#[inline]
pub fn ask<T>(call: &Call, about: About, answer: impl FnOnce(Question) -> Result<Option<T>>) -> Result<Option<T>> {
    let (Some(name), Some(subject)) = (call.bytes(0)?, call.bytes(1)?) else { return Ok(None) };
    let (stamp, mut state) = (Stamp::now(), call.state::<Option<Asker>>().borrow_mut());
    let asker = match &mut *state {
        Some(asker) if asker.stamp == stamp && asker.name == name => asker,
        other => other.insert(Asker::new(call, stamp, name)?),
    };
    if asker.latest.as_ref().is_none_or(|(known, _)| known != subject) {
        asker.turn_to(call, about, subject)?;
    }
    let (network, subject) = (&*asker.model.network, &asker.latest.as_ref().expect("just parsed").1);
    if !asker.given.read(call, network, &subject.is_asked)? {
        return Ok(None);
    }
    answer(Question {
        network,
        engine: &mut asker.model.engine.borrow_mut(),
        imputer: &asker.model.imputer,
        subject,
        evidence: &asker.given.evidence,
        answers: &mut asker.answers,
    })
}
