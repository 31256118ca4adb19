"""A model repeats what the rows of a relation say: its shares, its means and its NULL groups."""

import itertools
import math

import pytest
from pytest import approx

from tests.cluster import ROOT
from tests.support import (
    INVALID,
    NO_VARIABLE,
    dist,
    edges,
    estimate,
    expect,
    fails,
    findings,
    joint,
    learn,
    messages,
    most_probable,
    new_role,
    own_server,
    predict,
    prob,
    repeated,
    share,
    small_table,
    table,
)

IS_NULL = {"is": None}
# With no edges, only the margins can tie one variable to another.
NO_EDGES = {"max_parents": 0}


def generate(db, name, query):
    db.run("SELECT setseed(0.25)")
    db.run(f"CREATE TABLE {name} AS {query}")


@pytest.fixture
def people(db):
    """Every two of these columns are related, and `w` favours the old."""
    generate(
        db,
        "people",
        """SELECT 'r' || floor(2 * u + 2 * random()) AS region,
                  'j' || floor(2 * u + random()) AS job,
                  random() < 0.2 + 0.6 * u AS owner,
                  20 + floor(25 * u + 25 * random())::int AS age,
                  round(exp(2 + u + 4 * random() ^ 3)::numeric, 2)::float8 AS spend,
                  1 + floor(3 * u)::int AS w
           FROM (SELECT random() AS u FROM generate_series(1, 12000)) hidden""",
    )


def shares(db, relation, names, weight="1"):
    """The joint table of some columns by GROUP BY, in the form that `joint` gives."""
    labels = ", ".join(f"{name}::text" for name in names)
    rows = db.rows(
        f"""SELECT {labels}, (sum({weight}) / sum(sum({weight})) OVER ())::float8
            FROM {relation} GROUP BY {", ".join(names)}"""
    )
    return {row[:-1]: row[-1] for row in rows}


def labelled(db, names, model="m"):
    return {
        tuple(str(state).lower() for state in cell): p
        for cell, p in joint(db, names, model=model).items()
    }


def averages(db, relation, number, by, weight="1"):
    query = f"SELECT {by}, sum({weight} * {number})::float8 / sum({weight}) FROM {relation}"
    return dict(db.rows(f"{query} GROUP BY 1"))


def assert_means(db, relation, number, by, weight="1"):
    deviation = db.one(f"SELECT stddev({number})::float8 FROM {relation}")
    truth = averages(db, relation, number, by, weight)
    answers = {group: expect(db, number, {by: group}) for group in truth}
    assert answers == approx(truth, abs=0.001 * deviation)


# Two columns


@pytest.mark.parametrize("options", [{}, NO_EDGES], ids=["default", "no edges"])
@pytest.mark.parametrize("kind", [None, "weights", "counts"])
def test_pairs_and_means_are_those_of_group_by(db, people, kind, options):
    learn(db, "people", **options, **({kind: {"people": "w"}} if kind else {"exclude": ["w"]}))
    weight = "w" if kind else "1"
    for pair in itertools.combinations(["region", "job", "owner"], 2):
        assert labelled(db, pair) == approx(shares(db, "people", pair, weight), abs=1e-4)
    for number, by in itertools.product(["age", "spend"], ["region", "job", "owner"]):
        assert_means(db, "people", number, by, weight)


def test_a_threshold_inside_a_bin_is_counted(db, people):
    learn(db, "people", exclude=["w"], bins={"age": [30, 45, 60]}, **NO_EDGES)
    for age in (33, 41, 52):
        event, given = f"age >= {age}", "job = 'j2'"
        answer = prob(db, {"age": {">=": age}}, {"job": "j2"})
        assert answer == approx(share(db, "people", event, given), abs=1e-3)
        answer = prob(db, {"job": "j2"}, {"age": {">=": age}})
        assert answer == approx(share(db, "people", given, event), abs=1e-3)


def test_a_single_value_selects_its_own_rows(db):
    generate(
        db,
        "pupils",
        """SELECT i % 70 AS age, i % 70 = 6 AS starts_school,
                  least(70 + 7 * (i % 70), 175) + i % 3 AS height
           FROM generate_series(1, 6300) i""",
    )
    learn(db, "pupils")
    assert prob(db, {"starts_school": True}, {"age": 6}) == approx(1, abs=0.01)
    assert prob(db, {"starts_school": True}, {"age": 5}) == approx(0, abs=0.01)
    assert expect(db, "height", {"age": 1}) == approx(78, abs=0.1)
    for one_year in (1, {">=": 1, "<": 2}):
        assert prob(db, {"height": {">=": 110}}, {"age": one_year}) == approx(0, abs=0.05)


def test_a_single_value_keeps_its_own_rows_beside_much_other_evidence(db):
    generate(
        db,
        "t",
        """SELECT i % 80 AS age, least(10 + 4 * (i % 80), 80) + 5 * random() AS weight,
                  least(60 + 6 * (i % 80), 170) + 5 * random() AS height,
                  'r' || floor(6 * random()) AS region, 'j' || floor(6 * random()) AS job,
                  random() < 0.5 AS owner
           FROM generate_series(1, 20000) i""",
    )
    learn(db, "t", bins={"age": [10, 20, 40, 60]})
    given = {"age": 1, "region": "r1", "job": "j1", "owner": True}
    assert expect(db, "weight", given) == approx(16.5, abs=1)
    drawn = """lrbn_sample('m', 2000, '{"age": 1}') AS s(height float8, weight float8)"""
    assert db.row(f"SELECT avg(height), avg(weight) FROM {drawn}") == approx((68.5, 16.5), abs=1)


def test_a_range_within_a_piece_is_named_and_its_interval_holds_the_truth(db):
    generate(
        db,
        "t",
        """SELECT date '2020-01-01' + i % 2000 AS day, i % 2000 = 410 AS promo
           FROM generate_series(1, 100000) i""",
    )
    learn(db, "t")
    answer = estimate(db, {"promo": True}, {"day": {">=": "2021-02-14", "<=": "2021-02-15"}})
    assert answer.ci_low <= 0.5 <= answer.ci_high
    assert "the range of day cuts a piece" in answer.basis
    assert "stands for" in estimate(db, {"promo": True}, {"day": "2021-02-14"}).basis


def test_a_month_of_dates_has_its_own_share(db):
    generate(
        db,
        "sales",
        """SELECT sold, copy <= CASE extract(month FROM sold) WHEN 7 THEN 16 ELSE 2 END AS fan
           FROM (SELECT date '2021-01-01' + d AS sold FROM generate_series(0, 1094) d) days,
                generate_series(1, 40) copy""",
    )
    learn(db, "sales")
    for month, truth in {6: 0.05, 7: 0.4, 8: 0.05}.items():
        days = {">=": f"2022-0{month}-01", "<": f"2022-0{month + 1}-01"}
        assert prob(db, {"fan": True}, {"sold": days}) == approx(truth, abs=5 / 1200)
    assert prob(db, {"fan": True}, {"sold": "2022-07-14"}) == approx(0.4, abs=0.01)


def test_a_weighted_survey_keeps_its_gaps_between_groups(db, shared_data):
    db.load_csv("survey", shared_data / "tables" / "nhanes.csv")
    learn(db, "survey", weights={"survey": "wtmec2yr"})
    groups = db.rows(
        """SELECT race1, sum(w * (bmi >= 30)::int) / sum(w), sum(w) ^ 2 / sum(w * w),
                  sum(w * (bmi >= 30)::int) FILTER (WHERE age >= 20)
                      / sum(w) FILTER (WHERE age >= 20)
           FROM survey, LATERAL (SELECT wtmec2yr::float8 AS w) weight
           WHERE bmi IS NOT NULL GROUP BY 1"""
    )
    obese = {"bmi": {">=": 30}}
    for race, of_all, rows, of_adults in groups:
        assert prob(db, obese, {"race1": race}) == approx(of_all, abs=5 / rows)
        adults = estimate(db, obese, {"race1": race, "age": {">=": 20}})
        assert adults.ci_low <= of_adults <= adults.ci_high


# Means and histograms


def test_each_product_has_its_own_price_however_long_the_tail(db):
    generate(
        db,
        "lines",
        """SELECT 'p' || p AS product, round(5000 / p ^ 1.2::numeric, 2)::float8 AS price
           FROM generate_series(1, 400) p, generate_series(1, 50)""",
    )
    learn(db, "lines")
    assert_means(db, "lines", "price", "product")
    assert prob(db, {"price": {">": 4999}}, {"product": "p1"}) == approx(1, abs=0.01)


def test_drawn_and_imputed_prices_are_those_of_their_product(db):
    generate(
        db,
        "lines",
        """SELECT 'p' || i % 100 AS product, 10 + 3 * (i % 100) AS price
           FROM generate_series(1, 5000) i""",
    )
    learn(db, "lines", **NO_EDGES)
    is_right = "price = 10 + 3 * substr(product, 2)::int"
    drawn = "lrbn_sample('m', 2000) AS s(product text, price int)"
    found = db.row(f"SELECT bool_and({is_right}), count(DISTINCT product) FROM {drawn}")
    assert found == (True, 100)
    imputed = """SELECT product, (lrbn_impute('m', '{price}', l) ->> 'price')::int AS price
                 FROM lines l"""
    assert db.one(f"SELECT bool_and({is_right}) FROM ({imputed}) filled")


def test_a_histogram_leaves_a_wide_gap_empty(db):
    generate(
        db,
        "t",
        """SELECT CASE WHEN i % 100 < 3 THEN 9000 ELSE 0 END + 100 * random() AS amount
           FROM generate_series(1, 3000) i""",
    )
    learn(db, "t")
    assert prob(db, {"amount": {">": 200, "<": 8900}}) == approx(0, abs=1e-9)
    assert prob(db, {"amount": {">": 5000}}) == approx(0.03, abs=1e-6)


@pytest.fixture
def salaries(db):
    """Gives all means by zip and by state, for some salaries of the three people of zip z0."""

    def salaries(*private):
        db.run("DROP TABLE IF EXISTS pay")
        generate(
            db,
            "pay",
            """SELECT 'z' || z AS zip, 's' || z / 4 AS state, 1000 + 4000 * random() AS salary
               FROM generate_series(1, 11) z, generate_series(1, 100 + 20 * z)""",
        )
        for salary in private:
            db.run("INSERT INTO pay VALUES ('z0', 's0', %s)", [salary])
        db.run("INSERT INTO pay SELECT 'z0', 's0', NULL FROM generate_series(1, 20)")
        learn(db, "pay", bins={"salary": [3000]})
        groups = [("zip", f"z{z}") for z in range(12)] + [("state", f"s{s}") for s in range(3)]
        return {group: expect(db, "salary", {by: group}) for by, group in groups}

    return salaries


def test_under_five_known_values_have_no_exact_mean(db, salaries):
    means = salaries(4900, 4950, 4970)
    assert means["z0"] != approx(4940, abs=5)
    truth = averages(db, "pay", "salary", "zip")
    assert means["z11"] == approx(truth["z11"], abs=1)


def test_their_mean_does_not_follow_by_subtraction(db, salaries):
    means = salaries(4900, 4950, 4970)
    known = dict(db.rows("SELECT zip, count(salary) FROM pay WHERE state = 's0' GROUP BY 1"))
    others = sum(means[zip_] * rows for zip_, rows in known.items() if zip_ != "z0")
    assert (means["s0"] * sum(known.values()) - others) / 3 != approx(4940, abs=5)


def test_five_known_values_have_an_exact_mean(db, salaries):
    assert salaries(4900, 4950, 4970, 4930, 4950)["z0"] == approx(4940, abs=1)


def test_the_only_person_of_an_age_has_no_exact_salary(db):
    generate(
        db,
        "pay",
        """SELECT 20 + i % 50 AS age, 1000 + 100 * (i % 41) AS salary
           FROM generate_series(1, 4100) i
           UNION ALL SELECT 77, 3217""",
    )
    learn(db, "pay", bins={"age": [40, 60], "salary": [2500]})
    for age in (77, {">": 75}):
        assert expect(db, "salary", {"age": age}) != approx(3217, abs=5)
    answer = estimate(db, {"salary": {">": 3210, "<": 3220}}, {"age": {">": 75}})
    assert answer.probability < 0.5
    assert answer.basis == "fitted to pairs in pay"
    assert estimate(db, {"salary": {"<": 2000}}, {"age": 30}).basis == "counted in pay"


# Columns that others determine


def test_a_look_up_is_exact_at_any_number_of_labels(db):
    generate(
        db,
        "places",
        """SELECT 'street' || i % 4800 AS street, 'ward' || i % 1200 AS ward
           FROM generate_series(1, 48000) i""",
    )
    learn(db, "places")
    assert prob(db, {"ward": "ward5"}, {"street": "street1205"}) == approx(1, abs=1e-6)
    assert prob(db, {"street": "street1205"}, {"ward": "ward5"}) == approx(0.25, abs=1e-6)


def test_a_chain_of_look_ups_is_exact(db):
    columns = ", ".join(f"'{name}' || i % 1800 AS {name}" for name in "abcd")
    generate(db, "codes", f"SELECT {columns} FROM generate_series(1, 36000) i")
    learn(db, "codes")
    for event, given in itertools.permutations("abcd", 2):
        assert prob(db, {event: f"{event}9"}, {given: f"{given}9"}) == approx(1, abs=1e-6)


def test_check_names_a_strong_edge_that_a_limit_removed(db):
    # Each origin has two destinations and the reverse, so neither is a look-up of the other.
    generate(
        db,
        "trips",
        """SELECT 'o' || i % 3000 AS origin, 'd' || (i + i / 3000 % 2) % 3000 AS destination
           FROM generate_series(0, 119999) i""",
    )
    learn(db, "trips")
    assert not edges(db)
    assert any("origin" in line and "destination" in line for line in findings(db))
    assert prob(db, {"destination": "d8"}, {"origin": "o7"}) == approx(0.5, abs=1e-3)


def test_check_names_the_direct_ties_of_a_chain_that_lost_its_edges(db):
    # z copies x, and y copies z, so x and y are tied only through z.
    copy = "CASE WHEN random() < 0.8 THEN {} ELSE 'k' || floor(random() * 2500) END"
    generate(
        db,
        "chain",
        f"""SELECT a AS x, b AS z, {copy.format("b")} AS y
            FROM (SELECT a, {copy.format("a")} AS b
                  FROM generate_series(1, 50000) i, concat('k', i % 2500) a OFFSET 0) t""",
    )
    learn(db, "chain")
    named = [{name for name in "xyz" if f'"{name}"' in line} for line in findings(db)]
    assert {"x", "z"} in named and {"y", "z"} in named and {"x", "y"} not in named


def test_intervals_hold_for_pairs_that_have_no_margin(db):
    listed = ", ".join(f"floor((h + random()) * 5)::int2 AS c{n}" for n in range(400))
    generate(
        db, "wide", f"SELECT {listed} FROM (SELECT random() h FROM generate_series(1, 2000)) s"
    )
    learn(db, "wide")
    held = []
    for first, second in itertools.combinations(range(12), 2):
        found = estimate(db, {f"c{first}": {">=": 5}}, {f"c{second}": {">=": 5}})
        if "network alone" in found.basis:
            truth = share(db, "wide", f"c{first} >= 5", f"c{second} >= 5")
            held.append(found.ci_low <= truth <= found.ci_high)
    assert len(held) >= 10 and sum(held) >= 0.9 * len(held)


def test_an_effect_of_the_state_is_carried_across_tables_beside_its_zips(db):
    generate(
        db,
        "lines",
        """SELECT 'z' || z AS zip, 's' || z / 50 AS state, 'c' || c AS category,
                  'p' || c * 40 + floor(40 * random() ^ 2) AS product
           FROM (SELECT z, CASE WHEN random() < CASE WHEN z < 200 THEN 0.2 ELSE 0.03 END THEN 0
                                ELSE 1 + floor(19 * random()) END AS c
                 FROM generate_series(0, 999) z, generate_series(1, 60)) drawn""",
    )
    generate(
        db,
        "panel",
        """SELECT 's' || s AS state, i <= CASE WHEN s < 4 THEN 120 ELSE 10 END AS surfer
           FROM generate_series(0, 19) s, generate_series(1, 200) i""",
    )
    learn(db, "lines", "panel")
    within = share(db, "lines", "category = 'c0'", "state = 's0'")
    assert prob(db, {"category": "c0"}, {"state": "s0"}) == approx(within, abs=1e-3)
    joined = db.one(
        """SELECT avg(bought)::float8 FROM panel JOIN
               (SELECT state, avg((category = 'c0')::int) AS bought FROM lines GROUP BY 1) states
               USING (state) WHERE surfer"""
    )
    assert prob(db, {"category": "c0"}, {"surfer": True}) == approx(joined, abs=0.003)


# Three columns


def test_a_weak_effect_in_a_subgroup_lies_inside_the_interval(db):
    generate(
        db,
        "t",
        """SELECT age, kind, 14 + least(age, 25) / 2.0 + 12 * random()
                  + CASE WHEN kind = 'k0' AND age >= 25 THEN 1.3 ELSE 0 END AS mass
           FROM (SELECT floor(80 * random())::int AS age, 'k' || floor(7 * random()) AS kind
                 FROM generate_series(1, 3000)) drawn""",
    )
    learn(db, "t")
    answer = estimate(db, {"mass": {">=": 33}}, {"kind": "k0", "age": {">=": 25}})
    truth = share(db, "t", "mass >= 33", "kind = 'k0' AND age >= 25")
    assert answer.ci_low <= truth <= answer.ci_high


def test_all_functions_agree_and_a_triple_sums_to_its_pairs(db, people):
    learn(db, "people", exclude=["w"], max_parents=1)
    names = ["region", "job", "owner"]
    cells = labelled(db, names)
    for first, second in itertools.combinations(range(3), 2):
        summed = {}
        for cell, p in cells.items():
            summed[cell[first], cell[second]] = summed.get((cell[first], cell[second]), 0) + p
        counted = shares(db, "people", [names[first], names[second]])
        assert summed == approx(dict.fromkeys(summed, 0) | counted, abs=1e-3)

    given = {"region": "r1", "owner": True}
    jobs = dist(db, "job", given)
    total = sum(cells.get(("r1", job, "true"), 0) for job in jobs)
    for job, p in jobs.items():
        assert prob(db, {"job": job}, given) == approx(p, abs=1e-6)
        assert estimate(db, {"job": job}, given).probability == approx(p, abs=1e-6)
        assert cells.get(("r1", job, "true"), 0) / total == approx(p, abs=1e-4)
    assert predict(db, "job", given) == max(jobs, key=jobs.get)
    assert most_probable(db, ["job"], given) == {"job": max(jobs, key=jobs.get)}


@pytest.fixture
def parity(db):
    """Any two columns are independent, and together they tell the third nine times in ten."""
    cells = itertools.product((0, 1), repeat=3)
    counts = {(f"a{a}", f"b{b}", f"c{c}"): 900 if a ^ b == c else 100 for a, b, c in cells}
    table(db, "t", "a text, b text, c text", repeated(counts))


def test_a_table_that_the_model_misses_is_named_and_widens_the_interval(db, parity):
    learn(db, "t", **NO_EDGES)
    answer = estimate(db, {"c": "c0"}, {"a": "a0", "b": "b0"})
    assert answer.ci_low <= 0.9 <= answer.ci_high + 1e-3
    assert any(
        "preserve" in (hint or "") for (hint,) in db.rows("SELECT hint FROM lrbn_check('m')")
    )


def test_a_preserved_table_is_met_as_a_pair_is_also_after_a_refresh(db, parity):
    learn(db, "t", preserve=[["c", "a", "b"]], **NO_EDGES)
    assert joint(db, "abc") == approx(shares(db, "t", "abc"), abs=1e-6)
    assert prob(db, {"c": "c0"}, {"a": "a0", "b": "b0"}) == approx(0.9, abs=1e-6)
    assert not any("preserve" in line for line in findings(db))

    db.run("INSERT INTO t SELECT 'a0', 'b0', 'c1' FROM generate_series(1, 500)")
    db.run("SELECT lrbn_refresh('m')")
    assert prob(db, {"c": "c0"}, {"a": "a0", "b": "b0"}) == approx(0.6, abs=1e-6)


def test_a_preserved_table_is_counted_at_any_number_of_labels(db):
    generate(
        db,
        "t",
        """SELECT 'a' || a AS a, 'b' || b AS b, 'c' || (a + b * k) % 150 AS c
           FROM generate_series(0, 149) a, generate_series(0, 149) b, generate_series(1, 2) k""",
    )
    learn(db, "t", preserve=[list("abc")], **NO_EDGES)
    answer = estimate(db, {"c": "c12"}, {"a": "a5", "b": "b7"})
    assert (answer.probability, answer.basis) == (approx(0.5), "counted in t")
    wanted = share(db, "t", "c = 'c12'", "a IN ('a5', 'a6') AND b IN ('b7', 'b3')")
    assert prob(db, {"c": "c12"}, {"a": ["a5", "a6"], "b": ["b7", "b3"]}) == approx(wanted)


def test_a_table_inside_a_preserved_one_is_counted(db, parity):
    db.run("CREATE TABLE wider AS SELECT t.*, d FROM t, unnest('{d0,d1}'::text[]) d")
    learn(db, "wider", preserve=[list("abcd")], **NO_EDGES)
    answer = estimate(db, {"c": "c0"}, {"a": "a0", "b": "b0"})
    assert (answer.probability, answer.basis) == (approx(0.9), "counted in wider")


@pytest.mark.parametrize(
    "preserve", ["a", {"a": "b"}, ["a", "b", "c"], [[]], [["a", "b", 3]], [["a", "b", None]]]
)
def test_preserve_must_be_lists_of_names(db, parity, preserve):
    with fails(INVALID, "preserve"):
        learn(db, "t", preserve=preserve)


def test_preserve_needs_known_variables_of_one_relation_and_margins(db, parity):
    with fails(NO_VARIABLE, "absent"):
        learn(db, "t", preserve=[["a", "b", "absent"]])
    db.run("CREATE VIEW other AS SELECT a, c AS d FROM t")
    with fails(INVALID):
        learn(db, "t", "other", preserve=[["b", "c", "d"]])
    with fails(INVALID, "preserve", "adjust"):
        learn(db, "t", preserve=[["a", "b", "c"]], adjust=False)


# The bare network


def product_of_tables(db, names, model="m"):
    tables = {
        name: db.rows("SELECT parents, state, probability FROM lrbn_cpt(%s, %s)", [model, name])
        for name in names
    }

    def factor(name, cell):
        [p] = (
            p
            for parents, state, p in tables[name]
            if state == cell[name] and (parents or {}).items() <= cell.items()
        )
        return p

    states = [sorted({state for _, state, _ in tables[name]}) for name in names]
    return {
        cell: math.prod(factor(name, dict(zip(names, cell, strict=True))) for name in names)
        for cell in itertools.product(*states)
    }


@pytest.fixture
def triangle(db):
    """Three related columns, of whose three pairs a tree must drop one."""
    counts = dict(zip(itertools.product("xy", repeat=3), [9, 3, 2, 2, 3, 1, 2, 8], strict=True))
    table(db, "t", "a text, b text, c text", repeated(counts) * 50)


@pytest.mark.parametrize("options", [{"adjust": False}, {"smoothing": 1}], ids=str)
def test_a_bare_network_answers_with_the_product_of_its_tables(db, triangle, options):
    learn(db, "t", max_parents=1, **options)
    assert joint(db, "abc") == approx(product_of_tables(db, "abc"), abs=1e-6)
    pairs = itertools.combinations("abc", 2)
    assert any(joint(db, pair) != approx(shares(db, "t", pair), abs=0.01) for pair in pairs)


def test_smoothing_keeps_the_margins_if_they_are_asked_for(db, triangle):
    learn(db, "t", max_parents=1, smoothing=1, adjust=True)
    for pair in itertools.combinations("abc", 2):
        assert joint(db, pair) == approx(shares(db, "t", pair), abs=1e-6)


@pytest.mark.parametrize("adjust", [True, False])
def test_an_export_is_the_bare_network(db, triangle, adjust):
    learn(db, "t", max_parents=1, adjust=adjust)
    db.run("SELECT lrbn_import('copy', lrbn_export('m', 'bif'), 'bif')")
    assert joint(db, "abc", model="copy") == approx(product_of_tables(db, "abc"), abs=1e-6)


# The same answers however the rows are read


def some_answers(db, model):
    answers = [prob(db, {"owner": True}, {"age": age}, model) for age in range(30, 60, 3)]
    for job in ("j0", "j1", "j2"):
        answers += [
            expect(db, "spend", {"job": job}, model),
            prob(db, {"spend": {">": 37}}, {"job": job}, model),
            prob(db, {"owner": True}, {"job": job, "region": "r2"}, model),
        ]
    return answers


def learn_people(db, relation, model):
    preserve = [["region", "job", "owner"]]
    learn(db, relation, model=model, weights={relation: "w"}, preserve=preserve)


def test_little_memory_gives_the_same_answers(db, people):
    learn_people(db, "people", "ample")
    db.run("SET lrbn.learn_memory = '1MB'")
    learn_people(db, "people", "tight")
    assert some_answers(db, "tight") == approx(some_answers(db, "ample"), rel=1e-6)


def test_shards_give_the_same_answers(db, people):
    own_server(db)
    db.run("CREATE TABLE sharded (LIKE people) PARTITION BY LIST (w)")
    for w in (1, 2, 3):
        db.run(f"CREATE TABLE piece{w} AS SELECT * FROM people WHERE w = {w}")
        db.run(
            f"""CREATE FOREIGN TABLE part{w} PARTITION OF sharded FOR VALUES IN ({w})
                SERVER here OPTIONS (table_name 'piece{w}')"""
        )
    learn_people(db, "people", "whole")
    learn_people(db, "sharded", "sharded")
    assert some_answers(db, "sharded") == approx(some_answers(db, "whole"), rel=1e-6)


def test_a_relation_is_reweighted_to_the_links_of_the_population(db, people):
    table(db, "census", "region text", repeated({(f"r{r}",): 1000 * (4 - r) for r in range(4)}))
    learn(db, "people", "census", exclude=["w"], population="census", max_parents=1)
    db.run(
        """CREATE VIEW reweighted AS
           SELECT *, wanted::float8 / count(*) OVER (PARTITION BY region) AS factor
           FROM people JOIN (SELECT region, count(*) AS wanted FROM census GROUP BY 1) c
               USING (region)"""
    )
    for pair in itertools.combinations(["region", "job", "owner"], 2):
        assert labelled(db, pair) == approx(shares(db, "reweighted", pair, "factor"), abs=1e-3)
    assert_means(db, "reweighted", "spend", "job", "factor")


# NULL


def test_the_null_group_can_be_asked_about(db):
    counts = {("north", 80, "y"): 300, ("south", 60, "n"): 500, (None, 5, "y"): 150}
    table(db, "t", "area text, spend int, member text", repeated({**counts, (None, 9, None): 50}))
    learn(db, "t")
    assert prob(db, {"area": IS_NULL}) == approx(0.2)
    assert prob(db, {"area": IS_NULL}, {"member": "y"}) == approx(1 / 3)
    assert prob(db, {"member": IS_NULL}, {"area": IS_NULL}) == approx(0.25)
    assert prob(db, {"member": "y"}, {"area": IS_NULL}) == approx(1)
    assert expect(db, "spend", {"area": IS_NULL}) == approx(6)
    assert expect(db, "spend", {"area": None}) == approx(55.2)
    assert prob(db, {"spend": IS_NULL}) == 0
    assert prob(db, {"area": "north"}, {"spend": IS_NULL}) is None
    with fails(INVALID):
        prob(db, {"area": {"is": "north"}})


@pytest.mark.parametrize("options", [{}, {"smoothing": 0}], ids=str)
def test_a_link_that_is_null_in_one_relation_leaves_its_rows_likely(db, options):
    rows = "FROM generate_series(1, 2400) i"
    generate(db, "gappy", f"SELECT CASE WHEN i % 7 > 0 THEN i % 4 END AS k, i % 4 = 1 AS y {rows}")
    generate(db, "whole", f"SELECT i % 4 AS k, i % 4 = 2 AS z {rows}")
    learn(db, "gappy", "whole", **options)
    likelihood, kl = db.row("SELECT log_likelihood, kl FROM lrbn_evaluate('m', 'gappy')")
    assert math.isfinite(likelihood)
    assert kl == approx(0, abs=0.05)


def imputed_share(db, relation, variable, where):
    db.run("SELECT setseed(0.5)")
    drawn = f"(lrbn_impute('m', '{{{variable}}}', r) ->> '{variable}')::boolean"
    return share(db, f"{relation} r", drawn, where)


def test_one_row_that_answered_both_does_not_decide_a_pair(db):
    coins = {(side, None): 300 for side in (True, False)}
    coins |= {(None, side): 300 for side in (True, False)}
    table(db, "t", "a boolean, b boolean", repeated({**coins, (True, True): 1}))
    learn(db, "t")
    assert 0.3 < prob(db, {"b": True}, {"a": True}) < 0.7
    assert 0.3 < imputed_share(db, "t", "b", "a AND b IS NULL") < 0.7


def test_stacked_surveys_answer_as_two_relations_do(db):
    counts = {}
    for x, answer in itertools.product((True, False), repeat=2):
        counts[x, answer, None] = counts[x, None, answer] = 900 if x == answer else 100
    table(db, "t", "x boolean, y boolean, z boolean", repeated(counts))
    learn(db, "t")
    assert prob(db, {"z": True}, {"y": True}) == approx(0.9**2 + 0.1**2, abs=0.01)
    assert imputed_share(db, "t", "z", "x AND z IS NULL") == approx(0.9, abs=0.04)


# Models of format 1


@pytest.fixture
def old_model(db):
    """The model that `test_format.py` describes, and a table to refresh it from."""
    body = (ROOT / "tests" / "fixtures" / "format-1.model").read_bytes()
    small_table(db)
    db.run("ALTER TABLE t ADD n int DEFAULT 1, ADD day date DEFAULT '2024-01-01'")
    learn(db, "t")
    db.run("UPDATE _lrbn_catalog SET body = %s", [body])


def test_a_model_of_format_1_answers_from_its_network(db, old_model):
    assert joint(db, "ab") == approx(
        {("x", "p"): 0.3, ("x", "q"): 0.1, ("y", "p"): 0.05, ("y", "q"): 0.55}
    )
    # The network has no edge between these two.
    assert prob(db, {"n": {"<": 25}}, {"day": "2024-01-02"}) == approx(prob(db, {"n": {"<": 25}}))
    assert estimate(db, {"b": "p"}, {"a": "x"}).basis == "observed in t"


def test_refreshing_a_granted_model_of_format_1_names_who_will_see_more(db, old_model):
    readers = [new_role(db, label) for label in ("first", "second")]
    for reader in readers:
        db.run("SELECT lrbn_grant('m', %s)", [reader])
    with messages(db) as heard:
        db.run("SELECT lrbn_refresh('m')")
    assert any(all(reader in warning for reader in readers) for warning in heard.warnings)
    with messages(db) as heard:
        db.run("SELECT lrbn_refresh('m')")
    assert heard.warnings == []


def test_refreshing_a_private_model_of_format_1_is_quiet(db, old_model):
    with messages(db) as heard:
        db.run("SELECT lrbn_refresh('m')")
    assert heard.warnings == []
    assert estimate(db, {"b": "p"}, {"a": "x"}).basis == "counted in t"
