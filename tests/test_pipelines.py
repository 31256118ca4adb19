"""A model that is refreshed, copied, compared and asked every night, while its tables change."""

import json
import re

import pytest
from pytest import approx

from tests.cluster import ROOT
from tests.support import (
    DENIED,
    INVALID,
    NAME_TAKEN,
    NO_MODEL,
    NO_VARIABLE,
    acting_as,
    dist,
    estimate,
    fails,
    findings,
    holders,
    learn,
    messages,
    models,
    new_role,
    parameters,
    prob,
    share,
    small_table,
    variables,
)
from tests.test_docs import psql

HOLDERS = {"age_band": 2, "region": 2, "product": 1, "education": 1}


@pytest.fixture
def shop(db):
    for name, own in [("orders", "product"), ("panel", "education")]:
        db.run(
            f"""CREATE TABLE {name} AS
                SELECT 'a' || i % 3 AS age_band, 'r' || i % 2 AS region,
                       '{own[0]}' || (i % 3 + (i % 5 = 0)::int) AS {own}
                FROM generate_series(1, 600) i"""
        )
    return db


def refresh(db):
    with messages(db) as heard:
        db.run("SELECT lrbn_refresh('m')")
    return heard


def diff(db, first="old", second="m"):
    rows = db.rows("SELECT * FROM lrbn_diff(%s, %s)", [first, second])
    return {(kind, subject): (before, after) for kind, subject, before, after, _ in rows}


@pytest.mark.parametrize("options", [{}, {"links": ["age_band", "region"]}])
def test_a_refresh_names_new_columns_and_leaves_them_out(shop, options):
    learn(shop, "orders", "panel", **options)
    before = parameters(shop)
    shop.run("ALTER TABLE orders ADD loaded date DEFAULT '2025-01-01', ADD education text")
    shop.run("ALTER TABLE panel ADD loaded date DEFAULT '2025-01-02'")
    for _ in range(2):
        heard = refresh(shop)
        assert "loaded" in heard.text and "orders.education" in heard.text
        assert holders(shop) == HOLDERS
        assert parameters(shop) == approx(before)
    assert len([line for line in findings(shop) if "loaded" in line]) == 1


def test_a_refresh_keeps_links_between_different_names(shop):
    shop.run("ALTER TABLE panel RENAME age_band TO age")
    learn(shop, "orders", "panel", links=[["orders.age_band", "panel.age"]])
    before = holders(shop)
    shop.run("ALTER TABLE panel ADD age_band int DEFAULT 1")
    refresh(shop)
    assert holders(shop) == before and before["orders.region"] == 1


def test_a_dropped_column_that_was_not_used_is_no_error(shop):
    shop.run("ALTER TABLE orders ADD note text, ADD other text")
    learn(shop, "orders", "panel", exclude=["note", "orders.other"], missing={"note": ["-"]})
    shop.run("ALTER TABLE orders DROP note, DROP other")
    refresh(shop)
    assert holders(shop) == HOLDERS


@pytest.mark.parametrize("column", ["education", "region"])
@pytest.mark.parametrize(
    ("change", "sqlstate"),
    [("ALTER TABLE panel DROP {}", NO_VARIABLE), ("UPDATE panel SET {} = NULL", INVALID)],
)
def test_a_lost_variable_or_link_is_an_error(shop, column, change, sqlstate):
    learn(shop, "orders", "panel")
    shop.run(change.format(column))
    with fails(sqlstate, f'"{column}"', '"panel"'):
        refresh(shop)
    assert holders(shop) == HOLDERS


def test_a_refresh_reads_columns_as_before(db):
    db.run(
        """CREATE TABLE t AS
           SELECT CASE WHEN i % 2 = 0 THEN '25/01/2024' ELSE '03/02/2024' END AS day,
                  'k' || i % 3 AS kind, i % 4 AS store_id, i AS row_key
           FROM generate_series(1, 200) i"""
    )
    learn(db, "t")
    db.run(
        """UPDATE t SET day = replace(day, '25/', '05/'), kind = row_key, store_id = row_key,
                        row_key = 1"""
    )
    refresh(db)
    states = variables(db)
    assert states.keys() == {"day", "kind", "store_id"}
    assert states["day"] == ["2024-01-05", "2024-02-03"]
    assert len(states["kind"]) == len(states["store_id"]) == 200


def test_ignore_leaves_unseen_evidence_out(shop):
    learn(shop, "orders", unseen="ignore")
    refresh(shop)
    event, wanted = {"product": "p1"}, share(shop, "orders", "product = 'p1'", "age_band = 'a1'")
    for region in ["new", ["new", "newer"], {"=": "new"}]:
        assert prob(shop, event, {"age_band": "a1", "region": region}) == approx(wanted)
    everyone = share(shop, "orders", "product = 'p1'")
    assert prob(shop, event, {"region": {"<>": "new"}}) == approx(everyone)
    for band in [["a1", "new"], {"<>": ["a0", "a2", "new"]}]:
        assert prob(shop, event, {"age_band": band}) == approx(wanted)
    with messages(shop) as heard:
        row = "FROM (SELECT 'a1' AS age_band, 'new' AS region) r"
        assert shop.one(f"SELECT lrbn_prob('m', %s, r) {row}", [json.dumps(event)]) == approx(
            wanted
        )
    assert not heard.warnings
    table = "SELECT probability FROM lrbn_crosstab('m', 'product', '{age_band}', %s) WHERE "
    cell = "state = 'p1' AND groups ->> 'age_band' = 'a1'"
    assert shop.one(table + cell, ['{"region": "new"}']) == approx(wanted)


def test_under_ignore_an_unseen_event_never_happens(shop):
    learn(shop, "orders", "panel", unseen="ignore")
    assert prob(shop, {"product": "new"}) == 0
    assert prob(shop, {"product": "new", "region": "r1"}) == 0
    assert estimate(shop, {"product": "new"}, {"education": "e1"}).probability == 0
    assert prob(shop, {"product": {"<>": "new"}}) == approx(1)
    assert prob(shop, {"product": ["new", "p1"]}) == approx(share(shop, "orders", "product = 'p1'"))
    with fails(NO_VARIABLE):
        prob(shop, {"nonesuch": "new"})


@pytest.mark.parametrize(("unseen", "event", "given"), [("ignore", 0, 0.5), ("null", None, None)])
def test_an_unseen_label_as_the_bound_of_a_range(db, unseen, event, given):
    db.run("CREATE TYPE size AS ENUM ('small', 'large')")
    db.run(
        "CREATE TABLE t AS SELECT unnest(enum_range(NULL::size)) AS s FROM generate_series(1, 9)"
    )
    learn(db, "t", unseen=unseen)
    assert prob(db, {"s": {">": "huge"}}) == event
    assert prob(db, {"s": "small"}, {"s": {">": "huge"}}) == approx(given)


@pytest.mark.parametrize(
    "given",
    [
        """'{"a": "new"}'::jsonb""",
        """'{"a": ["x", "new"]}'""",
        """'{"a": {"<>": "new"}}'::json""",
        "(SELECT r FROM (SELECT 'new'::text AS a) r)",
    ],
)
def test_null_makes_every_answer_null(db, given):
    small_table(db)
    db.run("ALTER TABLE t ADD n int DEFAULT 1")
    learn(db, "t", unseen="null")
    calls = ["""prob('m', '{"b": "p"}'""", "predict('m', 'b'", "expect('m', 'n'", "map('m', '{b}'"]
    with messages(db) as heard:
        for call in [*calls, "impute('m', '{b}'", """estimate('m', '{"b": "p"}'"""]:
            assert set(db.row(f"SELECT * FROM lrbn_{call}, {given})")) == {None}
        assert db.rows(f"SELECT * FROM lrbn_dist('m', 'b', {given})") == [("p", None), ("q", None)]
        for call in ["joint('m', '{b}'", "crosstab('m', 'b', '{}'", "summary('m', 'n', '{}'"]:
            assert db.rows(f"SELECT * FROM lrbn_{call}, {given})") == []
        assert db.rows(f"SELECT * FROM lrbn_sample('m', 2, {given}) AS s(b text)") == []
    assert not heard.warnings
    for label in ["new", ["p", "new"], {"<>": "new"}]:
        assert prob(db, {"b": label}) is estimate(db, {"b": label}).probability is None
    assert dist(db, "b", {"a": "x"})["p"] == approx(0.75)


def test_unseen_is_validated_and_is_an_error_by_default(db):
    small_table(db)
    with fails(INVALID, "unseen", "ignore"):
        learn(db, "t", unseen="skip")
    learn(db, "t")
    with fails(INVALID, "new"):
        prob(db, {"a": {"<>": "new"}})


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ("education", ["no link"]),
        ("age_band AS age_group, region", ["age_group"]),
        ("age_band AS age_group, education", ["age_group"]),
        ("age_band AS age_group, 'new' AS region", ["age_group", "new"]),
        ("age_band, age_band AS age_group", []),
        ("region, 1 AS customer", []),
    ],
)
def test_a_doubtful_row_gets_one_warning_for_each_statement(shop, columns, words):
    learn(shop, "orders", "panel")
    call = "lrbn_predict('m', 'product', r)"
    for _ in range(2):
        with messages(shop) as heard:
            shop.run(f"SELECT {call}, {call} FROM (SELECT {columns} FROM panel) r")
        assert len(heard.warnings) == len(words)
        assert all(word in text for word, text in zip(words, heard.warnings, strict=True))


def test_a_copy_is_whole_and_stands_alone(db):
    small_table(db)
    learn(db, "t", seed=4)
    assert db.one("SELECT lrbn_copy('m', 'old')") == "old"
    stored = "SELECT DISTINCT relations, options, rows, learned_at, body FROM _lrbn_catalog"
    assert len(db.rows(stored)) == 1 and diff(db) == {}
    db.run("DELETE FROM t WHERE b = 'q'")
    refresh(db)
    for name in ("old", "m"):
        with fails(NAME_TAKEN, "new_model"):
            db.run("SELECT lrbn_copy('m', %s)", [name])
    assert prob(db, {"a": "x"}, model="old") == approx(0.4)
    db.run("SELECT lrbn_copy('m', 'old', replace => true), lrbn_drop('m'), lrbn_refresh('old')")
    assert prob(db, {"a": "x"}, model="old") == approx(30 / 35)


def test_only_an_owner_copies_and_grants_stay_behind(db):
    small_table(db)
    learn(db, "t")
    reader = new_role(db, "reader")
    with acting_as(db, reader), fails(NO_MODEL):
        db.run("SELECT lrbn_copy('m', 'mine')")
    db.run("SELECT lrbn_grant('m', %s), lrbn_copy('m', 'old')", [reader])
    with acting_as(db, reader):
        assert models(db) == ["m"]
        with fails(DENIED):
            db.run("SELECT lrbn_copy('m', 'mine')")
        with fails(NO_MODEL):
            diff(db)
    db.run("SELECT lrbn_reassign('m', %s), lrbn_copy('m', 'taken')", [reader])
    assert db.one("SELECT owner FROM lrbn_models WHERE model = 'taken'") == "postgres"
    with acting_as(db, reader):
        db.run("SELECT lrbn_copy('m', 'mine')")
        assert models(db) == ["m", "mine"]
        with fails(NAME_TAKEN):
            db.run("SELECT lrbn_copy('m', 'taken', true)")


def test_a_diff_lists_what_moved(db):
    small_table(db)
    learn(db, "t", model="old", required_edges=[["a", "b"]])
    db.run("INSERT INTO t SELECT 'z', NULL FROM generate_series(1, 25)")
    db.run("ALTER TABLE t ADD c int DEFAULT 1")
    learn(db, "t", required_edges=[["b", "a"]], max_parents=1)
    found = diff(db)
    assert None not in found.pop(("edge", "a -> b"))
    wanted = {
        ("variable", "c"): (None, 1),
        ("label", "a = z"): (None, 0.2),
        ("share", "b is NULL"): (0, 0.2),
        ("share", "a = y"): (0.6, 0.48),
        ("share", "a = x"): (0.4, 0.32),
    }
    assert found == {key: approx(figures) for key, figures in wanted.items()}
    sizes = [abs(after - (before or 0)) for before, after in found.values()]
    assert sizes == sorted(sizes, reverse=True)
    assert diff(db, "m", "old")["label", "a = z"] == approx((0.2, None))


def test_a_diff_compares_numbers_over_the_same_bins(db):
    db.run("CREATE TABLE t AS SELECT i % 100 AS n FROM generate_series(1, 1000) i")
    learn(db, "t", model="old", bins={"n": [50]})
    learn(db, "t", bins={"n": [20, 70]})
    assert diff(db) == {}
    db.run("UPDATE t SET n = n + 10")
    refresh(db)
    assert sorted(diff(db).values()) == [approx((0.5, 0.4)), approx((0.5, 0.6))]


def test_a_diff_of_many_labels_is_bounded(db):
    db.run("CREATE TABLE t AS SELECT 'a' || i % 20000 AS x FROM generate_series(1, 60000) i")
    learn(db, "t", model="old")
    db.run("UPDATE t SET x = 'b' || x")
    learn(db, "t")
    *listed, last = db.rows("SELECT kind, finding FROM lrbn_diff('old', 'm')")
    assert len(listed) == 20 and last[0] == "more" and "39,980" in last[1]


def test_a_diff_of_an_imported_model_and_one_of_format_1(db):
    body = (ROOT / "tests" / "fixtures" / "format-1.model").read_bytes()
    db.run("INSERT INTO _lrbn_catalog (model, body) VALUES ('old', %s)", [body])
    bif = "variable a { type discrete [ 2 ] { y, x }; } probability ( a ) { table 0.9, 0.1; }"
    db.run("SELECT lrbn_import('i', %s), lrbn_copy('i', 'm')", ["network n {} " + bif])
    found = diff(db)
    assert found["share", "a = x"] == approx((0.4, 0.1))
    assert found["variable", "b"] == (2, None)
    assert found["edge", "a -> b"][1] is None


def test_the_recipe_for_dbt(cluster, db):
    page = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
    inputs, report = re.findall(r"```jinja\n(.*?)```", page, re.DOTALL)
    hooks = re.findall(r'"(SELECT .*)"', inputs)

    def rendered(model):
        named = re.sub(r"\{\{ ref\('(\w+)'\) \}\}", r"\1", model)
        return re.sub(r"\{\{.*?\}\}", "", named, flags=re.DOTALL)

    psql(cluster, db.name, "\\i shop.sql")
    learn(db, "purchases", "demographics", model="shop", unseen="ignore")
    db.run("DELETE FROM purchases WHERE product = 'laptop'")
    for statement in [rendered(inputs), *hooks, f"CREATE TABLE report AS {rendered(report)}"]:
        db.run(statement)
    products = "SELECT DISTINCT product FROM {} ORDER BY 1"
    assert db.rows(products.format("report")) == db.rows(products.format("purchases"))
    assert diff(db, "shop_before", "shop")["label", "product = laptop"][1] is None
