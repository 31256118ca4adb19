//! Reading under a snapshot that misses no rows.
//!
//! `TRUNCATE`, and some forms of `ALTER TABLE`, give a table a new file. To a snapshot from before
//! they committed, the table then looks empty.

use super::spi::{self, Access};
use super::text;
use crate::error::{Error, Kind, Result};
use crate::text::quoted;
use itertools::Itertools;
use pgrx::pg_sys::{self, Oid};

/// Each attempt keeps the locks of the one before it, so few are needed.
const ATTEMPTS: usize = 5;

/// Runs `read` under the snapshot that a new statement would get. The caller has locked what it
/// knows will be read. If a function then read a table that was replaced meanwhile, it runs again.
pub fn whole<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    for attempt in 1.. {
        // SAFETY: the snapshot is popped below or, after an error, by the abort.
        let is_fixed = unsafe {
            pg_sys::CommandCounterIncrement();
            pg_sys::PushCopiedSnapshot(pg_sys::GetTransactionSnapshot());
            pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32
        };
        let (result, replaced) = (read(), replaced_table());
        // SAFETY: it is the one pushed above.
        unsafe { pg_sys::PopActiveSnapshot() };
        match replaced? {
            None => return result,
            Some(table) if is_fixed || attempt == ATTEMPTS => {
                let message =
                    format!("table {} was truncated or rewritten by a concurrent transaction", quoted(&table));
                return Err(Error::new(Kind::Concurrent, message)
                    .detail("The snapshot of this transaction is older, and may miss its rows.")
                    .hint("Try again in a new transaction."));
            }
            Some(_) => {}
        }
    }
    unreachable!("the last attempt returns")
}

/// The tables that this transaction has locked and that others can change.
fn locked_tables() -> Vec<Oid> {
    // SAFETY: the server returns a copy of so many locks, and a locked relation exists.
    unsafe {
        let all = *pg_sys::GetLockStatusData();
        let own = std::slice::from_raw_parts(all.locks, all.nelements as usize).iter().filter(|lock| {
            lock.pid == pg_sys::MyProcPid
                && u32::from(lock.locktag.locktag_type) == pg_sys::LockTagType::LOCKTAG_RELATION
        });
        let relations = own.map(|lock| lock.locktag.locktag_field2).filter(|&oid| oid >= pg_sys::FirstNormalObjectId);
        let is_shared_table = |&oid: &Oid| {
            b"rm".contains(&(pg_sys::get_rel_relkind(oid) as u8)) && pg_sys::get_rel_persistence(oid) as u8 != b't'
        };
        relations.unique().map(Oid::from).filter(is_shared_table).collect()
    }
}

/// A locked table whose file is not the one that the active snapshot sees in `pg_class`.
fn replaced_table() -> Result<Option<String>> {
    const REPLACED: &str = "SELECT t::regclass::text FROM unnest($1::oid[]) AS t
        WHERE (SELECT relfilenode FROM pg_class WHERE oid = t) IS DISTINCT FROM pg_relation_filenode(t)";
    let tables = format!("{{{}}}", locked_tables().iter().map(|table| table.to_u32()).join(","));
    let tables = (pg_sys::TEXTOID, Some(text::datum(&tables)?));
    Ok(spi::query(REPLACED, &[tables], Access::Read, |row| row.text(0))?.pop())
}
