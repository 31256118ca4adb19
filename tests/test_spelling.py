"""Numbers, dates and codes as text columns spell them."""

import pytest
from pytest import approx

from tests.support import dist, expect, holders, learn, messages, prob, saturated, table, variables


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["950", "1.200", "12.345"], [950, 1200, 12345]),
        (["950", "1.200", "1.200,50"], [950, 1200, 1200.5]),
        (["0.634", "4.857", "5"], [0.634, 4.857, 5]),
        (["1.200", "4.857", "5.000"], [1.2, 4.857, 5]),
        (["(12.50)", "\u22125", "$1,000.00"], [-12.5, -5, 1000]),
        (["07", "12", "#DIV/0!"], [7, 12]),
    ],
    ids=str,
)
def test_numbers_in_any_notation(db, labels, numbers):
    table(db, "t", "amount text", [(label,) for label in labels] * 20)
    learn(db, "t", smoothing=0)
    assert len(variables(db)["amount"]) == len(numbers)
    for number in numbers:
        assert prob(db, {"amount": number}) == approx(1 / len(numbers))
    assert expect(db, "amount") == approx(sum(numbers) / len(numbers))


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        (["1.200", "3.400"], "read as 1.2"),
        (["$100", "\u20ac100"], "mixes the units"),
        (["05-Jan-55", "06-Feb-91"], "2055"),
        ([f"{i} kg" for i in range(40)], "read as labels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_guess_is_said(db, labels, said):
    table(db, "t", "v text", [(label,) for label in labels] * 20)
    with messages(db) as heard:
        learn(db, "t")
    assert said in heard.text


def test_codes_keep_their_zeros(db):
    codes = ["250.0", "250.00", "250.1", "250.10", "V58.6", "1.1", "1.10"]
    table(db, "t", "diagnosis text", [(code,) for code in codes] * 20)
    learn(db, "t", smoothing=0)
    assert dist(db, "diagnosis") == approx(dict.fromkeys(codes, 1 / 7))
    assert prob(db, {"diagnosis": "250.10"}) == approx(1 / 7)


def test_one_letter_answers_in_either_case(db):
    table(db, "t", "sex text, member text", [("M", "y"), ("m", "Y"), ("F", "N"), ("f", "n")] * 20)
    learn(db, "t", **saturated(["sex", "member"]))
    assert [len(states) for states in variables(db).values()] == [2, 2]
    for sex, member in ["My", "mY", "FN", "fn"]:
        assert prob(db, {"sex": sex}) == approx(0.5)
        assert prob(db, {"member": member}, {"sex": sex}) == approx(1)


@pytest.mark.parametrize("spelled", ["to_char(v, 'FM$999,990.00')", "replace(v::text, '.', ',')"])
def test_more_spelled_prices_than_a_variable_has_states(db, spelled):
    db.run(f"CREATE TABLE t AS SELECT {spelled} AS price FROM generate_series(0.01, 900, 0.01) v")
    learn(db, "t")
    assert expect(db, "price") == approx(450.005, rel=1e-3)


@pytest.mark.parametrize("memory", ["256MB", "1MB"])
def test_many_labels_of_which_some_look_like_numbers(db, memory):
    db.run(
        """CREATE TABLE t AS
           SELECT CASE WHEN i % 2 = 0 THEN 'A' ELSE '' END || i % 10000 AS item, i % 2 = 0 AS even,
                  1 + i % 2 AS w
           FROM generate_series(1, 200000) i"""
    )
    db.run(f"SET lrbn.learn_memory = '{memory}'")
    learn(db, "t", weights={"t": "w"})
    assert set(variables(db)["item"]) == {
        item for (item,) in db.rows("SELECT DISTINCT item FROM t")
    }
    assert prob(db, {"even": True}) == approx(1 / 3, abs=0.002)
    assert prob(db, {"item": "9999"}) == approx(2 / 15000, rel=0.05)


@pytest.mark.parametrize("name", ["CustomerID", "customer_no"])
def test_identifiers_under_other_names_do_not_link(db, name):
    for relation, rows in [("one", 8000), ("two", 4000)]:
        db.run(
            f"""CREATE TABLE {relation} AS SELECT i % 4000 AS {name}, i % 2 AS sex
                FROM generate_series(1, {rows}) i"""
        )
    with messages(db) as heard:
        learn(db, "one", "two")
    assert holders(db) == {"sex": 2}
    assert "join" in heard.text
