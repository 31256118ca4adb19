//! Queries, with an explicit choice between reading and writing.

use super::datum::{self, Scalar, Typed};
use super::{guc, text};
use crate::error::Result;
use pgrx::pg_sys::{self, Datum, Oid};
use std::cell::RefCell;
use std::ffi::c_char;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Under the calling statement's snapshot. It assigns no transaction id, and may be parallel.
    Read,
    /// The same, with a plan that is kept for the next query of the same text.
    ReadOften,
    /// Under the newest snapshot at any isolation level, as PostgreSQL reads its own catalogs.
    ReadLatest,
    /// As the next statement of the transaction.
    Write,
}

/// A parameter of a query. It has a type even if it is NULL.
#[derive(Clone, Copy)]
pub struct Argument {
    pub(super) type_id: Oid,
    pub(super) datum: Option<Datum>,
}

impl From<Typed> for Argument {
    fn from(Typed { type_id, datum }: Typed) -> Self {
        Self { type_id, datum: Some(datum) }
    }
}

pub fn scalar_argument<T: Scalar>(value: Option<T>) -> Argument {
    Argument { type_id: T::TYPE, datum: value.and_then(T::into_datum) }
}

pub fn text_argument(value: &str) -> Result<Argument> {
    text::datum(value).map(Argument::from)
}

pub fn oid_argument(value: Oid) -> Argument {
    Typed { type_id: pg_sys::OIDOID, datum: value.into() }.into()
}

/// A row of a result. Columns are counted from 0, and reading one as another type is an error.
pub struct Tuple {
    tuple: pg_sys::HeapTuple,
    descriptor: pg_sys::TupleDesc,
}

impl Tuple {
    fn datum(&self, column: usize, needs: Oid) -> Result<Option<Datum>> {
        let (number, mut is_null) = (column as i32 + 1, true);
        // SAFETY: the tuple is of this descriptor, and a column out of range has no type.
        unsafe {
            datum::require(pg_sys::SPI_gettypeid(self.descriptor, number), needs, || {
                format!("column {number} of a query")
            })?;
            let datum = pg_sys::SPI_getbinval(self.tuple, self.descriptor, number, &raw mut is_null);
            Ok((!is_null).then_some(datum))
        }
    }

    pub fn scalar<T: Scalar>(&self, column: usize) -> Result<Option<T>> {
        // SAFETY: the type was checked.
        Ok(self.datum(column, T::TYPE)?.and_then(|datum| unsafe { T::from_datum(datum, false) }))
    }

    /// Empty for NULL.
    pub fn bytea(&self, column: usize) -> Result<&[u8]> {
        // SAFETY: the type was checked, and the tuple does not outlive the connection's memory.
        Ok(self.datum(column, pg_sys::BYTEAOID)?.map_or(&[], |datum| unsafe { text::bytes(datum) }))
    }

    /// Empty for NULL.
    pub fn text(&self, column: usize) -> Result<String> {
        // SAFETY: as for `bytea`.
        let bytes = self.datum(column, pg_sys::TEXTOID)?.map(|datum| unsafe { text::bytes(datum) });
        text::decode(bytes.unwrap_or_default()).map(String::from)
    }
}

thread_local! {
    static KEPT: RefCell<Option<(String, Vec<Oid>, pg_sys::SPIPlanPtr)>> = const { RefCell::new(None) };
}

/// # Safety
///
/// SPI must be connected, and the kept plan must not be running.
unsafe fn kept_plan(sql: &str, types: &mut [Oid]) -> pg_sys::SPIPlanPtr {
    let is_same = |kept: &&(String, Vec<Oid>, _)| kept.0 == sql && kept.1 == types;
    if let Some(plan) = KEPT.with_borrow(|kept| kept.as_ref().filter(is_same).map(|kept| kept.2)) {
        return plan;
    }
    unsafe {
        let plan = pg_sys::SPI_prepare_cursor(
            text::to_c(sql),
            types.len() as i32,
            types.as_mut_ptr(),
            pg_sys::CURSOR_OPT_GENERIC_PLAN as i32,
        );
        pg_sys::SPI_keepplan(plan);
        if let Some((.., old)) = KEPT.replace(Some((sql.to_owned(), types.to_vec(), plan))) {
            pg_sys::SPI_freeplan(old);
        }
        plan
    }
}

/// Runs one statement, and reads each row of its result.
///
/// Unless it is [`Access::ReadOften`], the statement sees only `pg_catalog` on its search path.
pub fn query<T>(
    sql: &str,
    arguments: &[Argument],
    access: Access,
    mut read: impl FnMut(&Tuple) -> Result<T>,
) -> Result<Vec<T>> {
    // SAFETY: a statement that returns rows leaves so many in its table.
    connected(sql, arguments, access, |count| unsafe {
        let table = pg_sys::SPI_tuptable.as_ref().expect("the statement returns rows");
        (0..count).map(|row| read(&Tuple { tuple: *table.vals.add(row), descriptor: table.tupdesc })).collect()
    })
}

/// Runs a statement that writes, and tells whether it found any row.
pub fn change(sql: &str, arguments: &[Argument]) -> bool {
    connected(sql, arguments, Access::Write, |count| count > 0)
}

/// `finish` gets the number of rows, while they can still be read.
fn connected<T>(sql: &str, arguments: &[Argument], access: Access, finish: impl FnOnce(usize) -> T) -> T {
    let mut types: Vec<Oid> = arguments.iter().map(|argument| argument.type_id).collect();
    let mut values: Vec<Datum> = arguments.iter().map(|argument| argument.datum.unwrap_or(Datum::null())).collect();
    let nulls: Vec<c_char> =
        arguments.iter().map(|argument| if argument.datum.is_some() { b' ' } else { b'n' } as c_char).collect();
    // SAFETY: the three lists have one length. After an error, the abort ends the connection.
    unsafe {
        pg_sys::SPI_connect();
        let status = if access == Access::ReadOften {
            pg_sys::SPI_execute_plan(kept_plan(sql, &mut types), values.as_mut_ptr(), nulls.as_ptr(), true, 0)
        } else {
            guc::with(&[("search_path", "pg_catalog, pg_temp")], || {
                let plan = pg_sys::SPI_prepare(text::to_c(sql), types.len() as i32, types.as_mut_ptr());
                let (none, is_read_only) = (std::ptr::null_mut(), access != Access::Write);
                let snapshot = if access == Access::ReadLatest { pg_sys::GetLatestSnapshot() } else { none };
                let (values, nulls) = (values.as_mut_ptr(), nulls.as_ptr());
                pg_sys::SPI_execute_snapshot(plan, values, nulls, snapshot, none, is_read_only, true, 0)
            })
        };
        assert!(status > 0, "SPI refused a statement with status {status}");
        let result = finish(pg_sys::SPI_processed as usize);
        pg_sys::SPI_finish();
        result
    }
}
