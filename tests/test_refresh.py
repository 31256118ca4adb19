"""A refresh reads the rows that the model is about, or else fails and leaves the model alone."""

import hashlib

import pytest
from pytest import approx

from tests.support import (
    STALE_SNAPSHOT,
    WRONG_STATE,
    across_commit,
    dist,
    fails,
    learn,
    new_role,
    prob,
    repeated,
    small_table,
    table,
)

# Ways for `source` to be the 40 rows of `settled`, where a = x, and those of `visits`.
UNION = "CREATE VIEW source AS TABLE settled UNION ALL "
LAYOUTS = {
    "partition": """CREATE TABLE source (LIKE visits) PARTITION BY LIST (a);
                    ALTER TABLE source ATTACH PARTITION settled FOR VALUES IN ('x');
                    ALTER TABLE source ATTACH PARTITION visits FOR VALUES IN ('y')""",
    "child": """CREATE TABLE source AS TABLE settled; ALTER TABLE visits INHERIT source""",
    "view": UNION + "TABLE visits",
    "nested view": f"CREATE VIEW inside AS TABLE visits; {UNION} TABLE inside",
    "sql function": f"""CREATE FUNCTION listed() RETURNS TABLE (a text, b text) STABLE
                        LANGUAGE sql AS 'TABLE public.visits';
                        {UNION} SELECT * FROM listed()""",
    "plpgsql function": f"""CREATE FUNCTION listed() RETURNS TABLE (a text, b text) STABLE
                            LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE public.visits; END';
                            {UNION} SELECT * FROM listed()""",
}
# What puts a new `visits` in the place of the old one, where its name alone does not.
RELINKS = {
    "partition": "ALTER TABLE source ATTACH PARTITION visits FOR VALUES IN ('y')",
    "child": "ALTER TABLE visits INHERIT source",
    "view": LAYOUTS["view"],
    "nested view": LAYOUTS["nested view"],
}
NEW_ROWS = "SELECT 'y' AS a, 'v' || i % 2 AS b FROM generate_series(1, 160) i"


class Reload:
    """A model of 100 rows, and a second connection that makes them 200."""

    def __init__(self, db, layout, method):
        self.writer, self.layout, self.method = db.connect(), layout, method
        table(db, "settled", "a text, b text", [("x", "v0"), ("x", "v1")] * 20)
        table(db, "visits", "a text, b text", [("y", "v0"), ("y", "v1")] * 30)
        if layout == "table":
            self.relation = "visits"
            db.run("INSERT INTO visits TABLE settled")
        else:
            self.relation = "source"
            db.run(LAYOUTS[layout])
        learn(db, self.relation, smoothing=0)

    def begin(self):
        rows = NEW_ROWS + " UNION ALL TABLE settled" * (self.layout == "table")
        self.writer.run("BEGIN")
        if self.method == "truncate":
            self.writer.run(f"TRUNCATE visits; INSERT INTO visits {rows}")
            return
        self.writer.run(f"CREATE TABLE staged AS {rows}")
        self.writer.run("DROP TABLE visits CASCADE; ALTER TABLE staged RENAME TO visits")
        if self.layout in RELINKS:
            self.writer.run(RELINKS[self.layout])

    def readings(self):
        """For each function that reads relations, a call that gives the number of rows read."""

        def learned(db):
            return db.one("SELECT rows FROM lrbn_models")

        evaluation = f"SELECT rows FROM lrbn_evaluate('m', '{self.relation}')"
        return {
            "learn": lambda db: learn(db, self.relation, smoothing=0) and learned(db),
            "refresh": lambda db: db.one("SELECT lrbn_refresh('m')") and learned(db),
            "evaluate": lambda db: db.one(evaluation),
        }


@pytest.fixture(
    params=[(layout, method) for layout in ["table", *LAYOUTS] for method in ("truncate", "swap")],
    ids="-".join,
)
def reload(db, request):
    return Reload(db, *request.param)


def test_reading_waits_for_a_reload_and_then_sees_all_of_it(db, reload):
    for name, read in reload.readings().items():
        reload.begin()
        assert across_commit(reload.writer, db, read) == 200, name
        assert prob(db, {"a": "x"}) == approx(0.2), name


def test_a_snapshot_from_before_a_reload_is_refused(db, reload):
    for read in reload.readings().values():
        db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        db.run("SELECT 1")
        reload.begin()
        reload.writer.run("COMMIT")
        with fails(STALE_SNAPSHOT, "visits"):
            read(db)
        db.run("COMMIT")
        assert prob(db, {"a": "x"}) == approx(0.4)

    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert reload.readings()["refresh"](db) == 200


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_snapshot_taken_while_waiting_for_a_reload_is_refused(db, level):
    reload = Reload(db, "partition", "truncate")
    reload.begin()
    db.run(f"BEGIN ISOLATION LEVEL {level}")
    with fails(STALE_SNAPSHOT, "visits"):
        across_commit(reload.writer, db, reload.readings()["refresh"])


def test_other_writes_and_a_reload_of_ones_own_leave_a_snapshot_good(db):
    reload = Reload(db, "partition", "truncate")
    refresh = reload.readings()["refresh"]
    db.run("CREATE TABLE unrelated (a text)")
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    db.run("SELECT 1")
    reload.writer.run("INSERT INTO visits TABLE visits; TRUNCATE unrelated")
    assert refresh(db) == 100
    db.run(f"TRUNCATE visits; INSERT INTO visits {NEW_ROWS}")
    assert refresh(db) == 200


OURS, THEIRS = "key-5f1c09be", "key-a7d3e642"
SETTING = "current_setting('app.tenant')"
FUNCTION = "CREATE FUNCTION tenant() RETURNS text STABLE "
# Ways to read the setting: what to create first, and an expression for its value.
READERS = {
    "direct": ("", SETTING),
    "optional": ("", "current_setting('app.tenant', true)"),
    "computed name": ("", "current_setting((SELECT 'app.' || lower('TENANT')))"),
    "sql": (FUNCTION + f"LANGUAGE sql AS $$ SELECT {SETTING} $$", "tenant()"),
    "atomic": (FUNCTION + f"BEGIN ATOMIC SELECT {SETTING}; END", "tenant()"),
    "plpgsql": (FUNCTION + f"LANGUAGE plpgsql AS $$ BEGIN RETURN {SETTING}; END $$", "tenant()"),
    "function of a function": (
        f"""CREATE FUNCTION setting(name text) RETURNS text STABLE LANGUAGE plpgsql
            AS $$ BEGIN RETURN current_setting('app.' || name); END $$;
            {FUNCTION} LANGUAGE sql AS $$ SELECT public.setting('tenant') $$""",
        "tenant()",
    ),
    "quoted": (
        FUNCTION + """LANGUAGE sql AS $$ SELECT "current_setting"('app.tenant') $$""",
        "tenant()",
    ),
    "operator": (
        f"""CREATE FUNCTION prefixed(text) RETURNS text STABLE RETURN $1 || {SETTING};
            CREATE OPERATOR @@@ (RIGHTARG = text, FUNCTION = prefixed);
            {FUNCTION} LANGUAGE sql AS $$ SELECT @@@ '' /* show it */ $$""",
        "tenant()",
    ),
    "nested views": (
        f"CREATE VIEW one AS SELECT {SETTING} AS key; CREATE VIEW two AS TABLE one",
        "(SELECT key FROM two)",
    ),
}


@pytest.fixture
def app(db):
    """A connection of an ordinary role for our tenant, whose orders are a quarter tea."""
    counts = {(OURS, "tea"): 25, (OURS, "rice"): 75, (THEIRS, "salt"): 50, (THEIRS, "oil"): 50}
    table(db, "orders", "tenant text, product text", repeated(counts))
    db.run("GRANT SELECT ON orders TO PUBLIC")
    app = db.connect(new_role(db, "app"))
    app.run(f"SET app.tenant = '{OURS}'")
    return app


def learn_through_a_view(app, tenant, model="m"):
    app.run(f"CREATE OR REPLACE VIEW mine AS SELECT product FROM orders WHERE tenant = {tenant}")
    learn(app, "mine", model=model, smoothing=0)


def assert_refresh_is_refused(db, cause="app.tenant"):
    with fails(WRONG_STATE, cause) as caught:
        db.run("SELECT lrbn_refresh('m')")
    assert "key-" not in str(caught.value)
    assert dist(db, "product") == approx({"tea": 0.25, "rice": 0.75})


def assert_refresh_reads_our_rows(db, refresher):
    db.run("INSERT INTO orders SELECT %s, 'tea' FROM generate_series(1, 50)", [OURS])
    refresher.run("SELECT lrbn_refresh('m')")
    assert dist(db, "product") == approx({"tea": 0.5, "rice": 0.5})


@pytest.mark.parametrize("place", ["policy", "view"])
@pytest.mark.parametrize("reader", READERS)
def test_a_refresh_needs_the_settings_that_chose_the_rows(db, app, reader, place):
    definition, tenant = READERS[reader]
    if definition:
        app.run(definition)
    if place == "policy":
        db.run("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
        db.run(f"CREATE POLICY own ON orders USING (tenant = {tenant})")
        learn(app, "orders", columns=["product"], smoothing=0)
    else:
        learn_through_a_view(app, tenant)

    for refresher in (app, db):
        refresher.run(f"SET app.tenant = '{THEIRS}'")
        assert_refresh_is_refused(refresher)
    app.run(f"SET app.tenant = '{OURS}'")
    app.run("SET app.language = 'fr'")
    if reader in ("computed name", "function of a function"):
        # No text shows which setting is read, so every custom one counts.
        assert_refresh_is_refused(app, "app.language")
        app.run("RESET app.language")
    assert_refresh_reads_our_rows(db, app)


def test_a_refreshed_model_still_needs_its_settings(db, app):
    learn_through_a_view(app, SETTING)
    db.run(f"SET app.tenant = '{OURS}'")
    db.run("SELECT lrbn_refresh('m')")
    db.run(f"SET app.tenant = '{THEIRS}'")
    assert_refresh_is_refused(db)


def test_learning_again_takes_the_new_settings(app):
    learn_through_a_view(app, SETTING)
    app.run(f"SET app.tenant = '{THEIRS}'")
    learn(app, "mine", smoothing=0)
    app.run("SELECT lrbn_refresh('m')")
    assert dist(app, "product") == approx({"salt": 0.5, "oil": 0.5})


@pytest.mark.parametrize("tenant", [SETTING, "current_setting('app.tenant', true)"])
def test_a_setting_that_is_no_longer_set(db, app, tenant):
    learn_through_a_view(app, tenant)
    assert_refresh_is_refused(db)


def test_a_setting_that_was_not_set_at_first(db, app):
    learn_through_a_view(app, f"coalesce(current_setting('app.acting_for', true), '{OURS}')")
    app.run(f"SET app.acting_for = '{THEIRS}'")
    assert_refresh_is_refused(app, "app.acting_for")
    assert_refresh_reads_our_rows(db, db)


def test_a_setting_that_was_not_read_at_first(app):
    learn_through_a_view(app, f"'{OURS}'")
    app.run(f"CREATE OR REPLACE VIEW mine AS SELECT product FROM orders WHERE tenant = {SETTING}")
    assert_refresh_is_refused(app)


def test_the_session_user_counts_as_a_setting(db, app):
    role = app.one("SELECT session_user")
    learn_through_a_view(app, f"CASE session_user WHEN '{role}' THEN '{OURS}' ELSE '{THEIRS}' END")
    assert_refresh_is_refused(db, "session_")
    assert_refresh_reads_our_rows(db, app)


@pytest.mark.parametrize(
    "body",
    [
        f"LANGUAGE sql AS $$ SELECT lower('{OURS}') $$",
        f"RETURN lower('{OURS}')",
        f"LANGUAGE plpgsql AS $$ BEGIN RETURN lower('{OURS}'); END $$",
    ],
    ids=["sql", "atomic", "plpgsql"],
)
def test_a_function_that_reads_no_setting_does_not_hinder_a_refresh(db, app, body):
    app.run(FUNCTION + body)
    learn_through_a_view(app, "tenant()")
    db.run(f"SET app.tenant = '{THEIRS}'; SET application_name = 'nightly'; SET work_mem = '9MB'")
    assert_refresh_reads_our_rows(db, db)


def test_the_value_of_a_setting_is_kept_only_as_a_salted_hash(db, app):
    secret = OURS.encode()
    telltales = [secret, *(hashlib.new(name, secret).digest() for name in ("md5", "sha256"))]
    stored = set()
    for _ in range(2):
        learn_through_a_view(app, SETTING)
        # The text of a row has its bytes in hexadecimal.
        row = db.one("SELECT (to_jsonb(c) - 'learned_at')::text FROM _lrbn_catalog c")
        assert OURS not in row
        assert not any(telltale.hex() in row for telltale in telltales)
        stored.add(row)
        app.run("SELECT lrbn_drop('m')")
    assert len(stored) == 2


def learn_through_an_unqualified_name(db, language):
    body = {"sql": "TABLE t", "plpgsql": "BEGIN RETURN QUERY TABLE t; END"}[language]
    small_table(db)
    db.run(
        f"""CREATE FUNCTION public.listed() RETURNS TABLE (a text, b text) STABLE
            LANGUAGE {language} AS '{body}'"""
    )
    db.run("CREATE VIEW public.source AS SELECT * FROM listed()")
    learn(db, "source", smoothing=0)
    db.run("DELETE FROM t WHERE b = 'q'")


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
@pytest.mark.parametrize("path", ["decoys, public", "''"])
def test_functions_find_names_by_the_search_path_of_learning(db, language, path):
    db.run("CREATE SCHEMA data; CREATE SCHEMA decoys; SET search_path = data, public")
    learn_through_an_unqualified_name(db, language)
    db.run("CREATE TABLE decoys.t AS SELECT 'decoy' AS a, b FROM t")
    db.run(f"SET search_path = {path}")
    before = db.one("SHOW search_path")
    db.run("BEGIN")
    db.run("SELECT public.lrbn_refresh('m')")
    assert db.one("SHOW search_path") == before
    db.run("COMMIT; RESET search_path")
    assert dist(db, "a") == approx({"x": 30 / 35, "y": 5 / 35})


@pytest.mark.parametrize("language", ["sql", "plpgsql"])
def test_temporary_tables_of_another_refresher_shadow_nothing(db, language):
    learn_through_an_unqualified_name(db.connect(new_role(db, "owner")), language)
    db.run("CREATE TEMP TABLE t AS SELECT 'decoy' AS a, b FROM t")
    db.run("GRANT SELECT ON pg_temp.t TO PUBLIC")
    db.run("SELECT lrbn_refresh('m')")
    assert dist(db, "a") == approx({"x": 30 / 35, "y": 5 / 35})


def test_a_built_in_setting_that_is_read_by_a_computed_name(db, app):
    app.run("CREATE FUNCTION get(text) RETURNS text STABLE RETURN current_setting($1)")
    app.run(f"SET application_name = '{OURS}'")
    learn_through_a_view(app, "get('application_name')")
    app.run(f"SET application_name = '{THEIRS}'")
    assert_refresh_is_refused(app, "application_name")


def test_a_rewritten_table_that_the_model_does_not_read_is_no_error(db):
    db.run("CREATE TABLE t AS SELECT i % 2 AS a FROM generate_series(1, 10) i")
    db.run("CREATE TABLE unrelated AS TABLE t")
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    db.run("SELECT 1")
    db.connect().run("VACUUM FULL unrelated")
    db.run("TABLE unrelated")
    assert learn(db, "t") == "m"
