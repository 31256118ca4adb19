//! Fréchet bounds: what the relations allow when nothing is assumed about how they combine.
//!
//! The question is split among relations, its *sides*. Within each cell of some variables that all
//! sides share, every side has its own probabilities, and the sides may overlap in any way. With two
//! sides and all their shared variables, the bounds are sharp.

mod counted;
mod frechet;
mod modelled;
mod question;

use super::engine::Engine;
use crate::error::Result;
pub use counted::through;
pub use question::Question;

/// With margins, they include the sampling error at this `level`.
pub fn bounds(engine: &mut Engine, question: &Question, level: f64) -> Result<(f64, f64)> {
    match engine.network.model().margins {
        Some(_) => counted::bounds(engine, question, level),
        None => modelled::bounds(engine, question),
    }
}
