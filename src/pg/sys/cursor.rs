//! Reading a query row by row, and keeping some of its cells.

use super::datum::{Raw, Typed};
use super::row::Field;
use super::text;
use crate::error::Result;
use pgrx::pg_sys::{self, Datum, NullableDatum};
use pgrx::{PgMemoryContexts, PgTupleDesc};
use std::marker::PhantomData;
use std::ptr::null_mut;

// pgrx has no binding for it.
unsafe extern "C-unwind" {
    fn datumCopy(value: Datum, is_by_value: bool, length: std::ffi::c_int) -> Datum;
}

const BATCH_ROWS: i64 = 256;

/// The row that a cursor is at.
pub struct Cells {
    types: Vec<pg_sys::Oid>,
    values: Vec<Datum>,
    nulls: Vec<bool>,
}

impl Cells {
    #[inline]
    pub fn raw(&self, column: usize) -> Raw<'_> {
        let cell = NullableDatum { value: self.values[column], isnull: self.nulls[column] };
        Raw { type_id: self.types[column], cell, owner: PhantomData }
    }

    /// It lasts as long as the row does.
    #[inline]
    pub fn typed(&self, column: usize) -> Option<Typed> {
        (!self.nulls[column]).then(|| Typed { type_id: self.types[column], datum: self.values[column] })
    }
}

fn new_context(name: &'static std::ffi::CStr) -> pg_sys::MemoryContext {
    // SAFETY: the name outlives the context, which goes with the current one at the latest.
    unsafe { pg_sys::AllocSetContextCreateInternal(pg_sys::CurrentMemoryContext, name.as_ptr(), 0, 8 << 10, 8 << 20) }
}

/// Runs a `SELECT` under the active snapshot. What `visit` allocates is freed soon after.
pub fn for_each_row(sql: &str, mut visit: impl FnMut(&Cells) -> Result<()>) -> Result<()> {
    // SAFETY: each batch is read with its own descriptor before it is freed. After an error of
    // PostgreSQL's, the abort closes the cursor and the connection.
    unsafe {
        pg_sys::SPI_connect();
        let (name, options) = (std::ptr::null(), pg_sys::CURSOR_OPT_NO_SCROLL as i32);
        let portal =
            pg_sys::SPI_cursor_open_with_args(name, text::to_c(sql), 0, null_mut(), null_mut(), name, true, options);
        let (scratch, mut result) = (new_context(c"lrbn batch"), Ok(()));
        let types: Vec<_> = PgTupleDesc::from_pg_unchecked((*portal).tupDesc).iter().map(|own| own.atttypid).collect();
        let mut cells = Cells { values: vec![Datum::null(); types.len()], nulls: vec![true; types.len()], types };
        while result.is_ok() {
            pg_sys::SPI_cursor_fetch(portal, true, BATCH_ROWS);
            let (batch, count) = (pg_sys::SPI_tuptable, pg_sys::SPI_processed as usize);
            let own = PgMemoryContexts::For(scratch).set_as_current();
            result = (0..count).try_for_each(|row| {
                let (values, nulls) = (cells.values.as_mut_ptr(), cells.nulls.as_mut_ptr());
                pg_sys::heap_deform_tuple(*(*batch).vals.add(row), (*batch).tupdesc, values, nulls);
                visit(&cells)
            });
            pg_sys::CurrentMemoryContext = own.value();
            pg_sys::MemoryContextReset(scratch);
            pg_sys::SPI_freetuptable(batch);
            if count == 0 {
                break;
            }
        }
        pg_sys::SPI_cursor_close(portal);
        pg_sys::SPI_finish();
        result
    }
}

/// SQL for a `column` as the type of `field`.
pub fn cast(column: &str, field: &Field) -> Result<String> {
    let flags = (pg_sys::FORMAT_TYPE_TYPEMOD_GIVEN | pg_sys::FORMAT_TYPE_FORCE_QUALIFY) as u16;
    // SAFETY: the type exists, and its name is a C string.
    let name = unsafe { text::from_c(pg_sys::format_type_extended(field.type_id, field.modifier, flags)) }?;
    Ok(format!("CAST({} AS {name})", text::identifier(column)))
}

/// Holds copies of datums until it is cleared, or the function that made it returns.
pub struct Keeper {
    context: pg_sys::MemoryContext,
    scratch: pg_sys::MemoryContext,
    cells: Vec<Option<Typed>>,
}

impl Keeper {
    pub fn new() -> Self {
        Self { context: new_context(c"lrbn donors"), scratch: new_context(c"lrbn donor"), cells: Vec::new() }
    }

    /// Anything else that `make` allocates is freed.
    pub fn push(&mut self, make: impl FnOnce() -> Result<Option<Typed>>) -> Result<()> {
        let (mut length, mut is_by_value) = (0, false);
        // SAFETY: the datum is of that type, and the copy is made before the scratch is reset.
        unsafe {
            let caller = PgMemoryContexts::For(self.scratch).set_as_current();
            let made = make();
            pg_sys::CurrentMemoryContext = self.context;
            let copy = |Typed { type_id, datum }| {
                pg_sys::get_typlenbyval(type_id, &raw mut length, &raw mut is_by_value);
                Typed {
                    type_id,
                    datum: pg_sys::ffi::pg_guard_ffi_boundary(|| datumCopy(datum, is_by_value, length.into())),
                }
            };
            let result = made.map(|cell| self.cells.push(cell.map(copy)));
            pg_sys::CurrentMemoryContext = caller.value();
            pg_sys::MemoryContextReset(self.scratch);
            result
        }
    }

    /// It lasts until the keeper is cleared.
    #[inline]
    pub fn get(&self, position: usize) -> Option<Typed> {
        self.cells[position]
    }

    pub fn bytes(&self) -> usize {
        // SAFETY: the context is live.
        size_of_val(&self.cells[..]) + unsafe { (*self.context).mem_allocated }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        // SAFETY: the context is live.
        unsafe { pg_sys::MemoryContextReset(self.context) }
    }
}
