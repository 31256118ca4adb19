//! The planner support function: row counts, and columns in place of a whole row.

use super::call::{Answer, Call};
use super::datum::Typed;
use super::nodes::{self, list};
use super::{array, row, text, types};
use crate::error::Result;
use pgrx::pg_sys::{self, Datum, Node, NodeTag, Oid};
use pgrx::{FromDatum, PgTupleDesc, direct_function_call, is_a};

/// The arguments of a twin that are no columns: the model, the subject and the names.
const FIXED_ARGUMENTS: usize = 3;

pub fn support(call: &Call) -> Answer {
    let request =
        call.argument(0, pg_sys::INTERNALOID)?.map_or(std::ptr::null_mut(), |datum| datum.cast_mut_ptr::<Node>());
    // SAFETY: only the planner can pass a value of type internal, and it passes a tagged node.
    let answer = unsafe {
        if is_a(request, NodeTag::T_SupportRequestSimplify) {
            with_columns(&*request.cast())?
        } else if is_a(request, NodeTag::T_SupportRequestRows) {
            sample_rows(&mut *request.cast()).map(|()| request)
        } else {
            None
        }
    };
    Ok(Some(Typed { type_id: pg_sys::INTERNALOID, datum: answer.map_or(Datum::null(), Datum::from) }))
}

/// `lrbn_sample` returns as many rows as its second argument says.
unsafe fn sample_rows(request: &mut pg_sys::SupportRequestRows) -> Option<()> {
    unsafe {
        let function = is_a(request.node, NodeTag::T_FuncExpr).then(|| &*request.node.cast::<pg_sys::FuncExpr>())?;
        let mut count = nodes::items::<Node>(function.args).nth(1)?;
        if !request.root.is_null() {
            count = pg_sys::estimate_expression_value(request.root, count);
        }
        let count = is_a(count, NodeTag::T_Const).then(|| &*count.cast::<pg_sys::Const>())?;
        request.rows =
            i64::from_datum(count.constvalue, count.constisnull || count.consttype != pg_sys::INT8OID)?.max(1) as f64;
        Some(())
    }
}

/// The names and expressions of a row's columns, if they can stand for it.
unsafe fn columns(root: *mut pg_sys::PlannerInfo, row: *mut Node) -> Result<Vec<(String, *mut Node)>> {
    unsafe {
        let fields = || row::fields(&PgTupleDesc::from_pg_unchecked(pg_sys::get_expr_result_tupdesc(row, false)));
        let Some((query, global)) = root.as_ref().and_then(|root| root.parse.as_ref().zip(root.glob.as_mut())) else {
            return Ok(Vec::new());
        };
        // Grouping sets blank a whole row without blanking its columns, and a row that is grouped
        // by must not be computed a second time.
        if !query.groupingSets.is_null() || (!query.groupClause.is_null() && pg_sys::contain_volatile_functions(row)) {
            return Ok(Vec::new());
        }
        if let Some(made) = nodes::cast::<pg_sys::RowExpr>(row, NodeTag::T_RowExpr) {
            // The plan holds the names of the type's columns, and must go when they change.
            let described = pg_sys::get_typ_typrelid(made.row_typeid);
            if described != pg_sys::InvalidOid {
                global.relationOids = pg_sys::lappend_oid(global.relationOids, described);
            }
            let cells: Vec<*mut Node> = nodes::items(made.args).collect();
            return Ok(fields()?
                .into_iter()
                .filter_map(|field| Some((field.name, *cells.get(field.position)?)))
                .collect());
        }
        if !is_a(row, NodeTag::T_Var) {
            return Ok(Vec::new());
        }
        let whole = *row.cast::<pg_sys::Var>();
        let entry = nodes::items::<Node>(query.rtable)
            .nth((whole.varno as usize).wrapping_sub(1))
            .map(|entry| &*entry.cast::<pg_sys::RangeTblEntry>());
        let is_table = |entry: &pg_sys::RangeTblEntry| {
            entry.rtekind == pg_sys::RTEKind::RTE_RELATION && pg_sys::get_rel_type_id(entry.relid) == whole.vartype
        };
        if whole.varattno != 0 || whole.varlevelsup != 0 || !entry.is_some_and(is_table) {
            return Ok(Vec::new());
        }
        let column = |field: row::Field| {
            let var = pg_sys::copyObjectImpl(row.cast()).cast::<pg_sys::Var>();
            ((*var).varattno, (*var).varattnosyn) = (field.position as i16 + 1, field.position as i16 + 1);
            ((*var).varnosyn, (*var).vartype, (*var).vartypmod, (*var).varcollid) =
                (whole.varno as _, field.type_id, field.modifier, field.collation);
            (field.name, var.cast())
        };
        Ok(fields()?.into_iter().map(column).collect())
    }
}

/// The function `_lrbn_x_of` beside `lrbn_x`, if there is one.
unsafe fn twin(function: Oid, subject: Oid) -> Result<Option<Oid>> {
    unsafe {
        let name = text::to_c(&format!("_{}_of", text::from_c(pg_sys::get_func_name(function))?));
        let schema = pg_sys::get_namespace_name(pg_sys::get_func_namespace(function));
        let types = [pg_sys::TEXTOID, subject, pg_sys::TEXTARRAYOID, pg_sys::ANYOID];
        let found = pg_sys::LookupFuncName(
            list([schema, name].map(|part| pg_sys::makeString(part).cast())),
            4,
            types.as_ptr(),
            true,
        );
        // The right to execute is checked on the function that ends up in the plan.
        let execute = text::datum("EXECUTE")?.datum;
        let may_run = |function: Oid| {
            direct_function_call(pg_sys::has_function_privilege_id, &[Some(function.into()), Some(execute)])
                == Some(true)
        };
        Ok((found != pg_sys::InvalidOid && may_run(function) && may_run(found)).then_some(found))
    }
}

unsafe fn with_columns(request: &pg_sys::SupportRequestSimplify) -> Result<Option<*mut Node>> {
    unsafe {
        let call = *request.fcall;
        let arguments: Vec<*mut Node> = nodes::items::<Node>(call.args).collect();
        let &[model, subject, given] = &arguments[..] else { return Ok(None) };
        if call.funcretset || !types::is_row(pg_sys::exprType(given)) {
            return Ok(None);
        }
        let (names, cells): (Vec<String>, Vec<*mut Node>) = columns(request.root, given)?.into_iter().unzip();
        if !(1..=pg_sys::FUNC_MAX_ARGS as usize - FIXED_ARGUMENTS).contains(&cells.len()) {
            return Ok(None);
        }
        let Some(twin) = twin(call.funcid, pg_sys::exprType(subject))? else { return Ok(None) };
        let names = pg_sys::makeConst(
            pg_sys::TEXTARRAYOID,
            -1,
            pg_sys::DEFAULT_COLLATION_OID,
            -1,
            array::datum(names.into_iter().chain(row::table_of(pg_sys::exprType(given))?))?.datum,
            false,
            false,
        );
        let arguments = list([model, subject, names.cast()].into_iter().chain(cells));
        Ok(Some(
            pg_sys::makeFuncExpr(
                twin,
                call.funcresulttype,
                arguments,
                call.funccollid,
                call.inputcollid,
                call.funcformat,
            )
            .cast(),
        ))
    }
}
