//! Storing a model under a name.

use super::owned::is_anothers;
use crate::error::{Error, Kind, Result};
use crate::network::{Model, Network, format};
use crate::pg::sys::spi::{self, Access, Argument, text_argument};
use crate::pg::sys::{array, text};
use crate::text::quoted;

/// The longest name of a model, in bytes.
const MAX_NAME: usize = 1000;
/// A name that is taken and cannot be seen is another role's, or else is being made and dropped
/// at this moment. It takes so many attempts to rule out the latter.
const ATTEMPTS: usize = 32;

/// A model is replaced unasked only by its very owner, so nobody can be led to fill another's.
const IS_REPLACEABLE: &str = "coalesce($2, $3 <> '{}' AND relations = $3 AND owner::text = CURRENT_USER)";

/// A place in the catalog that a model is to take.
pub struct Slot<'a> {
    pub schema: &'a str,
    pub name: &'a str,
    /// The argument that gives the name.
    pub argument: &'a str,
    /// `None` replaces only the caller's own model of the same relations.
    pub replace: Option<bool>,
    /// With their schemas, in order. Empty for an imported model.
    pub relations: Vec<&'a str>,
    pub options: serde_json::Value,
}

impl Slot<'_> {
    /// The first three arguments of every statement here.
    fn identity(&self) -> Result<Vec<Argument>> {
        Ok(vec![text_argument(self.name)?, spi::scalar_argument(self.replace), array::datum(&self.relations)?.into()])
    }

    fn is_anothers(&self) -> Error {
        let message = format!("model {} already exists and belongs to another role", quoted(self.name));
        Error::new(Kind::NameTaken, message).hint(format!("Choose another name with {} => '...'.", self.argument))
    }

    /// Fails if the name cannot be had, as far as the caller sees.
    pub fn check(&self) -> Result<()> {
        if self.name.trim().is_empty() || self.name.len() > MAX_NAME {
            return Err(Error::invalid(format!("the name of a model must have 1 to {MAX_NAME} bytes"))
                .hint(format!("Give one with {} => '...'.", self.argument)));
        }
        let sql = format!("SELECT FROM {}._lrbn_owned WHERE model = $1 AND NOT {IS_REPLACEABLE}", self.schema);
        if !spi::query(&sql, &self.identity()?, Access::Write, |_| Ok(()))?.is_empty() {
            return Err(Error::new(Kind::NameTaken, format!("model {} already exists", quoted(self.name)))
                .hint(format!("Choose another name with {} => '...', or set replace => true.", self.argument)));
        }
        if is_anothers(self.schema, self.name)? { Err(self.is_anothers()) } else { Ok(()) }
    }

    pub fn store(&self, model: Model) -> Result<Network> {
        let network = Network::new(self.name, model)?;
        // This raises an error for a label that the database's encoding cannot show.
        network
            .variables()
            .iter()
            .flat_map(|variable| variable.states.iter().chain([&variable.name]))
            .for_each(|label| drop(text::encode(label)));
        let rows: Option<i64> = network
            .model()
            .provenance
            .as_ref()
            .map(|provenance| provenance.relations.iter().map(|relation| relation.rows as i64).sum());
        self.write(rows, &format::encode(network.model())?).and(Ok(network))
    }

    pub(super) fn write(&self, rows: Option<i64>, body: &[u8]) -> Result<()> {
        let mut arguments = self.identity()?;
        arguments.extend([
            text_argument(&self.options.to_string())?,
            spi::scalar_argument(rows),
            text::bytea(body)?.into(),
        ]);
        let schema = self.schema;
        let update = format!(
            "UPDATE {schema}._lrbn_owned
             SET relations = $3, options = $4::jsonb, rows = $5, body = $6, learned_at = clock_timestamp()
             WHERE model = $1 AND {IS_REPLACEABLE}"
        );
        let insert = format!(
            "INSERT INTO {schema}._lrbn_new (model, relations, options, rows, body)
             VALUES ($1, $3, $4::jsonb, $5, $6) ON CONFLICT DO NOTHING"
        );
        for _ in 0..ATTEMPTS {
            if spi::change(&update, &arguments) || spi::change(&insert, &arguments) {
                return Ok(());
            }
            self.check()?;
        }
        Err(self.is_anothers())
    }
}
