//! Queries, with an explicit choice between reading and writing.

use super::{guc, text};
use crate::error::Result;
use pgrx::FromDatum;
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

pub type Argument = (Oid, Option<Datum>);

pub fn text_argument(value: &str) -> Result<Argument> {
    Ok((pg_sys::TEXTOID, Some(text::datum(value)?)))
}

pub fn oid_argument(value: Oid) -> Argument {
    (pg_sys::OIDOID, Some(value.into()))
}

/// A row of a result. Its methods must be given columns of their type, counted from 0.
pub struct Row {
    tuple: pg_sys::HeapTuple,
    descriptor: pg_sys::TupleDesc,
}

impl Row {
    fn datum(&self, column: usize) -> Option<Datum> {
        let mut is_null = true;
        // SAFETY: the tuple is of this descriptor, and a column out of range is NULL.
        let datum = unsafe { pg_sys::SPI_getbinval(self.tuple, self.descriptor, column as i32 + 1, &raw mut is_null) };
        (!is_null).then_some(datum)
    }

    pub fn plain<T: FromDatum + Copy>(&self, column: usize) -> Option<T> {
        // SAFETY: the query gives that type.
        self.datum(column).and_then(|datum| unsafe { T::from_datum(datum, false) })
    }

    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        // SAFETY: as for `plain`; the row does not outlive the connection's memory.
        self.datum(column).map(|datum| unsafe { text::bytes(datum) })
    }

    /// Empty for NULL.
    pub fn text(&self, column: usize) -> Result<String> {
        text::decode(self.bytes(column).unwrap_or_default()).map(String::from)
    }
}

thread_local! {
    static KEPT: RefCell<Option<(String, pg_sys::SPIPlanPtr)>> = const { RefCell::new(None) };
}

/// # Safety
///
/// SPI must be connected, and the kept plan must not be running.
unsafe fn kept_plan(sql: &str, types: &mut [Oid]) -> pg_sys::SPIPlanPtr {
    if let Some(plan) = KEPT.with_borrow(|kept| kept.as_ref().filter(|(text, _)| text == sql).map(|(_, plan)| *plan)) {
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
        if let Some((_, old)) = KEPT.replace(Some((sql.to_owned(), plan))) {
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
    mut read: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    // SAFETY: a statement that returns rows leaves so many in its table.
    connected(sql, arguments, access, |count| unsafe {
        let table = pg_sys::SPI_tuptable.as_ref().expect("the statement returns rows");
        (0..count).map(|row| read(&Row { tuple: *table.vals.add(row), descriptor: table.tupdesc })).collect()
    })
}

/// Runs a statement that writes, and tells whether it found any row.
pub fn change(sql: &str, arguments: &[Argument]) -> bool {
    connected(sql, arguments, Access::Write, |count| count > 0)
}

/// `finish` gets the number of rows, while they can still be read.
fn connected<T>(sql: &str, arguments: &[Argument], access: Access, finish: impl FnOnce(usize) -> T) -> T {
    let mut types: Vec<Oid> = arguments.iter().map(|argument| argument.0).collect();
    let mut values: Vec<Datum> = arguments.iter().map(|argument| argument.1.unwrap_or(Datum::null())).collect();
    let nulls: Vec<c_char> =
        arguments.iter().map(|argument| if argument.1.is_some() { b' ' } else { b'n' } as c_char).collect();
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
