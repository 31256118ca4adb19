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
const OPAQUE_WORDS: [&str; 5] = ["execute", "show", "pg_settings", "query_to_xml", "dblink"];

/// The settings that some relations read.
#[derive(Default)]
pub struct Dependence {
    names: BTreeSet<String>,
    /// They read a setting whose name is computed.
    is_computed: bool,
    /// They run code that cannot be seen, and so might.
    is_opaque: bool,
    calls_functions: bool,
    /// The words of all their texts.
    words: BTreeSet<String>,
}

impl Dependence {
    pub fn of(uses: &Uses) -> Result<Self> {
        let mut dependence =
            Self { calls_functions: !uses.functions.is_empty(), is_opaque: uses.is_opaque, ..Self::default() };
        dependence.words.extend(words(&uses.texts.join(" ").to_lowercase()).into_iter().map(String::from));
        uses.settings.iter().for_each(|name| dependence.add(name.as_deref()));
        let (mut waiting, mut searched) = (Vec::new(), BTreeSet::new());
        for &function in uses.functions.iter().unique() {
            let sql = format!("SELECT {BODY} FROM pg_proc WHERE oid = $1");
            waiting.extend(spi::query(&sql, &[oid_argument(function)], Access::ReadLatest, |row| row.text(0))?);
        }
        while !waiting.is_empty() {
            let texts = waiting
                .drain(..)
                .map(|text| text.to_lowercase())
                .filter(|text| searched.insert(text.clone()))
                .collect_vec();
            texts.iter().for_each(|text| dependence.search(text));
            waiting = definitions(&texts.join("\n"))?;
        }
        Ok(dependence)
    }

    fn add(&mut self, name: Option<&str>) {
        self.is_computed |= name.is_none();
        self.names.extend(name.map(str::to_lowercase));
    }

    fn search(&mut self, text: &str) {
        // PostgreSQL names a result after its function, and that is no call.
        for rest in text.replace(" as current_setting", "").split("current_setting").skip(1) {
            let argument = rest.trim_start_matches('"').trim_start().strip_prefix('(').map(str::trim_start);
            let quoted = argument.and_then(|rest| rest.strip_prefix('\'')?.split_once('\''));
            let is_whole = |rest: &str| rest.trim_start_matches("::text").trim_start().starts_with([',', ')']);
            self.add(quoted.filter(|(_, rest)| is_whole(rest)).map(|(name, _)| name));
        }
        self.words.extend(words(text).into_iter().map(String::from));
        if self.words.contains("session_user") {
            self.add(Some("session_authorization"));
        }
        self.is_opaque |= words(&without_prose(text)).iter().any(|word| OPAQUE_WORDS.contains(word));
    }

    /// The names that count in this session. Where any setting may be read, those are also the
    /// custom ones that have a value, and the others that are set and that some text mentions.
    fn names(&self) -> Result<BTreeSet<String>> {
        let mut names = self.names.clone();
        for name in if self.is_computed || self.is_opaque { guc::set_names()? } else { Vec::new() } {
            let name = name.to_lowercase();
            let may_be_read = if name.contains('.') { !name.starts_with("lrbn.") } else { self.words.contains(&name) };
            if may_be_read && !guc::get(&name)?.is_empty() {
                names.insert(name);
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
    pub fn require_same(&self, action: &str, model: &str, learned: &Session) -> Result<()> {
        let refuse = |cause: String, detail: &str, hint: &str| {
            let message = format!("cannot {action} model {}: {cause}", quoted(model));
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
            let unset = learned.has_all_custom.then(|| learned.hash(name, ""));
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

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').unique().collect()
}

/// Code without its comments and strings. If any is left open, the rest counts as code.
fn without_prose(mut code: &str) -> String {
    let mut kept = String::new();
    let next = |code: &str| {
        let found =
            [("--", "\n"), ("/*", "*/"), ("'", "'")].into_iter().filter_map(|ends| Some((code.find(ends.0)?, ends)));
        let (start, (open, close)) = found.min()?;
        Some((start, start + open.len() + code[start + open.len()..].find(close)? + close.len()))
    };
    // After a backslash or a dollar quote, this simple reading could take code for a string.
    while let Some((start, end)) = next(code).filter(|&(_, end)| !code[..end].contains(['\\', '$'])) {
        kept.extend([&code[..start], " "]);
        code = &code[end..];
    }
    kept + code
}

/// The text of every user's function, operator, view and policy, in any schema, that `text` may refer to.
fn definitions(text: &str) -> Result<Vec<String>> {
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
         UNION ALL SELECT {BODY} FROM pg_proc
                   WHERE oid IN (SELECT oprcode FROM pg_operator WHERE {})
         UNION ALL SELECT pg_get_viewdef(oid) FROM named WHERE relkind = 'v'
         UNION ALL SELECT pg_get_expr(polqual, polrelid) FROM pg_policy
                   WHERE polcmd IN ('r', '*') AND polrelid IN (SELECT oid FROM named WHERE relrowsecurity)",
        is_named("relname"),
        is_named("proname"),
        is_named("oprname")
    );
    let arguments = [text_argument(text)?, array::datum(words(text))?.into()];
    spi::query(&sql, &arguments, Access::ReadLatest, |row| row.text(0))
}
