//! Rows as arguments.

use super::datum::Raw;
use super::text;
use crate::error::Result;
use pgrx::PgTupleDesc;
use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};
use std::marker::PhantomData;

pub struct Field {
    /// Among all attributes, dropped ones included.
    pub position: usize,
    pub name: String,
    pub type_id: Oid,
    pub modifier: i32,
    pub collation: Oid,
}

/// The attributes that are not dropped.
pub(super) fn fields(descriptor: &PgTupleDesc) -> Result<Vec<Field>> {
    let live = descriptor.iter().enumerate().filter(|(_, attribute)| !attribute.attisdropped);
    live.map(|(position, attribute)| {
        // SAFETY: a name is a C string.
        let name = unsafe { text::from_c(attribute.attname.data.as_ptr()) }?;
        Ok(Field {
            position,
            name,
            type_id: attribute.atttypid,
            modifier: attribute.atttypmod,
            collation: attribute.attcollation,
        })
    })
    .collect()
}

/// The qualified name of the table or view whose rows have this type.
pub(super) fn table_of(type_id: Oid) -> Result<Option<String>> {
    // SAFETY: any oid will do.
    let relation = unsafe { pg_sys::get_typ_typrelid(type_id) };
    (relation != Oid::INVALID).then(|| qualified_name(relation)).transpose()
}

/// With its schema, quoted for SQL.
pub(super) fn qualified_name(relation: Oid) -> Result<String> {
    // SAFETY: the names are null or C strings.
    let names = unsafe {
        [pg_sys::get_namespace_name_or_temp(pg_sys::get_rel_namespace(relation)), pg_sys::get_rel_name(relation)]
    };
    let [schema, bare] =
        names.map(|name| if name.is_null() { Ok(String::new()) } else { unsafe { text::from_c(name) } });
    Ok(format!("{}.{}", text::identifier(&schema?), text::identifier(&bare?)))
}

/// A value of some composite type, decompressed.
pub struct Composite<'a>(pg_sys::HeapTupleHeader, PhantomData<&'a ()>);

impl Composite<'_> {
    /// # Safety
    ///
    /// `datum` must be of a composite type, and the result must not outlive it or the current memory context.
    pub(super) unsafe fn new(datum: Datum) -> Self {
        Self(unsafe { pg_sys::pg_detoast_datum(datum.cast_mut_ptr()) }.cast(), PhantomData)
    }

    fn type_id(&self) -> (Oid, i32) {
        // SAFETY: a tuple that is a datum carries its type.
        let fields = unsafe { (*self.0).t_choice.t_datum };
        (fields.datum_typeid, fields.datum_typmod)
    }
}

/// Takes rows of one type apart.
pub struct Splitter {
    type_id: (Oid, i32),
    descriptor: PgTupleDesc<'static>,
    types: Vec<Oid>,
    values: Vec<Datum>,
    nulls: Vec<bool>,
}

impl Splitter {
    pub fn new(row: &Composite) -> Self {
        let type_id = row.type_id();
        // SAFETY: the copy is ours, in a context that lasts, and is freed when it is dropped.
        let descriptor = unsafe {
            let copy = pgrx::PgMemoryContexts::TopMemoryContext.switch_to(|_| {
                let shared = PgTupleDesc::from_pg(pg_sys::lookup_rowtype_tupdesc(type_id.0, type_id.1));
                // With its constraints come the values of columns that were added after a row was stored.
                pg_sys::CreateTupleDescCopyConstr(shared.as_ptr())
            });
            PgTupleDesc::from_pg_is_copy(copy)
        };
        let types = descriptor.iter().map(|attribute| attribute.atttypid).collect();
        Self {
            type_id,
            types,
            values: vec![Datum::null(); descriptor.len()],
            nulls: vec![true; descriptor.len()],
            descriptor,
        }
    }

    pub fn fits(&self, row: &Composite) -> bool {
        self.type_id == row.type_id()
    }

    pub fn table(&self) -> Result<Option<String>> {
        table_of(self.type_id.0)
    }

    pub fn fields(&self) -> Result<Vec<Field>> {
        fields(&self.descriptor)
    }

    /// The cell at each position of a row that [`Self::fits`].
    pub fn split<'a>(&'a mut self, row: &'a Composite) -> impl Fn(usize) -> Raw<'a> + 'a {
        assert!(self.fits(row));
        // SAFETY: the descriptor is the row's, and the buffers have an entry for each attribute.
        unsafe {
            let mut tuple = pg_sys::HeapTupleData {
                t_len: pgrx::varsize(row.0.cast()) as u32,
                t_data: row.0,
                ..Default::default()
            };
            pg_sys::heap_deform_tuple(
                &raw mut tuple,
                self.descriptor.as_ptr(),
                self.values.as_mut_ptr(),
                self.nulls.as_mut_ptr(),
            );
        }
        |position| Raw {
            type_id: self.types[position],
            cell: NullableDatum { value: self.values[position], isnull: self.nulls[position] },
            owner: PhantomData,
        }
    }
}
