"""A row as evidence. The planner rewrites some of these calls, which must not change answers."""

import pytest
from pytest import approx

from tests.support import INVALID, NO_VARIABLE, fails, learn, messages, saturated, share, table

EVENT = """'m', '{"bought": true}'"""
PEOPLE = [
    (1, "north", 1, False),
    (2, "south", 2, True),
    (3, None, 3, None),
    (4, "south", None, False),
    (5, None, None, True),
]


@pytest.fixture
def wanted(db):
    """P(bought) for each of `people`, from SQL over the table that the model repeats exactly."""
    db.run("SELECT setseed(0.5)")
    db.run(
        """CREATE TABLE history AS
           SELECT region, tier, random() < tier / 5.0 + (region = 'north')::int / 4.0 AS bought
           FROM (SELECT (ARRAY['north', 'south'])[1 + i % 2] AS region, 1 + i % 3 AS tier
                 FROM generate_series(1, 1200) i) s"""
    )
    learn(db, "history", **saturated(["region", "tier", "bought"]))
    table(db, "people", "id int, region text, tier int, bought boolean", PEOPLE)
    return dict(
        db.rows(
            """SELECT p.id, avg(h.bought::int)::float8 FROM people p JOIN history h
               ON h.region = coalesce(p.region, h.region) AND h.tier = coalesce(p.tier, h.tier)
               GROUP BY p.id"""
        )
    )


def scores(db, source):
    return dict(db.rows(f"SELECT p.id, lrbn_prob({EVENT}, p) FROM {source}"))


@pytest.mark.parametrize(
    "source",
    [
        "people p",
        "(SELECT * FROM people) p",
        "(SELECT * FROM people OFFSET 0) p",
        "(SELECT tier, 'x' AS extra, id, region FROM people) p",
        "(SELECT id, region AS c, tier AS d FROM people) p(id, region, tier)",
        "(SELECT * FROM people WHERE id < 3 UNION ALL SELECT * FROM people WHERE id >= 3) p",
        "(SELECT id, region::char(8), tier::numeric(4, 1) FROM people) p",
        "(SELECT id, region::varchar, tier::float8 FROM people) p",
        "(SELECT id, upper(region) AS region, ' ' || tier AS tier FROM people) p",
        '(SELECT id, region AS "Region", tier::bigint AS "TIER" FROM people) p',
        "(SELECT id, coalesce(region, '') AS region, tier FROM people) p",
        "unnest(ARRAY(SELECT q FROM people q)) p",
        "json_to_recordset((SELECT json_agg(q) FROM people q)) p(id int, region text, tier int)",
        "((SELECT id, region FROM people) a JOIN (SELECT id, tier FROM people) b USING (id)) p",
        "people p JOIN people other ON other.id = 6 - p.id",
    ],
)
def test_any_source_of_rows(db, wanted, source):
    assert scores(db, source) == approx(wanted)


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT id, lrbn_prob({EVENT}, people) FROM people",
        f"SELECT id, lrbn_prob({EVENT}, p.*) FROM people p",
        f"SELECT id, lrbn_prob({EVENT}, to_jsonb(p) - 'id' - 'bought') FROM people p",
        f"SELECT id, lrbn_prob({EVENT}, ROW(id, region, tier, bought)::people) FROM people",
        f"SELECT id, (SELECT lrbn_prob({EVENT}, p)) FROM people p",
        f"SELECT id, s FROM people p, LATERAL lrbn_prob({EVENT}, p) s",
        f"SELECT id, max(lrbn_prob({EVENT}, p)) FROM people p GROUP BY id",
        f"SELECT min(id), lrbn_prob({EVENT}, p) FROM people p GROUP BY p",
        f"SELECT min(id), lrbn_prob({EVENT}, p) FROM people p GROUP BY 2",
        f"SELECT id, max(lrbn_prob({EVENT}, p)) OVER (PARTITION BY id) FROM people p",
        f"WITH p AS MATERIALIZED (TABLE people) SELECT id, lrbn_prob({EVENT}, p) FROM p",
        f"UPDATE people p SET bought = NULL RETURNING id, lrbn_prob({EVENT}, p)",
        f"SELECT id, (lrbn_estimate({EVENT}, p)).probability FROM people p",
        "SELECT id, probability FROM people p, lrbn_dist('m', 'bought', p) WHERE state = 'true'",
        """SELECT id, probability FROM people p, lrbn_joint('m', '{bought}', p)
           WHERE states = '{"bought": true}'""",
        """SELECT id, lrbn_prob(given => p, model => 'm', event => '{"bought": true}')
           FROM people p""",
        """SELECT id, lrbn_prob('m', jsonb_build_object('bought', id > 0), p) FROM people p""",
    ],
)
def test_any_place_in_a_query(db, wanted, query):
    assert dict(db.rows(query)) == approx(wanted)


def test_the_variables_asked_about_are_left_out(db, wanted):
    rows = db.rows(
        """SELECT id, lrbn_predict('m', 'bought', p), lrbn_map('m', '{bought}', p)
           FROM people p"""
    )
    assert {i: (label, best) for i, label, best in rows} == {
        i: (str(p > 0.5).lower(), {"bought": p > 0.5}) for i, p in wanted.items()
    }
    mean = db.one("SELECT avg(tier)::float8 FROM history WHERE region = 'north' AND NOT bought")
    assert db.one("SELECT lrbn_expect('m', 'tier', p) FROM people p WHERE id = 1") == approx(mean)


@pytest.mark.parametrize(
    "source", ["people", "(SELECT id, coalesce(region, 'north') AS region, tier FROM people)"]
)
def test_the_missing_side_of_an_outer_join_is_no_evidence(db, wanted, source):
    rows = db.rows(
        f"""SELECT i, lrbn_prob({EVENT}, p)
            FROM unnest(ARRAY[1, 2, 99]) i LEFT JOIN {source} p ON p.id = i"""
    )
    assert dict(rows) == approx({1: wanted[1], 2: wanted[2], 99: share(db, "history", "bought")})


def test_dropped_and_added_columns(db, wanted):
    db.run("CREATE TABLE altered (junk text, id int, tier text, region text)")
    db.run("INSERT INTO altered SELECT 'junk', id, 'stale', region FROM people")
    db.run("ALTER TABLE altered DROP junk, DROP tier")
    # Stored rows lack the new column, and take its default from the catalog.
    db.run("ALTER TABLE altered ADD tier int DEFAULT 2")
    db.run("UPDATE altered a SET tier = p.tier FROM people p WHERE p.id = a.id AND p.id <> 2")
    assert scores(db, "altered p") == approx(wanted)


def test_a_row_of_over_100_columns(db, wanted):
    padding = ", ".join(f"{k} AS pad{k}" for k in range(150))
    db.run(f"CREATE TABLE wide AS SELECT id, region, {padding}, tier FROM people")
    assert scores(db, "wide p") == approx(wanted)


def test_over_100_columns_of_evidence(db):
    columns = ", ".join(f"(i * {k + 1} + i / 7) % 11 < 5 AS c{k}" for k in range(120))
    db.run(f"CREATE TABLE wide AS SELECT {columns} FROM generate_series(1, 300) i")
    learn(db, "wide", max_parents=1, smoothing=200)
    by_row, by_json = zip(
        *db.rows(
            """SELECT lrbn_prob('m', '{"c110": true}', w),
                      lrbn_prob('m', '{"c110": true}', to_jsonb(w) - 'c110') FROM wide w"""
        ),
        strict=True,
    )
    assert by_row == approx(by_json)

    # With one edge, the answer is a share of the rows that agree on a column past the hundredth.
    learn(
        db,
        "wide",
        max_parents=1,
        smoothing=0,
        required_edges=[["c117", "c110"]],
        forbidden_edges=[["c110", f"c{k}"] for k in range(120) if k != 110],
    )
    found, wanted = zip(
        *db.rows(
            """SELECT lrbn_prob('m', '{"c110": true}', w),
                      avg(c110::int::float8) OVER (PARTITION BY c117) FROM wide w"""
        ),
        strict=True,
    )
    assert found == approx(wanted)


def test_partitions_with_columns_in_another_order(db, wanted):
    db.run("CREATE TABLE parted (id int, region text, tier int) PARTITION BY RANGE (id)")
    db.run("CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (2)")
    db.run("CREATE TABLE high (tier int, region text, id int)")
    db.run("ALTER TABLE parted ATTACH PARTITION high DEFAULT")
    db.run("INSERT INTO parted SELECT id, region, tier FROM people")
    assert scores(db, "parted p") == approx(wanted)


def test_a_view_keeps_working_when_the_model_gains_a_variable(db, wanted):
    learn(db, "history", columns=["region", "bought"], smoothing=0)
    db.run(f"CREATE VIEW scored AS SELECT id, lrbn_prob({EVENT}, p) FROM people p")
    db.run("PREPARE report AS SELECT * FROM scored")
    before = dict(db.rows("EXECUTE report"))
    assert before[3] == approx(share(db, "history", "bought"))
    learn(db, "history", **saturated(["region", "tier", "bought"]))
    assert dict(db.rows("EXECUTE report")) == approx(wanted)


def test_a_plpgsql_record_that_changes_type(db, wanted):
    db.run(
        f"""CREATE FUNCTION score(query text) RETURNS TABLE (who int, p float8)
            LANGUAGE plpgsql AS $$
            DECLARE r record;
            BEGIN
                FOR r IN EXECUTE query LOOP
                    who := r.id;
                    p := lrbn_prob({EVENT}, r);
                    RETURN NEXT;
                END LOOP;
            END $$"""
    )
    db.run("BEGIN")
    for query in ("TABLE people", "SELECT tier, id, region FROM people"):
        assert dict(db.rows("SELECT * FROM score(%s)", [query])) == approx(wanted)
    db.run("COMMIT")


def test_new_in_a_trigger(db, wanted):
    db.run("CREATE TABLE leads (id int, region text, tier int, score float8)")
    db.run(
        f"""CREATE FUNCTION rate() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN NEW.score := lrbn_prob({EVENT}, NEW); RETURN NEW; END $$"""
    )
    db.run("CREATE TRIGGER rate BEFORE INSERT ON leads FOR EACH ROW EXECUTE FUNCTION rate()")
    db.run("INSERT INTO leads SELECT id, region, tier FROM people")
    assert dict(db.rows("SELECT id, score FROM leads")) == approx(wanted)


@pytest.mark.parametrize("timing", ["BEFORE", "AFTER"])
@pytest.mark.parametrize("change", ["UPDATE leads SET id = id", "DELETE FROM leads"])
def test_old_in_a_trigger_has_the_defaults_of_added_columns(db, wanted, timing, change):
    db.run("CREATE TABLE leads AS SELECT 2 AS id")
    db.run("ALTER TABLE leads ADD region text DEFAULT 'south', ADD tier int DEFAULT 2")
    db.run("CREATE TABLE rated (score float8, estimated float8)")
    db.run(
        f"""CREATE FUNCTION rate() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN
                INSERT INTO rated
                VALUES (lrbn_prob({EVENT}, OLD), (lrbn_estimate({EVENT}, OLD)).probability);
                RETURN OLD;
            END $$"""
    )
    db.run(
        f"""CREATE TRIGGER rate {timing} UPDATE OR DELETE ON leads
            FOR EACH ROW EXECUTE FUNCTION rate()"""
    )
    db.run(change)
    assert db.row("TABLE rated") == approx((wanted[2], wanted[2]))


@pytest.mark.parametrize("grouping", ["ROLLUP ({})", "CUBE ({})", "GROUPING SETS (({}), (p.tier))"])
@pytest.mark.parametrize(
    ("row", "source"),
    [
        ("p", "people p"),
        ("ROW(id, region, tier, bought)::people", "people p"),
        ("p", "(people JOIN (SELECT id FROM people) ids USING (id)) p"),
    ],
    ids=["table", "constructor", "join"],
)
def test_a_row_that_a_grouping_set_leaves_out_is_no_evidence(db, wanted, row, source, grouping):
    rows = db.rows(
        f"""SELECT CASE grouping({row}) WHEN 0 THEN min(id) END, lrbn_prob({EVENT}, {row})
            FROM {source} GROUP BY {grouping.format(row)}"""
    )
    wanted[None] = share(db, "history", "bought")
    assert {i for i, _ in rows} == set(wanted)
    assert [p for _, p in rows] == approx([wanted[i] for i, _ in rows])


@pytest.mark.parametrize("kind", ["TYPE", "TABLE"])
def test_a_prepared_statement_follows_renamed_fields(db, wanted, kind):
    db.run(f"CREATE {kind} pair {'AS' * (kind == 'TYPE')} (region text, spare text)")
    db.run(
        f"""PREPARE ask AS
            SELECT lrbn_prob({EVENT}, ROW(region, 'south')::pair) FROM people WHERE id = 1"""
    )
    assert db.one("EXECUTE ask") == approx(share(db, "history", "bought", "region = 'north'"))
    rename = f"ALTER {kind} pair RENAME {'ATTRIBUTE' if kind == 'TYPE' else 'COLUMN'}"
    db.run(f"{rename} region TO former")
    db.run(f"{rename} spare TO region")
    assert db.one("EXECUTE ask") == approx(share(db, "history", "bought", "region = 'south'"))


def test_compressed_values(db, wanted):
    db.run("CREATE TABLE padded (id int, region text, tier int)")
    db.run("INSERT INTO padded SELECT id, region || repeat(' ', 9000), tier FROM people")
    assert scores(db, "padded p") == approx(wanted)


def test_an_unseen_label_gives_null_and_one_warning_for_each_statement(db, wanted):
    db.run("INSERT INTO people VALUES (6, 'atlantis', 1), (7, 'atlantis', 2), (8, 'lemuria', 1)")
    for _ in range(2):
        with messages(db) as heard:
            assert scores(db, "people p") == approx(wanted | {6: None, 7: None, 8: None})
        assert len(heard.warnings) == 1
        assert "atlantis" in heard.warnings[0]
        assert "region" in heard.warnings[0]


def test_statements_sent_together_each_warn_of_an_unseen_label(db, wanted):
    db.run("INSERT INTO people VALUES (6, 'atlantis', 1), (7, 'atlantis', 2)")
    with messages(db) as heard:
        db.run(f"SELECT lrbn_prob({EVENT}, p), lrbn_predict('m', 'bought', p) FROM people p;" * 3)
    assert len(heard.warnings) == 3


@pytest.mark.parametrize("row", ["p", "ROW('north', 1)"])
def test_a_row_with_no_column_in_the_model_is_an_error(db, wanted, row):
    with fails((INVALID, NO_VARIABLE)):
        db.run(f"SELECT lrbn_prob({EVENT}, {row}) FROM (SELECT id FROM people) p")
