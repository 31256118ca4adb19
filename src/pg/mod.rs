//! All that touches PostgreSQL.
//!
//! `sys` wraps the server's C interface and holds the crate's `unsafe` code. `functions` has the
//! bodies of the SQL functions, which `sql/*.sql` declares.

mod aggregate;
mod asker;
mod catalog;
mod functions;
mod fuse;
mod given;
mod jsonb;
mod memo;
mod numeric;
mod progress;
mod relations;
mod settings;
#[allow(unsafe_code)]
mod sys;
mod tenancy;

use pgrx::prelude::*;

pgrx::pg_module_magic!();

#[pg_guard]
pub extern "C-unwind" fn _PG_init() {
    sys::unwind::install(catalog::forget_all);
    settings::define();
    crate::interrupt::install(|| {
        pgrx::check_for_interrupts!();
        progress::tick();
    });
}

sys::call::export! {
    lrbn_learn => functions::learn::learn,
    lrbn_learn_plainly => functions::learn::learn_plainly,
    lrbn_learn_spelled => functions::learn::learn_spelled,
    lrbn_refresh => functions::learn::refresh,
    lrbn_import => functions::learn::import,
    lrbn_grant => functions::manage::grant,
    lrbn_revoke => functions::manage::revoke,
    lrbn_reassign => functions::manage::reassign,
    lrbn_copy => functions::manage::copy,
    lrbn_drop => functions::manage::drop,
    lrbn_prob => functions::ask::prob,
    lrbn_predict => functions::ask::predict,
    lrbn_expect => functions::ask::expect,
    lrbn_map => functions::ask::map,
    lrbn_dist => functions::ask::dist,
    lrbn_joint => functions::ask::joint,
    lrbn_estimate => functions::ask::estimate,
    lrbn_crosstab => functions::tabulate::crosstab,
    lrbn_summary => functions::tabulate::summary,
    lrbn_impute => functions::draw::impute,
    lrbn_fuse => fuse::fuse,
    lrbn_sample => functions::draw::sample,
    lrbn_evaluate => functions::evaluate::evaluate,
    lrbn_evaluate_query => functions::evaluate::evaluate_query,
    lrbn_variables => functions::look::variables,
    lrbn_edges => functions::look::edges,
    lrbn_cpt => functions::look::cpt,
    lrbn_check => functions::look::check,
    lrbn_validate => functions::look::validate,
    lrbn_rank_links => functions::look::rank_links,
    lrbn_diff => functions::look::diff,
    lrbn_export => functions::look::export,
    lrbn_report => functions::look::report,
    lrbn_raise_missing => catalog::raise_missing,
    lrbn_add_row => aggregate::add_row,
    lrbn_combine => aggregate::combine,
    lrbn_serialize => aggregate::serialize,
    lrbn_deserialize => aggregate::deserialize,
    lrbn_finish => aggregate::finish,
    lrbn_role_in => sys::role::input,
    lrbn_role_out => sys::role::output,
    lrbn_role_recv => sys::role::receive,
    lrbn_role_send => sys::role::send,
    lrbn_support => sys::planner::support,
}
