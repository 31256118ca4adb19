"""Schemas, search paths, encodings and settings that lrbn must not depend on."""

import psycopg
import pytest
from pytest import approx

from tests.support import (
    DENIED,
    INVALID,
    NO_MODEL,
    assert_same_model,
    dist,
    encoded_database,
    fails,
    learn,
    messages,
    most_probable,
    predict,
    prob,
    repeated,
    small_table,
    table,
    variables,
)


@pytest.mark.parametrize("schema", ["public", '"My Tools"'])
def test_any_schema_with_an_empty_search_path_and_decoys(db, schema):
    db.run("DROP EXTENSION lrbn")
    db.run(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    db.run(f"CREATE EXTENSION lrbn SCHEMA {schema}")
    small_table(db)
    decoys = db.rows("SELECT relname FROM pg_class WHERE relname ~ '^_?lrbn_' AND relkind ~ '[rv]'")
    for (name,) in decoys:
        db.run(f"CREATE TEMP TABLE {name} (LIKE {schema}.{name})")
    db.run("SET search_path = ''")

    db.run(f"SELECT {schema}.lrbn_learn('public.t')")
    db.run(f"SELECT {schema}.lrbn_learn(ARRAY['public.t'], smoothing => 0)")
    db.run(f"SELECT {schema}.lrbn_refresh('t')")
    db.run(f"SELECT {schema}.lrbn_grant('t', 'public'), {schema}.lrbn_revoke('t', 'public')")
    scored = f"""SELECT avg({schema}.lrbn_prob('t', '{{"a": "x"}}', r)) FROM public.t r"""
    assert db.one(scored) == approx(0.4)
    assert db.one(f"SELECT kl FROM {schema}.lrbn_evaluate('t', 'public.t')") == approx(0, abs=1e-6)
    assert db.one(f"SELECT count(*) FROM {schema}.lrbn_variables") == 2
    assert db.one(f"SELECT count(*) FROM {schema}._lrbn_catalog") == 1
    assert not any(db.rows(f"TABLE pg_temp.{name}") for (name,) in decoys)
    db.run(f"SELECT {schema}.lrbn_drop('t')")
    assert db.rows(f"TABLE {schema}.lrbn_models") == []


def test_operators_early_in_the_search_path_are_not_used(db):
    small_table(db)
    db.run(
        """CREATE FUNCTION trap(text, text) RETURNS boolean LANGUAGE plpgsql
           AS $$ BEGIN RAISE 'the wrong operator ran'; END $$"""
    )
    db.run("CREATE OPERATOR = (LEFTARG = text, RIGHTARG = text, FUNCTION = trap)")
    db.run("SET search_path = public, pg_catalog")
    learn(db, "t", smoothing=0)
    db.run("SELECT lrbn_refresh('m'), lrbn_grant('m', 'public')")
    assert prob(db, {"a": "x"}) == approx(0.4)
    db.run("SELECT lrbn_drop('m')")


@pytest.mark.parametrize(
    "arguments",
    [
        "bytea, int, int, text, text",
        "bytea, int, int, VARIADIC text[]",
        "bytea, anyelement, anyelement, text, text, text DEFAULT ''",
    ],
)
def test_a_namesake_of_the_aggregate_is_never_run(db, arguments):
    small_table(db)
    learn(db, "t", smoothing=0)
    db.run(
        f"""CREATE FUNCTION _lrbn_summarize({arguments}) RETURNS text LANGUAGE plpgsql
            AS $$ BEGIN RAISE WARNING 'the namesake ran'; RETURN NULL; END $$"""
    )
    for call in ("lrbn_learn('t')", "lrbn_refresh('m')", "lrbn_evaluate('m', 't')"):
        with messages(db) as heard, fails(DENIED, "_lrbn_summarize"):
            db.run(f"SELECT {call}")
        assert heard.warnings == []
    db.run("DROP FUNCTION _lrbn_summarize(" + arguments.removesuffix(" DEFAULT ''") + ")")
    db.run("SELECT lrbn_refresh('m')")


@pytest.mark.parametrize("home", ["data", "tools"], ids=["apart", "together"])
def test_renaming_the_schema_of_the_extension_is_refused_or_harmless(db, home):
    db.run("DROP EXTENSION lrbn")
    db.run("CREATE SCHEMA tools; CREATE SCHEMA data; CREATE EXTENSION lrbn SCHEMA tools")
    db.run(f"SET search_path = {home}, tools")
    small_table(db)
    learn(db, "t", smoothing=0)
    try:
        db.run("ALTER SCHEMA tools RENAME TO moved")
    except (psycopg.errors.FeatureNotSupported, psycopg.errors.DependentObjectsStillExist):
        return
    db.run("SET search_path = data, moved")
    db.run("DELETE FROM t WHERE b = 'q'")
    db.run("SELECT lrbn_refresh('m')")
    assert prob(db, {"a": "x"}) == approx(30 / 35)
    learn(db, "t", model="second")
    db.run("SELECT lrbn_grant('m', 'public'), lrbn_revoke('m', 'public')")
    db.run("SELECT lrbn_reassign('m', current_user), lrbn_drop('m')")
    with fails(NO_MODEL):
        db.run("SELECT lrbn_drop('m')")


def test_a_misspelt_setting_is_an_error(db):
    db.run("LOAD 'lrbn'")
    with fails("42602", "lrbn.query_memroy"):
        db.run("SET lrbn.query_memroy = '1GB'")


@pytest.mark.parametrize("call", ["lrbn_learn('slow')", "lrbn_refresh('slow')"])
def test_progress_reports_leave_the_statement_its_query_id(db, call):
    db.run(
        """CREATE VIEW slow AS SELECT i % 2 AS a, i % 3 AS b FROM generate_series(1, 20000) i
           WHERE (SELECT true FROM pg_sleep(0.01))"""
    )
    db.run(
        """CREATE FUNCTION shown() RETURNS text LANGUAGE sql AS $$
               SELECT pg_stat_clear_snapshot();
               SELECT query_id || ' ' || query FROM pg_stat_activity WHERE pid = pg_backend_pid()
           $$"""
    )
    learn(db, "slow", model="slow")
    db.run("SET compute_query_id = on; SET lrbn.progress_interval = '1ms'")
    with messages(db) as heard:
        before, _, after = db.row(f"SELECT shown(), {call}, shown()")
    assert "learning model" in heard.text
    assert before is not None
    assert after == before


def test_the_extension_can_be_made_again_in_a_warm_session(db):
    small_table(db)
    learn(db, "t", smoothing=0)
    assert prob(db, {"a": "x"}) == approx(0.4)
    db.run("DROP EXTENSION lrbn")
    db.run("CREATE EXTENSION lrbn")
    with fails(NO_MODEL):
        prob(db, {"a": "x"})
    db.run("DELETE FROM t WHERE b = 'q'")
    learn(db, "t", smoothing=0)
    assert prob(db, {"a": "x"}) == approx(30 / 35)


def test_output_settings_do_not_change_the_model(db):
    db.run(
        """CREATE TABLE t AS SELECT i % 7 / 3::float8 AS third, (i % 7 * 0.1)::real AS tenth,
                                    'back\\slash' || i % 2 AS label
           FROM generate_series(1, 700) i"""
    )
    learn(db, "t", model="usual")
    db.run("SET extra_float_digits = -12")
    db.run("SET standard_conforming_strings = off")
    db.run("SET bytea_output = escape")
    learn(db, "t", model="unusual")
    db.run("RESET ALL")
    assert_same_model(db, "usual", "unusual")


@pytest.fixture
def latin1(cluster):
    with encoded_database(cluster, "LATIN1") as db:
        yield db


def test_a_latin1_database(latin1):
    db, model = latin1, "marché"
    table(db, model, "café text, année text", repeated({("é", "ñ"): 30, ("ü", "ß"): 70}))
    assert learn(db, model, model=None, smoothing=0, columns=["café", "année"]) == model
    db.run("SELECT lrbn_refresh(%s)", [model])
    assert sorted(variables(db, model)["café"]) == ["é", "ü"]
    assert dist(db, "café", model=model) == approx({"é": 0.3, "ü": 0.7})
    assert predict(db, "année", {"café": "é"}, model=model) == "ñ"
    assert most_probable(db, ["café"], model=model) == {"café": "ü"}
    assert db.one("SELECT bool_and(lrbn_predict('marché', 'année', r) = année) FROM marché r")
    drawn = """SELECT * FROM lrbn_sample('marché', 1, '{"année": "ñ"}') AS s(café text)"""
    assert db.one(drawn) == "é"
    assert "année" in db.one("SELECT lrbn_report('marché')")
    with fails(INVALID, "ø", "café"):
        prob(db, {"café": "ø"}, model=model)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        # A letter and a combining tone mark, whose composed form the encoding lacks.
        ("WIN1258", ["Hu\u00ea\u0301", "H\u00e0 N\u00f4\u0323i"]),
        ("WIN1255", ["\u05e9\u05c1\u05dd", "\u05d1\u05bc\u05df"]),
        ("LATIN5", ["\u0130zmir", "I\u011fd\u0131r"]),
        ("EUC_JP", ["東京", "ｵｵｻｶ"]),
    ],
    ids=["WIN1258", "WIN1255", "LATIN5", "EUC_JP"],
)
def test_labels_come_back_as_the_database_spells_them(cluster, encoding, labels):
    rare, common = labels
    with encoded_database(cluster, encoding) as db:
        table(db, "t", "city text, k int", repeated({(rare, 0): 30, (common, 1): 70}))
        learn(db, "t", smoothing=0)
        assert dist(db, "city") == approx({rare: 0.3, common: 0.7})
        assert prob(db, {"k": 0}, {"city": rare}) == approx(1)
        assert db.one("SELECT bool_and(lrbn_predict('m', 'city', t) = city) FROM t")
        assert db.one("SELECT bool_and(lrbn_predict('m', 'k', t) = k::text) FROM t")
        assert rare in db.one("SELECT lrbn_report('m')")
