//! The types of a function's arguments and result, as the catalog and the query declare them.

use pgrx::pg_sys::{self, Oid};

#[derive(Clone, Copy)]
pub(super) struct Declared {
    /// Invalid if it cannot be determined.
    pub type_id: Oid,
    /// The type under any domains. One that is not built in and is stored like `oid` counts as that.
    pub base: Oid,
    pub has_variable_length: bool,
    pub is_row: bool,
}

impl Declared {
    fn new(type_id: Oid) -> Self {
        if type_id == Oid::INVALID {
            return Self { type_id, base: type_id, has_variable_length: false, is_row: false };
        }
        let (mut length, mut is_word) = (0, false);
        // SAFETY: an oid that is no type raises an error.
        unsafe {
            let base = pg_sys::getBaseType(type_id);
            pg_sys::get_typlenbyval(base, &raw mut length, &raw mut is_word);
            let is_like_oid = base.to_u32() >= pg_sys::FirstNormalObjectId && is_word && length == 4;
            Self {
                type_id,
                base: if is_like_oid { pg_sys::OIDOID } else { base },
                has_variable_length: length == -1,
                is_row: length == -1 && pg_sys::type_is_rowtype(base),
            }
        }
    }
}

pub(super) struct Signature {
    /// One for each argument that is passed.
    pub arguments: Vec<Declared>,
    pub result: Declared,
}

impl Signature {
    /// # Safety
    ///
    /// `fcinfo` must come from the function manager.
    pub unsafe fn of(fcinfo: pg_sys::FunctionCallInfo) -> Self {
        let (mut types, mut count) = (std::ptr::null_mut(), 0);
        unsafe {
            let info = (*fcinfo).flinfo;
            let result = pg_sys::get_func_signature((*info).fn_oid, &raw mut types, &raw mut count);
            let in_catalog = std::slice::from_raw_parts(types, count as usize);
            let takes_many_types = |of: Oid| {
                ![pg_sys::INTERNALOID, pg_sys::CSTRINGOID].contains(&of) && pg_sys::get_typtype(of) as u8 == b'p'
            };
            let argument = |index: usize| match in_catalog.get(index) {
                Some(&of) if !takes_many_types(of) => Declared::new(of),
                _ => Declared::new(pg_sys::get_fn_expr_argtype(info, index as i32)),
            };
            Self { arguments: (0..(*fcinfo).nargs as usize).map(argument).collect(), result: Declared::new(result) }
        }
    }
}
