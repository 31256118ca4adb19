//! What reading a relation uses, through its views and its row security.

use super::select::Select;
use super::{nodes, text};
use crate::error::Result;
use pgrx::pg_sys::{self, Node, NodeTag, Oid, SQLValueFunctionOp as Value};
use std::ffi::c_void;

unsafe extern "C-unwind" {
    fn find_all_inheritors(parent: Oid, lock: pg_sys::LOCKMODE, counts: *mut *mut pg_sys::List) -> *mut pg_sys::List;
}

#[derive(Default)]
pub struct Uses {
    /// The names of the settings that are read; `None` where a name is computed.
    pub settings: Vec<Option<String>>,
    /// The functions that are not built in.
    pub functions: Vec<Oid>,
}

/// Locks every table under the relation, partitions and children included, until the transaction
/// ends. `qualified` is its name in SQL.
pub fn lock(qualified: &str) -> Result<Uses> {
    Select::with(&format!("SELECT FROM {qualified}"), &[], |select| {
        let mut uses = Uses::default();
        // SAFETY: these are the nodes of an analysed query.
        select.nodes().into_iter().try_for_each(|node| unsafe { uses.add(node) }).map(|()| uses)
    })
}

unsafe extern "C-unwind" fn note_function(function: Oid, found: *mut c_void) -> bool {
    // SAFETY: the caller passes its list of oids, and nothing here has a destructor.
    unsafe {
        super::unwind::guard(|| {
            (*found.cast::<Vec<Oid>>()).push(function);
            Ok(false)
        })
    }
}

impl Uses {
    unsafe fn add(&mut self, node: *mut Node) -> Result<()> {
        unsafe {
            if let Some(entry) = nodes::cast::<pg_sys::RangeTblEntry>(node, NodeTag::T_RangeTblEntry)
                && entry.rtekind == pg_sys::RTEKind::RTE_RELATION
                && entry.inh
            {
                let (table, lock) = (entry.relid, pg_sys::AccessShareLock as pg_sys::LOCKMODE);
                pg_sys::ffi::pg_guard_ffi_boundary(|| find_all_inheritors(table, lock, std::ptr::null_mut()));
            }
            match nodes::cast::<pg_sys::SQLValueFunction>(node, NodeTag::T_SQLValueFunction).map(|value| value.op) {
                Some(Value::SVFOP_SESSION_USER) => self.settings.push(Some("session_authorization".into())),
                Some(Value::SVFOP_CURRENT_SCHEMA) => self.settings.push(Some("search_path".into())),
                _ => {}
            }
            let mut called: Vec<Oid> = Vec::new();
            pg_sys::check_functions_in_node(node, Some(note_function), (&raw mut called).cast());
            for function in called {
                if function.to_u32() >= pg_sys::FirstNormalObjectId {
                    self.functions.push(function);
                    continue;
                }
                match text::from_c(pg_sys::get_func_name(function))?.as_str() {
                    "current_setting" => self.settings.push(constant_argument(node)?),
                    "pg_show_all_settings" => self.settings.push(None),
                    "session_user" => self.settings.push(Some("session_authorization".into())),
                    "current_schema" | "current_schemas" => self.settings.push(Some("search_path".into())),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// The first argument of a call, if it is a constant text.
unsafe fn constant_argument(call: *mut Node) -> Result<Option<String>> {
    unsafe {
        let first =
            nodes::cast::<pg_sys::FuncExpr>(call, NodeTag::T_FuncExpr).and_then(|call| nodes::items(call.args).next());
        let constant = first.and_then(|first| nodes::cast::<pg_sys::Const>(first, NodeTag::T_Const));
        let name = constant.filter(|name| name.consttype == pg_sys::TEXTOID && !name.constisnull);
        name.map(|name| text::decode(text::bytes(name.constvalue)).map(String::from)).transpose()
    }
}
