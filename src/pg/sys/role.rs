//! Roles: finding one by name, and the input and output of the type `_lrbn_role`.
//!
//! In that type, nobody is the oid 0, and is written as nothing.

use super::call::{Answer, Call};
use super::datum::Typed;
use super::{nodes, text};
use crate::error::Result;
use pgrx::pg_sys::{self, Oid};
use std::ffi::{CStr, c_char};

/// The role of exactly this name or, failing that, the one that SQL would read it as.
pub fn find(name: &str) -> Option<Oid> {
    // SAFETY: the name is a C string of our own, which is split into a list of others.
    unsafe {
        let named = |name: *const c_char| Some(pg_sys::get_role_oid(name, true)).filter(|&role| role != Oid::INVALID);
        let (name, mut parts) = (text::to_c(name), std::ptr::null_mut());
        named(name).or_else(|| {
            let is_name = pg_sys::SplitIdentifierString(name, b'.' as c_char, &raw mut parts);
            let &[only] = &nodes::items::<c_char>(parts).collect::<Vec<_>>()[..] else { return None };
            named(only).filter(|_| is_name)
        })
    }
}

/// Whether the current user has the privileges of `role`.
pub fn is_inherited(role: Oid) -> bool {
    // SAFETY: any oids will do.
    unsafe { pg_sys::has_privs_of_role(pg_sys::GetUserId(), role) }
}

/// Whether the current user may `SET ROLE` to `role`.
pub fn can_become(role: Oid) -> bool {
    #[cfg(feature = "pg15")]
    use pg_sys::is_member_of_role as can_set;
    #[cfg(not(feature = "pg15"))]
    use pg_sys::member_can_set_role as can_set;
    // SAFETY: any oids will do.
    unsafe { can_set(pg_sys::GetUserId(), role) }
}

fn name(call: &Call) -> Result<*mut c_char> {
    let role = call.scalar(0)?.unwrap_or(Oid::INVALID);
    // SAFETY: an oid that is no role gives a null pointer.
    let name = unsafe { pg_sys::GetUserNameFromId(role, true) };
    Ok(if name.is_null() { text::to_c("") } else { name })
}

/// # Safety
///
/// `name` must be a C string.
unsafe fn role_or_nobody(name: *const c_char) -> Typed {
    Typed { type_id: pg_sys::OIDOID, datum: unsafe { pg_sys::get_role_oid(name, true) }.into() }
}

pub fn input(call: &Call) -> Answer {
    // SAFETY: the type was checked.
    Ok(call.argument(0, pg_sys::CSTRINGOID)?.map(|name| unsafe { role_or_nobody(name.cast_mut_ptr()) }))
}

pub fn output(call: &Call) -> Answer {
    Ok(Some(Typed { type_id: pg_sys::CSTRINGOID, datum: name(call)?.into() }))
}

/// The binary form is that of the name as `text`.
pub fn receive(call: &Call) -> Answer {
    // SAFETY: only PostgreSQL can pass a value of type internal, and here it passes a message.
    Ok(call.argument(0, pg_sys::INTERNALOID)?.map(|message| unsafe {
        let (message, mut length) = (message.cast_mut_ptr::<pg_sys::StringInfoData>(), 0);
        role_or_nobody(pg_sys::pq_getmsgtext(message, (*message).len - (*message).cursor, &raw mut length))
    }))
}

pub fn send(call: &Call) -> Answer {
    // SAFETY: the name is a C string, and textsend makes a bytea of a text.
    unsafe {
        let name = text::bytea(CStr::from_ptr(name(call)?).to_bytes())?;
        let sent = pgrx::direct_function_call_as_datum(pg_sys::textsend, &[Some(name.datum)]);
        Ok(sent.map(|datum| Typed { type_id: pg_sys::BYTEAOID, datum }))
    }
}
