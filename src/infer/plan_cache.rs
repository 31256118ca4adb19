//! One plan for each shape of question, compiled when it is first needed.

use super::compile::compile;
use super::plan::{Plan, check_memory};
use super::relevance::{Goal, Relevance, Shape};
use crate::error::Result;
use crate::network::Network;
use foldhash::HashMap;
use std::rc::Rc;

/// So many outlines find their plan without working out what is relevant.
const OUTLINES: usize = 1024;

/// A question without the values of its evidence. Many outlines have one [`Shape`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Outline {
    goal: Goal,
    targets: Vec<usize>,
    roles: Vec<u8>,
}

/// Plans are numbered from 0, in the order that they were compiled.
pub struct PlanCache {
    relevance: Relevance,
    plans: Vec<(Rc<Plan>, Rc<Shape>)>,
    by_shape: HashMap<Rc<Shape>, usize>,
    by_outline: HashMap<Outline, usize>,
    /// The latest outline, and the number of its plan once that is found.
    latest: (Outline, Option<usize>),
    bytes: usize,
}

impl PlanCache {
    pub fn new(network: &Network) -> Self {
        let (plans, by_shape, by_outline, latest) = Default::default();
        Self { relevance: Relevance::new(network), plans, by_shape, by_outline, latest, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn plan(&self, number: usize) -> &Rc<Plan> {
        &self.plans[number].0
    }

    pub fn shape(&self, number: usize) -> &Shape {
        &self.plans[number].1
    }

    /// The number of a question's plan. Fails if running it would take more than `limit` bytes.
    #[inline]
    pub fn find(
        &mut self,
        network: &Network,
        goal: Goal,
        targets: &[usize],
        roles: &[u8],
        limit: usize,
    ) -> Result<usize> {
        let (outline, known) = &mut self.latest;
        if outline.goal != goal || !outline.targets.iter().eq(targets) || outline.roles != roles {
            outline.goal = goal;
            targets.clone_into(&mut outline.targets);
            roles.clone_into(&mut outline.roles);
            *known = self.by_outline.get(outline).copied();
        }
        let number = match *known {
            Some(number) => number,
            None => self.find_latest(network, limit)?,
        };
        check_memory(network, self.plan(number).working_bytes, limit).map(|()| number)
    }

    fn find_latest(&mut self, network: &Network, limit: usize) -> Result<usize> {
        let (outline, known) = &mut self.latest;
        self.relevance.find(network, outline.goal, &outline.targets, &outline.roles);
        let shape = &self.relevance.shape;
        let number = match self.by_shape.get(shape) {
            Some(&number) => number,
            None => {
                let (plan, shape) = (Rc::new(compile(network, shape, limit)?), Rc::new(shape.clone()));
                self.bytes += plan.bytes + 512 + outline.roles.len();
                self.plans.push((plan, shape.clone()));
                self.by_shape.insert(shape, self.plans.len() - 1);
                self.plans.len() - 1
            }
        };
        *known = Some(number);
        if self.by_outline.len() < OUTLINES {
            self.by_outline.insert(outline.clone(), number);
            self.bytes += 128 + outline.roles.len();
        }
        Ok(number)
    }
}
