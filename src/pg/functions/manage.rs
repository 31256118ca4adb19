//! Sharing, copying, giving away and dropping models.

use crate::error::{Error, Kind, Result};
use crate::pg::catalog::owned;
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::datum::Typed;
use crate::pg::sys::{role, session, text};
use crate::text::quoted;
use pgrx::pg_sys::Oid;

const VOID: Answer = Ok(Some(Typed::VOID));

/// `None` for PUBLIC.
fn find_role(name: &str) -> Result<Option<Oid>> {
    match role::find(name) {
        None if !name.eq_ignore_ascii_case("public") => {
            Err(Error::new(Kind::UndefinedObject, format!("role {} does not exist", quoted(name))))
        }
        found => Ok(found),
    }
}

fn set_reader(call: &Call, may_read: bool) -> Answer {
    let reader = find_role(&call.required_text(1, "role")?)?;
    owned::set_reader(&call.schema()?, &call.required_text(0, "model")?, reader, may_read).and(VOID)
}

pub fn grant(call: &Call) -> Answer {
    set_reader(call, true)
}

pub fn revoke(call: &Call) -> Answer {
    set_reader(call, false)
}

/// The catalog itself also requires that the caller may become the new owner.
pub fn reassign(call: &Call) -> Answer {
    let name = call.required_text(1, "role")?;
    let Some(owner) = find_role(&name)?.filter(|&owner| role::is_inherited(owner)) else {
        return Err(Error::new(Kind::NotPermitted, format!("must have the privileges of role {}", quoted(&name))));
    };
    owned::set_owner(&call.schema()?, &call.required_text(0, "model")?, owner).and(VOID)
}

pub fn copy(call: &Call) -> Answer {
    session::require_writable(c"lrbn_copy()");
    let (name, new_name) = (call.required_text(0, "model")?, call.required_text(1, "new_model")?);
    owned::copy(&call.schema()?, &name, &new_name, call.scalar(2)?.unwrap_or(false))?;
    text::datum(&new_name).map(Some)
}

pub fn drop(call: &Call) -> Answer {
    owned::remove(&call.schema()?, &call.required_text(0, "model")?, call.scalar(1)?.unwrap_or(false)).and(VOID)
}
