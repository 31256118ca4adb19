//! A `SELECT` over users' relations, taken through parser, planner and executor step by step.
//!
//! SPI hides those steps. Learning needs them, to see what a view will read before it is run, to
//! be sure which aggregate runs, and to get that aggregate shipped to foreign servers.

use super::spi::Argument;
use super::{nodes, text, types, unwind};
use crate::error::{Error, Kind, Result};
use crate::text::quoted;
use pgrx::pg_sys::{self, Node, NodeTag, Oid, Query};
use std::cell::Cell;
use std::ffi::c_char;
use std::ptr::null_mut;

/// The rows that the planner is told a shard has at least, whatever its statistics say.
const SHARD_ROWS: f64 = 1e6;

/// For each row, each column's bytes.
pub type Texts = Vec<Vec<Option<Vec<u8>>>>;

/// A query with its views and row security expanded, and the relations that it names locked.
pub struct Select<'a> {
    sql: *const c_char,
    query: *mut Query,
    arguments: &'a [Argument],
}

/// Runs `work`, and then frees what PostgreSQL allocated for it. After an error, the abort does.
fn in_scratch_memory<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the callers return nothing that points into the context.
    unsafe {
        let caller = pg_sys::CurrentMemoryContext;
        let scratch = pg_sys::AllocSetContextCreateInternal(caller, c"lrbn query".as_ptr(), 0, 8 << 10, 8 << 20);
        pg_sys::CurrentMemoryContext = scratch;
        let result = work();
        pg_sys::CurrentMemoryContext = caller;
        pg_sys::MemoryContextDelete(scratch);
        result
    }
}

impl Select<'_> {
    /// Hands `work` the query of `sql`, which must be one `SELECT`.
    pub fn with<T>(sql: &str, arguments: &[Argument], work: impl FnOnce(Select) -> T) -> T {
        let types: Vec<Oid> = arguments.iter().map(|argument| argument.type_id).collect();
        // SAFETY: each step takes what the one before it made.
        in_scratch_memory(|| unsafe {
            let sql = text::to_c(sql);
            let statement = nodes::items(pg_sys::pg_parse_query(sql)).next().expect("there is a statement");
            let count = types.len() as i32;
            let queries = pg_sys::pg_analyze_and_rewrite_fixedparams(statement, sql, types.as_ptr(), count, null_mut());
            let query: *mut Query = nodes::items(queries).next().expect("there is a query");
            assert_eq!((*query).commandType, pg_sys::CmdType::CMD_SELECT);
            work(Select { sql, query, arguments })
        })
    }

    pub(super) fn nodes(&self) -> Vec<*mut Node> {
        // SAFETY: the query has been analysed.
        unsafe { nodes::descendants(self.query.cast()) }
    }

    /// The calls of aggregates at the top of the query, or of each branch of its `UNION`, each
    /// with the first relation of its `FROM`.
    fn aggregates(&self) -> Vec<(Oid, *mut Node)> {
        // SAFETY: the lists of a query hold nodes of these types.
        unsafe {
            let table = |query: *mut Query| nodes::items::<pg_sys::RangeTblEntry>((*query).rtable);
            let branches: Vec<*mut Query> = match (*self.query).setOperations.is_null() {
                true => vec![self.query],
                false => table(self.query).map(|entry| (*entry).subquery).collect(),
            };
            let calls = |query: *mut Query| {
                let relation = table(query).next().map_or(Oid::INVALID, |entry| (*entry).relid);
                let results = nodes::items::<pg_sys::TargetEntry>((*query).targetList);
                results.map(move |entry| (relation, (*entry).expr.cast()))
            };
            branches.into_iter().flat_map(calls).collect()
        }
    }

    /// Fails unless every result is a call of an aggregate of lrbn's own. Whoever may create
    /// objects in its schema could otherwise offer a function whose arguments fit better.
    pub fn require_own_aggregate(&self, name: &str) -> Result<()> {
        // SAFETY: the node is tested before it is read.
        let is_own = |node: *mut Node| unsafe {
            nodes::cast::<pg_sys::Aggref>(node, NodeTag::T_Aggref).is_some_and(|call| {
                let extension = pg_sys::getExtensionOfObject(pg_sys::ProcedureRelationId, call.aggfnoid);
                extension == pg_sys::get_extension_oid(c"lrbn".as_ptr(), false)
            })
        };
        if self.aggregates().into_iter().all(|(_, node)| is_own(node)) {
            return Ok(());
        }
        Err(Error::new(Kind::NotPermitted, format!("a function named {} is not part of lrbn", quoted(name)))
            .detail("It would run in place of lrbn's own, with your rights.")
            .hint("Drop it, and find out who made it."))
    }

    /// `postgres_fdw` ships no column whose type is not built in. This gives the aggregated
    /// columns of the `shards` a built-in type, which is harmless once they are shipped, since
    /// the shard sees only their names. If they are not, the executor raises an error.
    pub fn disguise_types(&mut self, shards: &[Oid]) {
        for (_, node) in self.aggregates().into_iter().filter(|(relation, _)| shards.contains(relation)) {
            // SAFETY: each node is tested before it is read.
            unsafe {
                let Some(call) = nodes::cast::<pg_sys::Aggref>(node, NodeTag::T_Aggref) else { continue };
                call.inputcollid = Oid::INVALID;
                for argument in nodes::items::<pg_sys::TargetEntry>(call.args) {
                    if let Some(column) = nodes::cast::<pg_sys::Var>((*argument).expr.cast(), NodeTag::T_Var) {
                        (column.vartype, column.vartypmod) = types::built_in(column.vartype, column.vartypmod);
                    }
                }
            }
        }
    }

    fn plan(&self) -> (*mut pg_sys::PlannedStmt, pg_sys::ParamListInfo) {
        let _hook = LargeShards::install();
        // SAFETY: the list is made with room for every argument.
        unsafe {
            let list = pg_sys::makeParamList(self.arguments.len() as i32);
            for (parameter, argument) in
                (*list).params.as_mut_slice(self.arguments.len()).iter_mut().zip(self.arguments)
            {
                let (isnull, pflags) = (argument.datum.is_none(), pg_sys::PARAM_FLAG_CONST as u16);
                let value = argument.datum.unwrap_or(pg_sys::Datum::null());
                *parameter = pg_sys::ParamExternData { value, isnull, pflags, ptype: argument.type_id };
            }
            (pg_sys::pg_plan_query(self.query, self.sql, pg_sys::CURSOR_OPT_PARALLEL_OK as i32, list), list)
        }
    }

    /// Whether a foreign server would do all of the query, and not only send its rows.
    pub fn would_be_shipped(self) -> bool {
        // SAFETY: the node is tested before it is read.
        unsafe { nodes::cast::<pg_sys::ForeignScan>((*self.plan().0).planTree.cast(), NodeTag::T_ForeignScan) }
            .is_some_and(|foreign| foreign.scan.scanrelid == 0)
    }

    /// Runs the query under the active snapshot. All of its results must be of type `text`.
    pub fn run(self) -> Texts {
        let (plan, parameters) = self.plan();
        let methods = pg_sys::DestReceiver {
            receiveSlot: Some(receive),
            rStartup: Some(start),
            rShutdown: Some(stop),
            rDestroy: Some(stop),
            mydest: pg_sys::CommandDest::DestNone,
        };
        let mut receiver = Receiver { methods, rows: Vec::new() };
        // SAFETY: these are the executor's steps in order. After an error, the abort cleans up.
        unsafe {
            let (snapshot, to) = (pg_sys::GetActiveSnapshot(), (&raw mut receiver).cast());
            let run = pg_sys::CreateQueryDesc(plan, self.sql, snapshot, null_mut(), to, parameters, null_mut(), 0);
            pg_sys::ExecutorStart(run, 0);
            let results = pgrx::PgTupleDesc::from_pg_unchecked((*run).tupDesc);
            assert!(results.iter().all(|result| result.atttypid == pg_sys::TEXTOID));
            #[cfg(not(feature = "pg18"))]
            pg_sys::ExecutorRun(run, pg_sys::ScanDirection::ForwardScanDirection, 0, true);
            #[cfg(feature = "pg18")]
            pg_sys::ExecutorRun(run, pg_sys::ScanDirection::ForwardScanDirection, 0);
            pg_sys::ExecutorFinish(run);
            pg_sys::ExecutorEnd(run);
            pg_sys::FreeQueryDesc(run);
        }
        receiver.rows
    }
}

#[repr(C)]
struct Receiver {
    methods: pg_sys::DestReceiver,
    rows: Texts,
}

extern "C-unwind" fn start(_: *mut pg_sys::DestReceiver, _: i32, _: pg_sys::TupleDesc) {}

extern "C-unwind" fn stop(_: *mut pg_sys::DestReceiver) {}

unsafe extern "C-unwind" fn receive(slot: *mut pg_sys::TupleTableSlot, receiver: *mut pg_sys::DestReceiver) -> bool {
    // SAFETY: the executor passes our own receiver, and a row of texts.
    unsafe {
        unwind::guard(|| {
            let columns = (*(*slot).tts_tupleDescriptor).natts;
            if i32::from((*slot).tts_nvalid) < columns {
                pg_sys::slot_getsomeattrs_int(slot, columns);
            }
            let cell =
                |at: usize| (!*(*slot).tts_isnull.add(at)).then(|| text::bytes(*(*slot).tts_values.add(at)).to_vec());
            (*receiver.cast::<Receiver>()).rows.push((0..columns as usize).map(cell).collect());
            Ok(true)
        })
    }
}

thread_local! {
    static OTHER_HOOK: Cell<pg_sys::get_relation_info_hook_type> = const { Cell::new(None) };
}

/// While it lives, the planner takes every foreign table for a large one. One that was empty when
/// it was last analysed would otherwise seem as cheap to fetch as to aggregate.
struct LargeShards {
    is_outermost: bool,
}

impl LargeShards {
    fn install() -> Self {
        type Hook = unsafe extern "C-unwind" fn(*mut pg_sys::PlannerInfo, Oid, bool, *mut pg_sys::RelOptInfo);
        // SAFETY: only the backend's own thread plans, and the hook is put back.
        let before = unsafe { (&raw mut pg_sys::get_relation_info_hook).replace(Some(enlarge)) };
        let is_outermost = !before.is_some_and(|hook| std::ptr::fn_addr_eq(hook, enlarge as Hook));
        if is_outermost {
            OTHER_HOOK.set(before);
        }
        Self { is_outermost }
    }
}

impl Drop for LargeShards {
    fn drop(&mut self) {
        if self.is_outermost {
            // SAFETY: as in `install`.
            unsafe { pg_sys::get_relation_info_hook = OTHER_HOOK.get() }
        }
    }
}

unsafe extern "C-unwind" fn enlarge(
    root: *mut pg_sys::PlannerInfo,
    oid: Oid,
    is_parent: bool,
    rel: *mut pg_sys::RelOptInfo,
) {
    // SAFETY: the planner passes a relation that it has filled in, and nothing here has a destructor.
    unsafe {
        if let Some(other) = OTHER_HOOK.get() {
            other(root, oid, is_parent, rel);
        }
        if !(*rel).fdwroutine.is_null() {
            (*rel).tuples = (*rel).tuples.max(SHARD_ROWS);
        }
    }
}
