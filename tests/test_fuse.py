"""lrbn_fuse."""

import numpy as np
import pytest
from pytest import approx

from tests.support import (
    CANCELLED,
    DENIED,
    INVALID,
    NO_VARIABLE,
    UNSUPPORTED,
    WRONG_STATE,
    acting_as,
    fails,
    learn,
    messages,
    new_role,
    prob,
    table,
)
from tests.test_extrapolation import load, signs

METHODS = ["donor", "model"]


def fused(variables, columns, implicates=1, method="donor", recipient="r"):
    return (
        f"lrbn_fuse('m', '{recipient}', '{{{variables}}}', {implicates}, '{method}') AS"
        f" f({columns})"
    )


@pytest.fixture
def homes(db):
    """Use rises by 1.1 for each square foot, and with four links that have 1,000 combinations."""
    db.run("SELECT setseed(0.2)")
    db.run(
        """CREATE TABLE homes AS
           SELECT *, round(2000 + 2500 * home + 1500 * heat + 500 * climate + 1000 * ac + 1.1 * area
                           + 2000 * random())::int AS kwh
           FROM (SELECT *, round((700 + 450 * home) * exp(random() - 0.5))::int AS area
                 FROM (SELECT id, floor(random() * 5)::int AS home, floor(random() * 5)::int AS
                 heat,
                              floor(random() * 10)::int AS climate, floor(random() * 4)::int AS ac
                       FROM generate_series(1, 8000) id) a) b"""
    )
    db.run("CREATE TABLE d AS SELECT *, 91 * kwh AS btu FROM homes WHERE id <= 4000")
    db.run("CREATE TABLE r AS SELECT id, home, heat, climate, ac FROM homes WHERE id > 4000")
    learn(db, "d", "r")


def test_each_recipient_gets_one_real_row_in_each_implicate(db, homes):
    columns = "implicate int, id bigint, area int, kwh float8, btu numeric"
    db.run(f"CREATE TABLE f AS SELECT * FROM {fused('area,kwh,btu', columns, 3)}")
    assert db.row("SELECT count(*), count(DISTINCT (implicate, id)), max(implicate) FROM f") == (
        12000,
        12000,
        3,
    )
    assert not db.rows("SELECT area, kwh::int, btu::int FROM f EXCEPT SELECT area, kwh, btu FROM d")
    assert db.one("SELECT count(DISTINCT (id, kwh)) FROM f") > 11000


@pytest.mark.parametrize("method", METHODS)
def test_ties_to_all_links_and_between_the_variables_survive(db, homes, method):
    columns = "home int, heat int, climate int, ac int, area int, kwh int"
    fits = []
    for source in ("d", fused("area,kwh", columns, 10, method)):
        rows = np.array(
            db.rows(f"SELECT 1, home, heat, climate, ac, area, kwh FROM {source}"), float
        )
        means = [np.polyfit(rows[:, link], rows[:, -1], 1)[0] for link in range(1, 5)]
        fits.append((np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0][-1], means))
    assert fits[1][1] == approx([2500 + 1.1 * 450 * 1.04, 1500, 500, 1000], rel=0.15)
    # The model knows two numbers only as a pair, and keeps part of a slope within groups.
    assert fits[1][0] == approx(fits[0][0], abs=0.15) if method == "donor" else fits[1][0] > 0.3


@pytest.mark.parametrize("method", METHODS)
def test_it_follows_setseed(db, homes, method):
    def draw(seed):
        db.run("SELECT setseed(%s)", [seed])
        return db.rows(f"SELECT * FROM {fused('kwh', 'kwh int', 2, method)}")

    assert draw(0.1) == draw(0.1) != draw(0.2)


@pytest.mark.parametrize("method", METHODS)
def test_implicates_vary_as_the_donors_sample_could_have(db, method):
    db.run("CREATE TABLE d AS SELECT i % 4 AS g, i * i % 997 AS y FROM generate_series(1, 500) i")
    db.run("CREATE TABLE r AS SELECT i % 4 AS g FROM generate_series(1, 5000) i")
    learn(db, "d", "r")
    db.run("SELECT setseed(0.3)")
    means = (
        f"SELECT avg(y) FROM {fused('y', 'implicate int, y int', 100, method)} GROUP BY implicate"
    )
    spread = db.one("SELECT stddev(y)::float8 FROM d") * (1 / 500 + 1 / 5000) ** 0.5
    assert db.one(f"SELECT stddev(avg)::float8 FROM ({means}) s") == approx(spread, rel=0.2)


@pytest.mark.parametrize("option", ["weights", "counts"])
def test_donors_are_used_in_proportion_to_their_weights(db, option):
    rows = [(i % 2, i % 5 == 0, 6 if i % 5 == 0 else 1) for i in range(4000)]
    table(db, "d", "g int, y boolean, w int", [*rows, (0, None, 0)])
    db.run("CREATE TABLE r AS SELECT i % 2 AS g FROM generate_series(1, 4000) i")
    learn(db, "d", "r", **{option: {"d": "w"}})
    found = db.row(f"SELECT avg(y::int)::float8, count(y) FROM {fused('y', 'y boolean', 20)}")
    assert found == approx((0.6, 80000), abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_a_child_gets_no_adults_answers(db, method):
    db.run(
        """CREATE TABLE d AS SELECT i % 80 AS age, i % 7 AS region, i % 7 * 100 + i % 11 AS rent,
                  CASE WHEN i % 80 >= 17 THEN i % 3 = 0 END AS smokes
           FROM generate_series(1, 6000) i"""
    )
    db.run("CREATE TABLE r AS SELECT age, region FROM d")
    learn(db, "d", "r")
    source = fused("smokes,rent", "age int, smokes boolean", 3, method)
    assert db.one(f"SELECT count(*) FROM {source} WHERE (age < 17) <> (smokes IS NULL)") == 0


@pytest.mark.parametrize("method", METHODS)
def test_recipients_whom_the_donors_do_not_cover_get_null(db, method):
    db.run(
        "CREATE TABLE d AS SELECT 20 + i % 60 AS age, i % 3 AS y FROM generate_series(1, 3000) i"
    )
    db.run("CREATE TABLE r AS SELECT i % 80 AS age FROM generate_series(1, 3000) i")
    learn(db, "d", "r", population="r")
    source = fused("y", "age int, y int", 1, method)
    with messages(db) as heard:
        assert db.one(f"SELECT count(*) FROM {source} WHERE (age < 20) <> (y IS NULL)") == 0
    assert len(heard.warnings) == 1 and "age" in heard.warnings[0]


@pytest.mark.parametrize("method", METHODS)
def test_a_number_far_beyond_all_that_the_model_saw_gets_null(db, method):
    db.run(
        "CREATE TABLE d AS SELECT 20 + i % 60 AS age, i % 3 AS y FROM generate_series(1, 3000) i"
    )
    db.run("CREATE TABLE r AS SELECT unnest(ARRAY[5, 19, 50, 80, 110]) AS age")
    learn(db, "d")
    source = fused("y", "age int, y int", 1, method)
    assert db.one(f"SELECT array_agg(age ORDER BY age) FROM {source} WHERE y IS NULL") == [5, 110]


def test_a_link_of_many_labels_that_determines_a_variable(db):
    db.run(
        "CREATE TABLE d AS SELECT 'z' || i % 1500 AS zip, 's' || i % 30 AS state, i % 7 AS y"
        " FROM generate_series(1, 6000) i"
    )
    db.run("CREATE TABLE r AS SELECT zip, state AS truth FROM d")
    learn(db, "d", "r", exclude=["truth"])
    assert db.one(
        f"SELECT bool_and(truth = state) FROM {fused('state,y', 'truth text, state text')}"
    )


@pytest.mark.parametrize("method", METHODS)
def test_two_links_that_each_determine_a_variable(db, method):
    db.run("SELECT setseed(0.3)")
    db.run(
        """CREATE TABLE d AS
           SELECT 'z' || z AS zip, 's' || z % 30 AS state, 'p' || p AS product,
                  'k' || p % 20 AS kind
           FROM (SELECT floor(random() * 600)::int AS z, floor(random() * 400)::int AS p
                 FROM generate_series(1, 12000)) x"""
    )
    db.run(
        """CREATE TABLE r AS SELECT 'z' || i % 600 AS zip, 'p' || i / 7 % 400 AS product
           FROM generate_series(1, 3000) i"""
    )
    learn(db, "d")
    source = fused("state,kind", "zip text, state text, product text, kind text", 1, method)
    assert not db.one(
        f"""SELECT count(*) FROM {source} WHERE (zip, state) NOT IN (SELECT zip, state FROM d)
            OR (product, kind) NOT IN (SELECT product, kind FROM d)"""
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_fused_date_is_never_before_a_link_that_it_always_followed(db, method):
    db.run(
        """CREATE TABLE d AS SELECT arrived, arrived + 1 + i % 7 AS departed
           FROM generate_series(0, 2999) i,
                LATERAL (SELECT date '2023-01-01' + i * 13 % 701 AS arrived) x"""
    )
    db.run("CREATE TABLE r AS SELECT arrived FROM d")
    learn(db, "d")
    source = fused("departed", "arrived date, departed date", 1, method)
    assert db.row(
        f"SELECT count(departed), count(*) FILTER (WHERE departed < arrived) FROM {source}"
    ) == (3000, 0)


def test_an_order_among_real_donors_needs_no_margins(db):
    db.run(
        """CREATE TABLE d AS SELECT 20 + i % 60 AS age, 20 + i % 60 - i % 7 AS onset
           FROM generate_series(1, 600) i"""
    )
    db.run("CREATE TABLE r AS SELECT age FROM d")
    learn(db, "d", adjust=False)
    assert db.one(f"SELECT max(onset - age) FROM {fused('onset', 'age int, onset int', 5)}") == 0


def test_a_counted_row_is_as_many_donors(db):
    rows = [("a", "p", 900), ("a", "q", 100), ("b", "p", 200), ("b", "q", 800)]
    table(db, "d", "g text, y text, n int", rows)
    db.run("CREATE TABLE r AS SELECT g FROM d, generate_series(1, 500)")
    learn(db, "d", counts={"d": "n"})
    source = fused("y", "g text, y text", 10)
    found = db.rows(f"SELECT avg((y = 'p')::int)::float8 FROM {source} GROUP BY g ORDER BY g")
    assert [share for (share,) in found] == approx([0.9, 0.2], abs=0.025)


def test_the_implicates_of_a_fused_recipient_are_not_overwritten(db, homes):
    db.run("ALTER TABLE r ADD implicate int")
    with fails(INVALID, "ambiguous"):
        db.run(f"SELECT * FROM {fused('kwh', 'implicate int, kwh int')}")


@pytest.mark.parametrize("method", METHODS)
def test_the_models_ties_across_tables_show(db, method):
    random = np.random.default_rng(2)
    trait = random.random(60_000) < 0.5
    load(db, *(signs(random, trait, 4) for _ in range(3)))
    db.run("CREATE VIEW r AS SELECT s0, s1, s2, s3 FROM b")
    for extrapolate in (True, False):
        learn(db, "a", "b", extrapolate=extrapolate)
        source = fused("y0,y1", "z0 boolean, y0 boolean", 5, method, "b")
        found = db.one(f"SELECT avg(y0::int)::float8 FROM {source} WHERE z0")
        assert found == approx(prob(db, {"y0": True}, {"z0": True}), abs=0.012)
    # The second relation's variables are tied to those that the first gave.
    learn(db, "a", "b")
    found = db.one(
        f"SELECT avg(y0::int)::float8 FROM"
        f" {fused('y0,z0', 'y0 boolean, z0 boolean', 5, method)}"
        f" WHERE z0"
    )
    assert found == approx(prob(db, {"y0": True}, {"z0": True}), abs=0.012)


def test_values_come_as_the_model_reads_them_and_columns_as_they_are(db):
    rows = [
        (i % 2, f"${1 + i % 50},000", ["Yes", "No"][i % 2], 999 if i % 10 == 0 else i % 9)
        for i in range(1000)
    ]
    table(db, "d", "g int, pay text, owns text, hours int", rows)
    db.run(
        """CREATE TABLE r AS SELECT i % 2 AS "G", point(i, 0) AS "x""; --", NULL::int AS hours
           FROM generate_series(1, 400) i"""
    )
    learn(db, "d", missing={"hours": [999]})
    columns = '"x""; --" point, g smallint, pay int, owns boolean, hours int'
    assert db.row(
        f"""SELECT max(pay) % 1000, bool_and(owns = (g = 0)), max(hours), bool_or(hours IS
            NULL), max("x""; --"[0])
            FROM {fused("pay,owns,hours", columns)}"""
    ) == (0, True, 8, True, 400)


def test_donors_need_rights_and_the_model_does_not(db, homes):
    role = new_role(db, "analyst")
    db.run(f'GRANT SELECT ON r TO "{role}"')
    db.run("SELECT lrbn_grant('m', %s)", [role])
    with acting_as(db, role):
        with fails(DENIED, "method => 'model'"):
            db.run(f"SELECT * FROM {fused('kwh', 'kwh int')}")
        assert db.one(f"SELECT count(kwh) FROM {fused('kwh', 'kwh int', 1, 'model')}") == 4000
        with fails(DENIED):
            db.run(f"SELECT * FROM {fused('kwh', 'kwh int', 1, 'model', 'd')}")


@pytest.mark.parametrize(
    "change", ["UPDATE d SET home = 17", "ALTER TABLE d DROP kwh", "DROP TABLE d", "TRUNCATE d"]
)
def test_a_changed_donor_relation_points_to_a_refresh(db, homes, change):
    db.run(change)
    with fails(WRONG_STATE, "lrbn_refresh", "method => 'model'"):
        db.run(f"SELECT * FROM {fused('kwh', 'kwh int')}")


def test_donors_are_read_under_the_settings_that_were_learned_with(db, homes):
    db.run("CREATE VIEW own AS SELECT * FROM d WHERE ac = current_setting('app.tenant')::int")
    db.run("SET app.tenant = 1")
    learn(db, "own", exclude=["ac"], replace=True)
    db.run("SET app.tenant = 2")
    with fails(WRONG_STATE, "app.tenant", "method => 'model'"):
        db.run(f"SELECT * FROM {fused('kwh', 'kwh int')}")


def test_more_donors_than_fit_are_sampled_and_a_long_call_can_be_cancelled(db):
    db.run(
        "CREATE TABLE d AS SELECT i % 4 AS g, i % 4 * 100 + i % 101 AS y"
        " FROM generate_series(1, 50000) i"
    )
    db.run("CREATE TABLE r AS SELECT g FROM d")
    learn(db, "d", "r")
    db.run("SET lrbn.learn_memory = '1MB'")
    assert db.one(f"SELECT avg(y - 100 * g)::float8 FROM {fused('y', 'g int, y int')}") == approx(
        50, abs=4
    )
    db.run("SET statement_timeout = '300ms'")
    with fails(CANCELLED):
        db.run(f"SELECT count(*) FROM {fused('y', 'y int', 1000)}")


def test_bad_calls(db, homes):
    for source, state, names in [
        (fused("kwh", "kwhs int"), NO_VARIABLE, ["kwhs", "kwh"]),
        (fused("kwh", "area int"), NO_VARIABLE, ["area"]),
        (fused("", "id int"), INVALID, ["variables"]),
        (fused("kwh", "kwh int", 0), INVALID, ["implicates"]),
        (fused("kwh", "kwh int", 1, "forest"), INVALID, ["donor", "model"]),
    ]:
        with fails(state, *names):
            db.run(f"SELECT * FROM {source}")


def test_an_imported_model_has_no_donors_but_can_draw_them(db):
    table(db, "t", "g text, y text", [("a", "p")] * 90 + [("a", "q")] * 10 + [("b", "q")] * 100)
    learn(db, "t", model="learned", smoothing=0)
    db.run("SELECT lrbn_import('m', lrbn_export('learned'))")
    db.run("CREATE VIEW r AS SELECT g FROM t")
    with fails(UNSUPPORTED, "method => 'model'"):
        db.run(f"SELECT * FROM {fused('y', 'y text')}")
    query = (
        f"SELECT avg((y = 'p')::int)::float8"
        f" FROM {fused('y', 'g text, y text', 20, 'model')} GROUP BY g ORDER BY g"
    )
    assert [share for (share,) in db.rows(query)] == approx([0.9, 0], abs=0.025)
