"""The public SQL surface. A change here needs an upgrade script."""

GIVEN = "given anycompatible"
LEARN_OPTIONS = (
    "replace boolean, columns text[], exclude text[], population text, weights jsonb, "
    "counts jsonb, bins jsonb, categorical text[], score text, search text, "
    "smoothing double precision, max_parents integer, required_edges text[], "
    "forbidden_edges text[], seed integer, links jsonb, missing jsonb, preserve jsonb, "
    "adjust boolean, margins text[], extrapolate boolean, unseen text, min_count integer"
)

EVENTS = ["event jsonb", "event json", "event text"]
TABLE = f"model text, variable text, by text[], {GIVEN}, level double precision"

ASKING = {
    **{f"lrbn_prob(model text, {event}, {GIVEN})": "double precision" for event in EVENTS},
    f"lrbn_dist(model text, variable text, {GIVEN})": "state, probability",
    f"lrbn_predict(model text, variable text, {GIVEN})": "text",
    f"lrbn_joint(model text, variables text[], {GIVEN})": "states, probability",
    f"lrbn_map(model text, variables text[], {GIVEN})": "jsonb",
    f"lrbn_expect(model text, variable text, {GIVEN})": "double precision",
    **{
        f"lrbn_estimate(model text, {event}, {GIVEN}, level double precision)": (
            "probability, ci_low, ci_high, lower_bound, upper_bound, basis"
        )
        for event in EVENTS
    },
    f"lrbn_crosstab({TABLE})": (
        "groups, state, probability, ci_low, ci_high, lift, total, rows, basis"
    ),
    f"lrbn_summary({TABLE})": (
        "groups, mean, ci_low, ci_high, total, p10, p25, median, p75, p90, rows, basis"
    ),
    f"lrbn_crosstab(model text, variable text, by text[], {GIVEN}, level double precision)": (
        "groups, state, probability, ci_low, ci_high, lift, total, rows, basis"
    ),
    f"lrbn_summary(model text, variable text, by text[], {GIVEN}, level double precision)": (
        "groups, mean, ci_low, ci_high, total, p10, p25, median, p75, p90, rows, basis"
    ),
}
DRAWING = {
    "lrbn_fuse(model text, recipient text, variables text[], implicates integer, method text)": (
        "record"
    ),
    f"lrbn_impute(model text, variables text[], {GIVEN})": "jsonb",
    f"lrbn_sample(model text, n bigint, {GIVEN})": "record",
}
LOOKING = {
    "lrbn_cpt(model text, variable text)": "parents, state, probability, count",
    "lrbn_validate(model text)": "kind, variables, error, noise, finding",
    "lrbn_rank_links(model text, variable text, other text)": (
        "link, alone, beyond_others, narrowing"
    ),
    "lrbn_diff(model text, other text)": "kind, subject, before, after, finding",
    "lrbn_check(model text)": "severity, subject, finding, hint",
    "lrbn_evaluate(model text, relation text)": "rows, log_likelihood, kl",
    f"lrbn_evaluate_query(model text, relation text, variable text, {GIVEN})": "rows, kl, mad",
    "lrbn_export(model text, format text)": "text",
    "lrbn_report(model text)": "text",
}
MANAGING = {
    "lrbn_learn(relation text, others text[])": "text",
    f"lrbn_learn(relations text[], model text, {LEARN_OPTIONS})": "text",
    f"lrbn_learn(relation _lrbn_relation, other text, {LEARN_OPTIONS}, model text)": "text",
    "lrbn_copy(model text, new_model text, replace boolean)": "text",
    "lrbn_import(model text, source text, format text, replace boolean)": "text",
    "lrbn_refresh(model text)": "text",
    "lrbn_drop(model text, if_exists boolean)": "void",
    "lrbn_grant(model text, role text)": "void",
    "lrbn_revoke(model text, role text)": "void",
    "lrbn_reassign(model text, role text)": "void",
}
VIEWS = {
    "lrbn_models": ["model", "owner", "relations", "options", "rows", "learned_at", "size"],
    "lrbn_variables": ["model", "variable", "type", "states", "relations"],
    "lrbn_edges": ["model", "parent", "child", "strength"],
}

MEMBERS = """SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
             AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'lrbn')"""


def public_functions(db, detail):
    """For each signature, the SQL expression `detail` over its row of pg_proc."""
    return dict(
        db.rows(
            f"""SELECT proname || '(' || array_to_string(ARRAY(
                           SELECT proargnames[i] || ' ' || format_type(t, NULL)
                           FROM unnest(proargtypes) WITH ORDINALITY a(t, i)), ', ') || ')', {detail}
                FROM pg_proc WHERE (tableoid, oid) IN ({MEMBERS}) AND proname !~ '^_lrbn_'"""
        )
    )


def test_functions_and_their_results(db):
    results = """coalesce(nullif(array_to_string(proargnames[pronargs + 1:], ', '), ''),
                          format_type(prorettype, NULL))"""
    assert public_functions(db, results) == ASKING | DRAWING | LOOKING | MANAGING


def test_volatility_and_parallel_safety(db):
    marks = public_functions(db, "ARRAY[provolatile::text, proparallel::text]")
    assert {name: marks[name] for name in ASKING} == {name: ["s", "s"] for name in ASKING}
    assert {name: marks[name][0] for name in DRAWING} == dict.fromkeys(DRAWING, "v")
    assert {name: marks[name] for name in MANAGING} == {name: ["v", "u"] for name in MANAGING}


def test_views_and_their_columns(db):
    found = db.rows(
        f"""SELECT relname, ARRAY(SELECT attname::text FROM pg_attribute
                                  WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum)
            FROM pg_class c WHERE (tableoid, oid) IN ({MEMBERS}) AND relname !~ '^_lrbn_'"""
    )
    assert dict(found) == VIEWS


def test_every_public_object_has_a_comment(db):
    comments = public_functions(db, "obj_description(oid, 'pg_proc')")
    for view in VIEWS:
        comments[view] = db.one("SELECT obj_description(%s::regclass, 'pg_class')", [view])
    assert [name for name, comment in comments.items() if not comment] == []


def test_no_function_runs_with_the_rights_of_the_installer(db):
    query = f"SELECT proname FROM pg_proc WHERE (tableoid, oid) IN ({MEMBERS}) AND prosecdef"
    assert db.rows(query) == []


def test_dropping_the_extension_leaves_nothing(db):
    db.run("DROP EXTENSION lrbn")
    names = """SELECT relname FROM pg_class UNION SELECT proname FROM pg_proc
               UNION SELECT typname FROM pg_type"""
    assert db.rows(f"SELECT * FROM ({names}) objects(name) WHERE name ~ 'lrbn'") == []
