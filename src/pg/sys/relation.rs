//! Finding a relation by name, and describing its columns.

use super::types::{self, Form};
use super::{row, text};
use crate::data::source::{Attribute, Class, Source};
use crate::error::{Error, Kind, Result};
use crate::pg::sys::spi::{self, Access};
use crate::text::quoted;
use pgrx::PgRelation;
use pgrx::pg_sys::{self, Oid};

pub struct Relation {
    pub oid: Oid,
    pub is_foreign: bool,
    pub is_partitioned: bool,
    pub fields: Vec<row::Field>,
}

/// Locks the relation that `name` means in SQL, until the transaction ends. `shown` is what
/// messages call it.
pub fn open(name: &str, shown: &str) -> Result<(Relation, Source)> {
    const READABLE: [u8; 5] = *b"rvmfp";
    let (lock, select) = (pg_sys::AccessShareLock as i32, pg_sys::ACL_SELECT as pg_sys::AclMode);
    // SAFETY: the name is parsed and never run. The lock keeps the relation as it is.
    unsafe {
        let names = pg_sys::textToQualifiedNameList(text::datum(name)?.datum.cast_mut_ptr());
        let oid = pg_sys::RangeVarGetRelidExtended(
            pg_sys::makeRangeVarFromNameList(names),
            lock,
            0,
            None,
            std::ptr::null_mut(),
        );
        let relation = PgRelation::open(oid);
        let kind = (*relation.rd_rel).relkind as u8;
        if !READABLE.contains(&kind) {
            return Err(Error::new(Kind::WrongType, format!("{} is not a table or view", quoted(shown))));
        }
        let user = pg_sys::GetUserId();
        let may_read_all = pg_sys::pg_class_aclcheck(oid, user, select) == pg_sys::AclResult::ACLCHECK_OK;
        let keys = keys(oid, &relation)?;
        let describe = |field: row::Field| {
            let number = field.position as i16 + 1;
            Ok(Attribute {
                sql_type: text::from_c(pg_sys::format_type_be(field.type_id))?,
                class: class(types::base(field.type_id)?)?,
                is_key: keys.contains(&number),
                is_readable: may_read_all
                    || pg_sys::pg_attribute_aclcheck(oid, number, user, select) == pg_sys::AclResult::ACLCHECK_OK,
                name: field.name,
            })
        };
        let attributes: Vec<Attribute> =
            row::fields(&relation.tuple_desc())?.into_iter().map(describe).collect::<Result<_>>()?;
        if !may_read_all && !attributes.iter().any(|attribute| attribute.is_readable) {
            return Err(Error::new(Kind::NotPermitted, format!("permission denied for relation {}", quoted(shown))));
        }
        let bare = text::from_c(pg_sys::get_rel_name(oid))?;
        let qualified = row::qualified_name(oid)?;
        Ok((
            Relation {
                oid,
                is_foreign: kind == b'f',
                is_partitioned: kind == b'p',
                fields: row::fields(&relation.tuple_desc())?,
            },
            Source { name: shown.to_owned(), bare, qualified, attributes },
        ))
    }
}

/// `name` is quoted for SQL.
pub fn schema_exists(name: &str) -> bool {
    // SAFETY: to_regnamespace takes a text.
    let find = |name| unsafe { pgrx::direct_function_call_as_datum(pg_sys::to_regnamespace, &[Some(name)]) };
    text::datum(name).ok().and_then(|name| find(name.datum)).is_some()
}

/// The numbers of the columns that are a primary key by themselves, or an identity.
fn keys(oid: Oid, relation: &PgRelation) -> Result<Vec<i16>> {
    const PRIMARY: &str = "SELECT indkey[0] FROM pg_index WHERE indrelid = $1 AND indisprimary AND indnkeyatts = 1";
    let mut keys: Vec<i16> = relation
        .tuple_desc()
        .iter()
        .filter(|attribute| attribute.attidentity != 0)
        .map(|attribute| attribute.attnum)
        .collect();
    // SAFETY: the relation is open.
    if unsafe { (*relation.rd_rel).relhasindex } {
        keys.extend(
            spi::query(PRIMARY, &[spi::oid_argument(oid)], Access::ReadLatest, |row| row.scalar::<i16>(0))?
                .into_iter()
                .flatten(),
        );
    }
    Ok(keys)
}

fn class(base: Oid) -> Result<Class> {
    const LABELS: &str = "SELECT enumlabel::text FROM pg_enum WHERE enumtypid = $1 ORDER BY enumsortorder";
    let (mut category, mut is_preferred) = (0, false);
    // SAFETY: the type exists.
    unsafe { pg_sys::get_type_category_preferred(base, &raw mut category, &raw mut is_preferred) };
    Ok(match Form::of(base) {
        Form::Bool => Class::Boolean,
        Form::Int2 | Form::Int4 | Form::Int8 | Form::Float4 | Form::Float8 | Form::Numeric => Class::Number,
        Form::Date => Class::Date,
        Form::Timestamp | Form::TimestampTz => Class::Timestamp,
        Form::Text => Class::Text,
        Form::Printed if category as u8 == b'S' || [pg_sys::CHAROID, pg_sys::MONEYOID].contains(&base) => Class::Text,
        Form::Printed if [pg_sys::INT4RANGEOID, pg_sys::INT8RANGEOID, pg_sys::NUMRANGEOID].contains(&base) => {
            Class::Text
        }
        Form::Printed if category as u8 == b'E' => {
            Class::Enum(spi::query(LABELS, &[spi::oid_argument(base)], Access::ReadLatest, |row| row.text(0))?)
        }
        Form::Printed => Class::Other,
    })
}
