"""Published totals: the option `margins`, and censuses given as `counts` or `population`."""

import itertools

import numpy as np
import pytest

from tests.support import (
    INVALID,
    NO_RELATION,
    dist,
    estimate,
    fails,
    findings,
    joint,
    learn,
    messages,
    prob,
    repeated,
    share,
    table,
    variables,
)

A = np.array([0.2, 0.3, 0.5])
BC = np.array([[0.1, 0.25], [0.2, 0.15], [0.05, 0.25]])


def labelled(db, name, columns, counts):
    """A row for each count of an array, whose axes are the columns."""
    rows = {labels(columns, cell): int(n) for cell, n in np.ndenumerate(counts)}
    table(db, name, ", ".join(f"{column} text" for column in columns), repeated(rows))


def published(db, name, columns, figures):
    rows = [(*labels(columns, cell), float(n)) for cell, n in np.ndenumerate(figures)]
    table(db, name, ", ".join([*(f"{column} text" for column in columns), "n float8"]), rows)


def labels(columns, cell):
    return tuple(f"{column}{state}" for column, state in zip(columns, cell, strict=True))


def learn_with(db, samples, totals, **options):
    counts = dict.fromkeys(totals, "n")
    return learn(db, *samples, margins=list(totals), counts=counts, **options)


def answers(db, columns, shape):
    cells = joint(db, columns)
    shares = [cells.get(labels(columns, cell), 0) for cell in np.ndindex(shape)]
    return np.reshape(shares, shape)


def raked(counts, *margins):
    """Iterative proportional fitting. Each margin has all axes, of length 1 where it is summed."""
    cells = counts / counts.sum()
    for _, margin in itertools.product(range(500), margins):
        axes = tuple(axis for axis, size in enumerate(margin.shape) if size == 1)
        cells = cells * margin / cells.sum(axis=axes, keepdims=True)
    return cells


@pytest.fixture
def survey(db):
    """The counts of `survey` by a, b, c and y, beside totals of a and of b by c."""
    counts = np.random.default_rng(1).integers(10, 200, (3, 3, 2, 2))
    counts[0, 0] *= 4
    counts[2, :, :, 1] *= 3
    labelled(db, "survey", "abcy", counts)
    published(db, "by_a", "a", A * 5e7)
    published(db, "by_bc", "bc", BC)
    return counts


def wanted(counts):
    return raked(counts, A.reshape(3, 1, 1, 1), BC.reshape(1, 3, 2, 1))


@pytest.mark.parametrize("unit", [1, 100, 3e6])
def test_weights_equal_those_of_an_independent_raking(db, survey, unit):
    db.run(f"UPDATE by_bc SET n = n * {unit}")
    learn_with(db, ["survey"], ["by_a", "by_bc"], preserve=[list("abcy")])
    assert answers(db, "abcy", survey.shape) == pytest.approx(wanted(survey), rel=1e-6)
    assert answers(db, "ay", (3, 2)) == pytest.approx(wanted(survey).sum((1, 2)), rel=1e-6)


def test_survey_weights_are_where_raking_starts(db, survey):
    db.run("CREATE VIEW weighted AS SELECT *, CASE y WHEN 'y0' THEN 3 ELSE 1 END AS w FROM survey")
    learn_with(db, ["weighted"], ["by_a", "by_bc"], weights={"weighted": "w"})
    assert answers(db, "ay", (3, 2)) == pytest.approx(wanted(survey * [3, 1]).sum((1, 2)), rel=1e-6)


def test_a_relation_that_does_not_fit_in_memory_is_raked_on_all_its_rows(db, survey):
    db.run("CREATE VIEW large AS SELECT survey.* FROM survey, generate_series(1, 60)")
    db.run("SET lrbn.learn_memory = '1MB'")
    learn_with(db, ["large"], ["by_a", "by_bc"])
    assert answers(db, "ay", (3, 2)) == pytest.approx(wanted(survey).sum((1, 2)), rel=1e-6)


def test_totals_answer_for_themselves_and_again_after_a_refresh(db, survey):
    learn_with(db, ["survey", "by_a"], ["by_a", "by_bc"])
    found = estimate(db, {"c": "c0"}, {"b": "b1"})
    assert found.basis == "published in by_bc"
    assert [found.probability, found.ci_low, found.ci_high] == pytest.approx([0.2 / 0.35] * 3)
    assert estimate(db, {"y": "y0"}).basis == "reweighted in survey"
    db.run("UPDATE by_a SET n = 7")
    db.run("SELECT lrbn_refresh('m')")
    assert prob(db, {"a": "a0"}) == pytest.approx(1 / 3)


def test_the_bare_network_and_its_draws_meet_the_totals(db, survey):
    learn_with(db, ["survey"], ["by_a", "by_bc"], adjust=False)
    assert answers(db, "a", (3,)) == pytest.approx(A, abs=0.001)
    assert answers(db, "bc", (3, 2)) == pytest.approx(BC, abs=0.001)
    assert prob(db, {"y": "y1"}) == pytest.approx(wanted(survey)[..., 1].sum(), abs=0.003)


def test_a_table_of_three_variables_is_met_and_brings_its_own(db, survey):
    figures = np.random.default_rng(2).integers(1000, 9000, (3, 3, 2))
    published(db, "census", "abv", figures)
    learn_with(db, ["survey"], ["census"])
    shares = figures / figures.sum()
    assert answers(db, "abv", figures.shape) == pytest.approx(shares, abs=1e-6)
    cells = raked(survey, shares.sum(2).reshape(3, 3, 1, 1))
    across = np.einsum("abcy,abv->vy", cells, shares / shares.sum(2, keepdims=True))
    assert answers(db, "vy", (2, 2)) == pytest.approx(across, abs=0.005)


def test_totals_move_a_survey_that_lacks_their_variable_through_its_links(db):
    first, second = np.array([[800, 200], [200, 800]]), np.array([[900, 100], [300, 700]])
    labelled(db, "one", "xa", first)
    labelled(db, "two", "xy", second)
    published(db, "census", "a", np.array([0.9, 0.1]))
    learn_with(db, ["one", "two"], ["census"])
    x = 0.9 * 0.8 + 0.1 * 0.2
    assert prob(db, {"x": "x0"}) == pytest.approx(x, abs=1e-6)
    assert prob(db, {"y": "y0"}) == pytest.approx(0.9 * x + 0.3 * (1 - x), abs=1e-6)


def test_totals_can_be_the_only_link_between_two_surveys(db):
    first, second = np.array([[900, 100], [200, 800]]), np.array([[700, 300], [100, 900]])
    shares = np.array([[0.4, 0.1], [0.2, 0.3]])
    labelled(db, "one", "ax", first)
    labelled(db, "two", "by", second)
    published(db, "census", "ab", shares)
    learn_with(db, ["one", "two"], ["census"])
    across = np.einsum("ab,ax,by->xy", shares, first / 1000, second / 1000)
    assert answers(db, "xy", (2, 2)) == pytest.approx(across, abs=0.003)


def test_a_real_null_beside_that_of_a_rollup_is_not_stated(db):
    labelled(db, "t", "ay", np.array([[40, 10], [10, 40]]))
    table(db, "census", "a text, n int", [("a0", 2001), ("a1", 8004), (None, 513), (None, 10518)])
    learn_with(db, ["t"], ["census"])
    assert prob(db, {"a": "a0"}) == pytest.approx(0.2)
    assert prob(db, {"y": "y0"}) == pytest.approx(0.2 * 0.8 + 0.8 * 0.2)


def test_a_rare_cell_that_the_population_lacks_does_not_upset_the_weights(db):
    """The one row with a2 has b0, and the population has a2 only with b1."""
    labelled(db, "people", "ab", np.array([[500, 300], [300, 500], [0, 2]]))
    labelled(db, "t", "aby", np.array([[[300, 100], [100, 300]]] * 2 + [[[1, 0], [0, 0]]]))
    learn(db, "people", "t", population="people")
    assert not findings(db, "warning")
    assert prob(db, {"y": "y0"}, {"a": "a0"}) == pytest.approx(
        5 / 8 * 0.75 + 3 / 8 * 0.25, abs=0.002
    )


def test_nulls_in_a_survey_keep_their_rows(db, survey):
    db.run("INSERT INTO survey SELECT a, NULL, c, y FROM survey WHERE a = 'a1' AND b = 'b0'")
    with messages(db) as heard:
        learn_with(db, ["survey"], ["by_a", "by_bc"])
    assert not heard.warnings
    assert answers(db, "a", (3,)) == pytest.approx(A)
    assert answers(db, "bc", (3, 2)) == pytest.approx(BC)


@pytest.mark.parametrize("grouping", ["ROLLUP (b, c)", "CUBE (b, c)", "GROUPING SETS ((b, c), ())"])
@pytest.mark.parametrize("marks", [("NULL", "NULL"), ("'All ages'", "'Both sexes'")])
def test_rows_that_add_up_others_are_left_out(db, survey, grouping, marks):
    db.run(
        f"""CREATE VIEW census AS SELECT coalesce(b, {marks[0]}) AS b, coalesce(c, {marks[1]}) AS c,
            sum(n) AS n FROM by_bc GROUP BY {grouping.replace("b, c", "by_bc.b, by_bc.c")}"""
    )
    learn_with(db, ["survey"], ["census"])
    assert variables(db)["b"] == ["b0", "b1", "b2"]
    assert answers(db, "bc", (3, 2)) == pytest.approx(BC)
    assert prob(db, {"b": {"is": None}}) == 0
    sums = db.one("SELECT count(*) - 6 FROM census")
    assert any(f"left out {sums} row" in finding for finding in findings(db, "notice"))


def test_a_rounded_total_does_not_spoil_a_column_of_numbers(db):
    table(db, "t", "rooms int, y text", repeated({(1, "p"): 50, (2, "q"): 30, (3, "p"): 20}))
    table(db, "census", "rooms text, n int", [("1", 33), ("2", 33), ("3", 33), ("Total", 100)])
    learn_with(db, ["t"], ["census"])
    assert prob(db, {"rooms": {">=": 2}}) == pytest.approx(2 / 3)


def test_a_label_that_is_no_sum_stays(db):
    table(db, "t", "paid text", repeated({("All",): 50, ("Some",): 30, ("Nothing",): 20}))
    table(db, "census", "paid text, n int", [("All", 55), ("Some", 25), ("Nothing", 20)])
    learn_with(db, ["t"], ["census"])
    assert dist(db, "paid") == pytest.approx({"All": 0.55, "Some": 0.25, "Nothing": 0.2})


def test_totals_may_differ_by_rounding_and_no_more(db, survey):
    published(db, "by_b", "b", np.array([35_204_117, 34_711_003, 30_084_880]))
    learn_with(db, ["survey"], ["by_bc", "by_b"])
    assert prob(db, {"b": "b0"}) == pytest.approx(0.35204117)
    db.run("UPDATE by_b SET n = n * 1.2 WHERE b = 'b0'")
    with fails(INVALID, "contradict", "by_bc", "by_b", 'b = "b0"', "35.00%", "39.47%"):
        learn_with(db, ["survey"], ["by_bc", "by_b"])


def test_a_cell_without_rows_is_named(db, survey):
    db.run("DELETE FROM survey WHERE b = 'b2' AND c = 'c0'")
    with fails(INVALID, "survey", "by_bc", 'b = "b2" and c = "c0"'):
        learn_with(db, ["survey"], ["by_bc"])


def test_totals_that_no_weights_meet_together_are_an_error(db):
    labelled(db, "t", "ab", np.array([[50, 0], [0, 50]]))
    published(db, "by_a", "a", np.array([0.3, 0.7]))
    published(db, "by_b", "b", np.array([0.6, 0.4]))
    with fails(INVALID, "does not converge", "by_a", "by_b", 'a = "a0"'):
        learn_with(db, ["t"], ["by_a", "by_b"])


def test_margins_need_a_relation_and_its_counts(db, survey):
    with fails(INVALID, "by_a", "counts"):
        learn(db, "survey", margins=["by_a"])
    with fails(NO_RELATION, "nowhere"):
        learn(db, "survey", margins=["nowhere"])


@pytest.mark.parametrize(("share", "severity"), [(0.02, "info"), (0.6, "warning")])
def test_the_check_shows_how_extreme_the_weights_are(db, share, severity):
    labelled(db, "t", "a", np.array([10, 990]))
    published(db, "census", "a", np.array([share, 1 - share]))
    learn_with(db, ["t"], ["census"])
    least, most = (1 - share) / 0.99, share / 0.01
    rows = 1000**2 / (10 * most**2 + 990 * least**2)
    words = f"from {least:.3f} to {most:.3f}, which leaves {rows:.0f} of its 1,000 effective rows"
    assert any(words in finding for finding in findings(db, severity))


@pytest.mark.parametrize(("option", "unit"), [("counts", 1), ("weights", 1), ("weights", 1e6)])
def test_a_population_of_shares_or_head_counts(db, option, unit):
    labelled(db, "poll", "uv", np.array([[800, 200], [200, 800]]))
    published(db, "margin", "u", np.array([0.1, 0.9]) * unit)
    learn(db, "poll", "margin", population="margin", **{option: {"margin": "n"}})
    assert answers(db, "uv", (2, 2)) == pytest.approx(np.array([[0.08, 0.02], [0.18, 0.72]]))


@pytest.mark.parametrize("population", [None, "by_a"])
def test_a_census_that_comes_only_through_counts(db, survey, population):
    db.run("UPDATE by_bc SET n = n * 5e7")
    counts = {"by_a": "n", "by_bc": "n"}
    learn(db, "survey", "by_a", "by_bc", counts=counts, population=population)
    assert estimate(db, {"b": "b0"}).basis == "counted in by_bc"
    assert answers(db, "bc", (3, 2)) == pytest.approx(BC, abs=1e-6)
    assert answers(db, "ay", (3, 2)) == pytest.approx(wanted(survey).sum((1, 2)), abs=1e-6)


def test_an_undeclared_census_may_have_cells_that_a_survey_lacks(db, survey):
    db.run("UPDATE by_bc SET n = n * 5e7")
    db.run("DELETE FROM survey WHERE b = 'b2' AND c = 'c0'")
    learn(db, "survey", "by_bc", counts={"by_bc": "n"})
    assert answers(db, "bc", (3, 2)) == pytest.approx(BC, abs=0.001)


def triangle(db, values, shift):
    """Relations in which x = y, y = z, and x is z plus `shift`."""
    for name, (first, second), step in [("xy", "xy", 0), ("yz", "yz", 0), ("zx", "zx", shift)]:
        db.run(
            f"""CREATE TABLE {name} AS
                SELECT 'v' || i % {values} AS {first}, 'v' || (i + {step}) % {values} AS {second}
                FROM generate_series(1, 40000) AS i"""
        )


@pytest.mark.parametrize("values", [2, 2000])
@pytest.mark.parametrize("shift", [0, 1])
def test_relations_that_no_population_satisfies_are_named(db, values, shift):
    triangle(db, values, shift)
    with messages(db) as heard:
        learn(db, "xy", "yz", "zx")
    named = [text for text in heard.warnings if 'could satisfy "xy", "yz", "zx"' in text]
    assert len(named) == shift


def test_three_samples_of_one_population_give_all_three_pairs(db):
    rng = np.random.default_rng(3)
    shares = rng.dirichlet(np.full(27, 0.4)).reshape(3, 3, 3)
    pairs = {"xy": shares.sum(2), "yz": shares.sum(0), "xz": shares.sum(1)}
    for name, pair in pairs.items():
        labelled(db, name, name, rng.multinomial(20_000, pair.ravel()).reshape(3, 3))
    with messages(db) as heard:
        learn(db, *pairs)
    assert not heard.warnings
    for name, pair in pairs.items():
        error = np.sqrt(pair * (1 - pair) / 20_000)
        assert (abs(answers(db, name, (3, 3)) - pair) <= 3.5 * error).all()


def test_a_survey_in_years_is_raked_to_a_census_in_bands(db):
    db.run(
        """CREATE TABLE survey AS
           SELECT 18 + i % 60 AS age, i % 60 * 7 % 10 < 3 OR i % 60 > 50 AS y
           FROM generate_series(0, 5999) i"""
    )
    bands = [("18 to 29 years", 300), ("30-64", 500), ("65 years and over", 200)]
    table(db, "census", "age text, n int", [("Total", 1000), *bands])
    learn(db, "survey", "census", margins=["census"], counts={"census": "n"})
    ranges = ["age < 30", "age BETWEEN 30 AND 64", "age >= 65"]
    wanted = sum(
        n / 1000 * share(db, "survey", "y", own) for (_, n), own in zip(bands, ranges, strict=True)
    )
    assert prob(db, {"y": True}) == pytest.approx(wanted, abs=1e-6)
    assert prob(db, {"age": {">=": 65}}) == pytest.approx(0.2, abs=1e-6)
    assert prob(db, {"age": 20}) == pytest.approx(0.3 / 12, abs=1e-6)
    assert prob(db, {"y": True}, {"age": 20}) == pytest.approx(share(db, "survey", "y", "age = 20"))


AGES = [("[18,35)", 30), ("[35,65)", 50), ("[65,)", 20)]


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("text", [("18-34", 30), ("35-64", 50), ("65+", 20), ("18 and over", 100)]),
        ("text", [("18-34", 30), ("35-64", 50), ("Under 65", 80), ("65+", 20), ("Total", 100)]),
        ("text", [("1. 18-34", 30), ("2. 35-64", 50), ("3. 65+", 20)]),
        ("text", [("Young (18-34)", 30), ("Middle (35-64)", 50), ("Old (65+)", 20)]),
        ("int4range", [*AGES, ("[35,)", 70), ("(,)", 100)]),
    ],
)
def test_bands_as_a_census_prints_them(db, kind, rows):
    db.run("CREATE TABLE t AS SELECT 18 + i % 60 AS age FROM generate_series(1, 600) i")
    table(db, "census", f"age {kind}, n int", rows)
    learn_with(db, ["t"], ["census"])
    assert prob(db, {"age": {"<": 35}}) == pytest.approx(0.3)
    assert prob(db, {"age": {">=": 65}}) == pytest.approx(0.2)


@pytest.mark.parametrize("label", ["b || ' Total'", "'Subtotal, ' || b"])
def test_subtotals_that_name_their_group_are_left_out(db, survey, label):
    db.run(
        f"""CREATE VIEW census AS SELECT b, c, n FROM by_bc
            UNION ALL SELECT {label}, NULL, sum(n) FROM by_bc GROUP BY b
            UNION ALL SELECT 'Grand Total', NULL, sum(n) FROM by_bc"""
    )
    learn_with(db, ["survey"], ["census"])
    assert answers(db, "bc", (3, 2)) == pytest.approx(BC)


def test_a_total_is_found_beside_codes_and_percentages(db, survey):
    rows = [("01", "a0", 200, 20), ("02", "a1", 300, 30), ("03", "a2", 500, 50)]
    table(
        db, "census", "code text, a text, n int, percent int", [*rows, ("00", "Total", 1000, 100)]
    )
    learn_with(db, ["survey"], ["census"])
    assert answers(db, "a", (3,)) == pytest.approx(A)


@pytest.mark.parametrize("whole", [1, 100])
def test_row_percentages_are_no_totals(db, survey, whole):
    published(db, "census", "bc", (whole * BC / BC.sum(axis=1, keepdims=True)).round(2))
    with fails(INVALID, "shares within groups", f'add up to {whole} for each value of "b"'):
        learn_with(db, ["survey"], ["census"])


@pytest.mark.parametrize("labels", [("20", "21"), ("18-20", "21+")])
def test_a_total_that_is_no_sum_is_explained(db, labels):
    db.run("CREATE TABLE t AS SELECT 20 + i % 2 AS age FROM generate_series(1, 600) i")
    table(db, "census", "age text, n int", [(labels[0], 140), (labels[1], 150), ("Total", 100)])
    with fails(INVALID, "Total", "add up to it"):
        learn_with(db, ["t"], ["census"])
