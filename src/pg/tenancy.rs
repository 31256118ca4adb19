//! Keeps a refresh to the rows that a model was learned from.
//!
//! A view or a policy may choose rows by a setting, such as `app.tenant`. Which settings it reads
//! is plain from its query. Where it calls a function, the function's text is searched, and that of
//! every function, view and policy which the text names. When in doubt, more settings count.

use super::sys::spi::{self, Access, oid_argument, text_argument};
use super::sys::uses::Uses;
use super::sys::{array, guc, session};
use crate::error::{Error, Kind, Result};
use crate::network::session::Session;
use crate::text::quoted;
use itertools::Itertools;
use pgrx::pg_sys;
use std::collections::BTreeSet;

/// The text of a function. For one in C that is not immutable, which may read anything, it is a
/// word that says the same in other languages.
const BODY: &str = "CASE WHEN prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', 'internal'))
                         THEN coalesce(pg_get_function_sqlbody(oid), prosrc) || ' ' || coalesce(pg_get_expr(proargdefaults, 0), '')
                         WHEN provolatile <> 'i' THEN 'execute' ELSE '' END";
/// With any of these words, a function can read a setting that its text does not name.
const OPAQUE_WORDS: [&str; 3] = ["execute", "show", "pg_settings"];

/// The settings that some relations read.
#[derive(Default)]
pub struct Dependence {
    names: BTreeSet<String>,
    /// They read a setting whose name is computed.
    is_computed: bool,
    /// They run code that cannot be seen, and so might.
    is_opaque: bool,
    calls_functions: bool,
}

impl Dependence {
    pub fn of(uses: &Uses) -> Result<Self> {
        let mut dependence = Self { calls_functions: !uses.functions.is_empty(), ..Self::default() };
        uses.settings.iter().for_each(|name| dependence.add(name.as_deref()));
        let (mut waiting, mut searched) = (Vec::new(), BTreeSet::new());
        for &function in uses.functions.iter().unique() {
            let sql = format!("SELECT {BODY} FROM pg_proc WHERE oid = $1");
            waiting.extend(spi::query(&sql, &[oid_argument(function)], Access::ReadLatest, |row| row.text(0))?);
        }
        while !waiting.is_empty() {
            let text = waiting.drain(..).filter(|text| searched.insert(text.clone())).join("\n").to_lowercase();
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').unique().collect_vec();
            dependence.search(&text, &words);
            waiting = definitions(&text, &words)?;
        }
        Ok(dependence)
    }

    fn add(&mut self, name: Option<&str>) {
        self.is_computed |= name.is_none();
        self.names.extend(name.map(str::to_lowercase));
    }

    fn search(&mut self, text: &str, words: &[&str]) {
        let calls = text.split("current_setting").skip(1).filter_map(|rest| rest.trim_start().strip_prefix('('));
        for arguments in calls {
            let quoted = arguments.trim_start().strip_prefix('\'').and_then(|rest| rest.split_once('\''));
            let is_whole = |rest: &str| rest.trim_start_matches("::text").trim_start().starts_with([',', ')']);
            self.add(quoted.filter(|(_, rest)| is_whole(rest)).map(|(name, _)| name));
        }
        if words.contains(&"session_user") {
            self.add(Some("session_authorization"));
        }
        self.is_opaque |= OPAQUE_WORDS.iter().any(|word| words.contains(word));
    }

    /// The names that count in this session.
    fn names(&self) -> Result<BTreeSet<String>> {
        let mut names = self.names.clone();
        if self.is_computed || self.is_opaque {
            for name in guc::custom_names()?.into_iter().filter(|name| !name.starts_with("lrbn.")) {
                names.extend((!guc::get(&name)?.is_empty()).then(|| name.to_lowercase()));
            }
        }
        Ok(names)
    }

    /// What a model keeps of this session.
    pub fn record(&self, schema: &str) -> Result<Session> {
        let mut record = Session {
            has_all_custom: self.is_computed || self.is_opaque,
            search_path: self.calls_functions.then(|| guc::get("search_path")).transpose()?,
            schema: Some(schema.to_owned()),
            ..Session::default()
        };
        for name in self.names()? {
            if record.hashes.is_empty() {
                record.salt = session::secret();
            }
            let hash = record.hash(&name, &guc::get(&name)?);
            record.hashes.insert(name, hash);
        }
        Ok(record)
    }

    /// Fails unless this session would show the relations as the one that `model` was learned in.
    pub fn require_same(&self, model: &str, learned: &Session) -> Result<()> {
        let refuse = |cause: String, detail: &str, hint: &str| {
            let message = format!("cannot refresh model {}: {cause}", quoted(model));
            Err(Error::new(Kind::WrongState, message).detail(detail).hint(hint))
        };
        let unrecorded = |what: String| {
            refuse(
                format!("its relations read {what}"),
                "The model has no record of the value that it was learned with, so a refresh could fill it with other rows.",
                "Learn it again with lrbn_learn, under the right settings.",
            )
        };
        for name in self.names()?.iter().chain(learned.hashes.keys()) {
            let unset = (learned.has_all_custom && name.contains('.')).then(|| learned.hash(name, ""));
            match learned.hashes.get(name).copied().or(unset) {
                None => return unrecorded(format!("the setting {}", quoted(name))),
                Some(hash) if hash != learned.hash(name, &guc::get(name)?) => {
                    return refuse(
                        format!("the setting {} is not what it was learned with", quoted(name)),
                        "A view, policy or function under its relations may choose rows by that setting.",
                        "Set it as it was, or learn the model again with lrbn_learn.",
                    );
                }
                Some(_) => {}
            }
        }
        if self.is_computed && !learned.has_all_custom {
            unrecorded("a setting of a computed name".into())
        } else {
            Ok(())
        }
    }
}

/// The text of every user's function, view and policy, in any schema, that `text` may refer to.
fn definitions(text: &str, words: &[&str]) -> Result<Vec<String>> {
    let is_named = |name: &str| {
        format!(
            "oid >= {} AND (lower({name} COLLATE \"default\") = ANY ($2)
                            OR {name} ~ '[^a-zA-Z0-9_]' AND strpos($1, lower({name} COLLATE \"default\")) > 0)",
            pg_sys::FirstNormalObjectId
        )
    };
    let sql = format!(
        "WITH named AS (SELECT oid, relkind, relrowsecurity FROM pg_class WHERE {})
         SELECT {BODY} FROM pg_proc WHERE {}
         UNION ALL SELECT pg_get_viewdef(oid) FROM named WHERE relkind = 'v'
         UNION ALL SELECT pg_get_expr(polqual, polrelid) FROM pg_policy
                   WHERE polcmd IN ('r', '*') AND polrelid IN (SELECT oid FROM named WHERE relrowsecurity)",
        is_named("relname"),
        is_named("proname")
    );
    let arguments = [text_argument(text)?, (pg_sys::TEXTARRAYOID, Some(array::datum(words)?))];
    spi::query(&sql, &arguments, Access::ReadLatest, |row| row.text(0))
}
