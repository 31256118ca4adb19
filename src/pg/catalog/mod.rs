//! Models in the catalog, and the session's cache of those it has opened.
//!
//! Every query runs with the caller's rights, through the views of `sql/catalog.sql`.

pub mod owned;
pub mod slot;

use super::settings;
use super::sys::call::{Answer, Call};
use super::sys::spi::{self, Access, text_argument};
use crate::error::{Error, Kind, Result};
use crate::infer::engine::Engine;
use crate::infer::impute::Imputer;
use crate::network::{Network, format};
use crate::text::{quoted, suggestion};
use std::cell::RefCell;
use std::rc::Rc;

pub struct Opened {
    pub network: Rc<Network>,
    pub engine: RefCell<Engine>,
    pub imputer: Imputer,
    digest: Vec<u8>,
    /// What the network takes once all its tables are expanded.
    bytes: usize,
}

thread_local! {
    /// The most recently used last.
    static CACHE: RefCell<Vec<Rc<Opened>>> = const { RefCell::new(Vec::new()) };
}

/// The model that the current user sees under the statement's snapshot. The catalog is asked
/// every time, and the cache only saves decoding.
pub fn open(call: &Call, name: &str) -> Result<Rc<Opened>> {
    let schema = call.schema()?;
    let sql = format!("SELECT digest, body FROM {schema}._lrbn_readable WHERE model OPERATOR(pg_catalog.=) $1");
    let read = |row: &spi::Tuple| {
        let digest = row.bytea(0)?;
        let cached = CACHE.with_borrow_mut(|cache| cache.extract_if(.., |opened| opened.network.name() == name).next());
        if let Some(opened) = cached.filter(|opened| opened.digest == digest) {
            return Ok(opened);
        }
        let body = row.bytea(1)?;
        let network = Rc::new(format::open(name, body)?);
        let cells: f64 =
            (0..network.variables().len()).map(|variable| network.combinations(network.family(variable))).sum();
        let engine = RefCell::new(Engine::new(network.clone(), settings::limits()));
        Ok(Rc::new(Opened {
            network,
            engine,
            imputer: Imputer::default(),
            digest: digest.to_vec(),
            bytes: 4 * body.len() + 8 * cells as usize,
        }))
    };
    let Some(opened) = spi::query(&sql, &[text_argument(name)?], Access::ReadOften, read)?.pop() else {
        return Err(missing(&schema, name)?);
    };
    opened.engine.borrow_mut().limits = settings::limits();
    remember(opened.clone());
    Ok(opened)
}

fn remember(latest: Rc<Opened>) {
    let bytes = |opened: &Rc<Opened>| opened.bytes + opened.engine.borrow().bytes();
    CACHE.with_borrow_mut(|cache| {
        let mut total = bytes(&latest) + cache.iter().map(bytes).sum::<usize>();
        while total > settings::cache_bytes() && !cache.is_empty() {
            total -= bytes(&cache.remove(0));
        }
        if total > settings::cache_bytes() {
            latest.engine.borrow_mut().forget();
        }
        cache.push(latest);
    });
}

/// Empties the cache, whose entries may be half made after an allocation has failed.
pub fn forget_all() {
    CACHE.take();
}

fn missing(schema: &str, name: &str) -> Result<Error> {
    let names =
        spi::query(&format!("SELECT model FROM {schema}._lrbn_readable ORDER BY model"), &[], Access::Read, |row| {
            row.text(0)
        })?;
    let hint = match names.is_empty() {
        true => "Learn one with lrbn_learn. Another role's model needs lrbn_grant.".to_owned(),
        false => suggestion(name, names.iter().map(String::as_str), "models that you may ask"),
    };
    Ok(Error::new(Kind::UndefinedObject, format!("model {} does not exist", quoted(name))).hint(hint))
}

/// The declarations of 0.1.0 call this until their database is updated.
pub fn raise_missing(call: &Call) -> Answer {
    Err(missing(&call.schema()?, &call.required_text(0, "model")?)?)
}
