//! Roles: finding one by name, and the input and output of the type `_lrbn_role`.
//!
//! In that type, nobody is the oid 0, and is written as nothing.

use super::call::{Answer, Call};
use super::{nodes, text};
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

fn name(call: &Call) -> *mut c_char {
    // SAFETY: an oid that is no role gives a null pointer.
    let name = unsafe { pg_sys::GetUserNameFromId(call.plain::<Oid>(0).unwrap_or(pg_sys::InvalidOid), true) };
    if name.is_null() { text::to_c("") } else { name }
}

pub fn input(call: &Call) -> Answer {
    // SAFETY: the argument is a C string.
    Ok(call.datum(0).map(|name| unsafe { pg_sys::get_role_oid(name.cast_mut_ptr(), true) }.into()))
}

pub fn output(call: &Call) -> Answer {
    Ok(Some(name(call).into()))
}

/// The binary form is that of the name as `text`.
pub fn receive(call: &Call) -> Answer {
    // SAFETY: only PostgreSQL can pass a value of type internal, and here it passes a message.
    Ok(call.datum(0).map(|message| unsafe {
        let (message, mut length) = (message.cast_mut_ptr::<pg_sys::StringInfoData>(), 0);
        let name = pg_sys::pq_getmsgtext(message, (*message).len - (*message).cursor, &raw mut length);
        pg_sys::get_role_oid(name, true).into()
    }))
}

pub fn send(call: &Call) -> Answer {
    // SAFETY: the name is a C string, and textsend takes a text.
    unsafe {
        let name = text::bytea(CStr::from_ptr(name(call)).to_bytes())?;
        Ok(pgrx::direct_function_call_as_datum(pg_sys::textsend, &[Some(name)]))
    }
}
