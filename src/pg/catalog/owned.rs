//! What only a model's owner may do.

use super::missing;
use super::slot::Slot;
use crate::error::{Error, Kind, Result};
use crate::network::{Network, format};
use crate::pg::sys::spi::{self, Access, Argument, oid_argument, text_argument};
use crate::text::quoted;
use pgrx::pg_sys::Oid;

/// Whether the caller sees the model and does not own it. One snapshot decides both, so that a
/// model which the caller is making or dropping elsewhere never passes for another role's.
pub(super) fn is_anothers(schema: &str, name: &str) -> Result<bool> {
    let sql = format!(
        "SELECT FROM {schema}._lrbn_readable
         WHERE model = $1 AND NOT EXISTS (SELECT FROM {schema}._lrbn_owned WHERE model = $1)"
    );
    Ok(!spi::query(&sql, &[text_argument(name)?], Access::Write, |_| Ok(()))?.is_empty())
}

fn must_own(name: &str) -> Error {
    Error::new(Kind::NotPermitted, format!("must be owner of model {}", quoted(name)))
}

/// The error for a model that is not among the caller's own.
fn refusal(schema: &str, name: &str) -> Result<Error> {
    if is_anothers(schema, name)? { Ok(must_own(name)) } else { missing(schema, name) }
}

/// What `lrbn_refresh` needs of a model that the caller owns.
pub struct Owned {
    /// `None` if the role is gone.
    pub owner: Option<Oid>,
    pub options: String,
    pub network: Network,
    /// The roles that it is granted to, and `public`.
    pub readers: Vec<String>,
}

/// Locks the model, so that it is neither dropped nor given away while it is learned again.
pub fn lock(schema: &str, name: &str) -> Result<Owned> {
    let sql = format!(
        "SELECT (SELECT r.oid FROM pg_roles AS r WHERE r.oid = owner::oid), options::text, body,
                array_to_json(array_remove(readers::text[], '') || ARRAY(SELECT 'public' WHERE public))::text
         FROM {schema}._lrbn_owned WHERE model = $1 FOR UPDATE"
    );
    let read = |row: &spi::Tuple| {
        Ok(Owned {
            owner: row.scalar(0)?,
            options: row.text(1)?,
            network: format::open(name, row.bytea(2)?)?,
            readers: serde_json::from_str(&row.text(3)?).unwrap_or_default(),
        })
    };
    match spi::query(&sql, &[text_argument(name)?], Access::Write, read)?.pop() {
        Some(owned) => Ok(owned),
        None => Err(refusal(schema, name)?),
    }
}

/// Stores the very bytes under another name, with the relations, options and time of learning.
pub fn copy(schema: &str, name: &str, new_name: &str, replace: bool) -> Result<()> {
    let sql = format!(
        "SELECT array_to_json(relations)::text, options::text, rows, body
         FROM {schema}._lrbn_owned WHERE model = $1 FOR SHARE"
    );
    let read = |row: &spi::Tuple| Ok((row.text(0)?, row.text(1)?, row.scalar(2)?, row.bytea(3)?.to_vec()));
    let Some((relations, options, rows, body)) = spi::query(&sql, &[text_argument(name)?], Access::Write, read)?.pop()
    else {
        return Err(refusal(schema, name)?);
    };
    if name == new_name && replace {
        return Ok(());
    }
    let relations: Vec<String> = serde_json::from_str(&relations).map_err(|_| Error::corrupt("Invalid relations."))?;
    let slot = Slot {
        schema,
        name: new_name,
        argument: "new_model",
        replace: Some(replace),
        relations: relations.iter().map(String::as_str).collect(),
        options: serde_json::from_str(&options).map_err(|_| Error::corrupt("Invalid options."))?,
    };
    slot.check()?;
    slot.write(rows, &body)?;
    let learned_at = format!("learned_at = (SELECT learned_at FROM {schema}._lrbn_owned WHERE model = $2)");
    update(schema, new_name, &learned_at, &[text_argument(name)?])
}

/// `assignments` refer to the `values` from `$2` on.
fn update(schema: &str, name: &str, assignments: &str, values: &[Argument]) -> Result<()> {
    let sql = format!("UPDATE {schema}._lrbn_owned SET {assignments} WHERE model = $1");
    if spi::change(&sql, &[&[text_argument(name)?], values].concat()) { Ok(()) } else { Err(refusal(schema, name)?) }
}

/// `None` stands for every role.
pub fn set_reader(schema: &str, name: &str, reader: Option<Oid>, may_read: bool) -> Result<()> {
    let may_read = spi::scalar_argument(Some(may_read));
    let Some(reader) = reader else { return update(schema, name, "public = $2", &[may_read]) };
    let readers =
        format!("readers = (array_remove(readers::oid[], $2) || ARRAY(SELECT $2 WHERE $3))::{schema}._lrbn_role[]");
    update(schema, name, &readers, &[oid_argument(reader), may_read])
}

pub fn set_owner(schema: &str, name: &str, owner: Oid) -> Result<()> {
    update(schema, name, &format!("owner = $2::{schema}._lrbn_role"), &[oid_argument(owner)])
}

pub fn remove(schema: &str, name: &str, if_exists: bool) -> Result<()> {
    let lock = format!("SELECT FROM {schema}._lrbn_owned WHERE model = $1 FOR UPDATE");
    if spi::change(&lock, &[text_argument(name)?]) {
        spi::change(
            &format!("UPDATE {schema}._lrbn_dropping SET model = $1 WHERE model = $1"),
            &[text_argument(name)?],
        );
        Ok(())
    } else if is_anothers(schema, name)? {
        Err(must_own(name))
    } else if if_exists {
        Ok(())
    } else {
        Err(missing(schema, name)?)
    }
}
