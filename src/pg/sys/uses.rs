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
    /// Whether a built-in function runs a query, or lists the settings.
    pub is_opaque: bool,
    /// The constant texts, any of which may end up as the name of a setting.
    pub texts: Vec<String>,
    /// With their partitions and children.
    pub tables: Vec<Oid>,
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
    /// Adds a relation, and locks every table under it until the transaction ends. `qualified` is
    /// its name in SQL.
    pub fn lock(&mut self, qualified: &str) -> Result<()> {
        Select::with(&format!("SELECT FROM {qualified}"), &[], |select| {
            // SAFETY: these are the nodes of an analysed query.
            select.nodes().into_iter().try_for_each(|node| unsafe { self.add(node) })
        })
    }

    unsafe fn add(&mut self, node: *mut Node) -> Result<()> {
        unsafe {
            if let Some(entry) = nodes::cast::<pg_sys::RangeTblEntry>(node, NodeTag::T_RangeTblEntry)
                && entry.rtekind == pg_sys::RTEKind::RTE_RELATION
            {
                let (table, lock) = (entry.relid, pg_sys::AccessShareLock as pg_sys::LOCKMODE);
                self.tables.push(table);
                if entry.inh {
                    let all =
                        &*pg_sys::ffi::pg_guard_ffi_boundary(|| find_all_inheritors(table, lock, std::ptr::null_mut()));
                    self.tables.extend(
                        std::slice::from_raw_parts(all.elements, all.length as usize).iter().map(|cell| cell.oid_value),
                    );
                }
            }
            self.texts.extend(constant_text(node)?);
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
                    name if name.contains("_to_xml") || ["pg_show_all_settings", "ts_stat"].contains(&name) => {
                        self.is_opaque = true
                    }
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
        first.map_or(Ok(None), |first| constant_text(first))
    }
}

unsafe fn constant_text(node: *mut Node) -> Result<Option<String>> {
    unsafe {
        let constant = nodes::cast::<pg_sys::Const>(node, NodeTag::T_Const);
        let constant = constant.filter(|text| text.consttype == pg_sys::TEXTOID && !text.constisnull);
        constant.map(|text| text::decode(text::bytes(text.constvalue)).map(String::from)).transpose()
    }
}
