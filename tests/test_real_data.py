"""Public data sets, loaded as they come and learned with no options."""

import csv
import random
import unicodedata

import psycopg
import pytest
from pytest import approx

from tests.support import INVALID, dist, holders, joint, learn, messages, prob, share, variables


@pytest.mark.parametrize("name", ["adult", "bank", "gss", "coil2000"])
def test_marginals_and_ranges_match_sql(db, shared_data, name):
    db.load_csv("t", shared_data / "tables" / f"{name}.csv")
    with messages(db) as heard:
        learn(db, "t")
    wanted = {"adult": ["99999", "fnlwgt"], "bank": ["999"]}.get(name, [])
    assert len(heard.warnings) == len(wanted)
    assert all(word in warning for word, warning in zip(wanted, heard.warnings, strict=True))
    types = dict(
        db.rows(
            "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 't'"
        )
    )
    assert set(variables(db)) == set(types)

    for column, kind in types.items():
        quoted = f'"{column}"'
        if kind == "text":
            shares = db.rows(
                f"""SELECT {quoted}, (count(*) / sum(count(*)) OVER ())::float8
                    FROM t WHERE {quoted} IS NOT NULL GROUP BY 1"""
            )
            assert dist(db, column) == approx(dict(shares), abs=0.01), column
            continue
        cuts = db.one(
            f"""SELECT percentile_disc('{{0.07,0.23,0.5,0.81,0.96}}'::float8[])
                       WITHIN GROUP (ORDER BY {quoted}) FROM t"""
        )
        for cut in set(cuts):
            for condition, where in [
                ({"<=": cut}, f"{quoted} <= {cut}"),
                ({">=": cuts[1], "<": cut}, f"{quoted} >= {cuts[1]} AND {quoted} < {cut}"),
            ]:
                assert prob(db, {column: condition}) == approx(share(db, "t", where), abs=0.01), (
                    where
                )


def test_bank_split_in_two_answers_across_the_halves(db, shared_data):
    db.load_csv("bank", shared_data / "tables" / "bank.csv")
    db.run("CREATE VIEW purchases AS SELECT job, marital, contact, month, poutcome, y FROM bank")
    db.run("CREATE VIEW demographics AS SELECT job, marital, education, housing, loan FROM bank")
    learn(db, "purchases", "demographics")
    assert {v for v, count in holders(db).items() if count == 2} == {"job", "marital"}

    answers = {}
    for education in ("basic.4y", "basic.9y", "high.school", "university.degree"):
        by_hand = db.one(
            """SELECT avg(rate)::float8 FROM demographics
               JOIN (SELECT job, marital, avg((y = 'yes')::int) AS rate
                     FROM purchases GROUP BY 1, 2) cells USING (job, marital)
               WHERE education = %s""",
            [education],
        )
        answers[education] = prob(db, {"y": "yes"}, {"education": education})
        assert answers[education] == approx(by_hand, abs=0.015)
        truth = share(db, "bank", "y = 'yes'", f"education = '{education}'")
        assert answers[education] == approx(truth, abs=0.03)
    assert answers["university.degree"] > answers["basic.9y"]


# For each file: a text link, a numeric link, and the column that only each half has.
SPLITS = {
    "adult": ("marital_status", "age", "occupation", "relationship"),
    "bank": ("job", "age", "poutcome", "education"),
    "gss": ("workstat", "prestige", "divorce", "happy"),
    "coil2000": ("moshoofd", "mgemomv", "caravan", "mgemleef"),
}


def without_accents(text):
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


HABITS = {
    "capitals": lambda rng, text: text.upper(),
    "mixed case": lambda rng, text: rng.choice([text, text.lower(), text.title(), text.upper()]),
    "spaces": lambda rng, text: rng.choice(["", " "]) + text + rng.choice(["", "  ", "\t"]),
    "no-break spaces": lambda rng, text: text + rng.choice(["", "\u00a0"]),
    "blanks": lambda rng, text: text or rng.choice(["", " ", "   "]),
    "decimals": lambda rng, text: f"{text}.0" if text.isdigit() else text,
    "decomposed accents": lambda rng, text: unicodedata.normalize("NFD", text),
    "lost accents": lambda rng, text: without_accents(text),
}


def load_as_text(db, folder, name, columns, records, spell=str):
    path = folder / f"{name}.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        cells = [[spell(record[column]) for column in columns] for record in records]
        csv.writer(file).writerows([columns, *cells])
    db.run(f"DROP TABLE IF EXISTS {name}")
    db.load_csv(name, path, as_text=True)


@pytest.mark.parametrize("name", SPLITS)
def test_untidy_text_gives_the_same_answers_or_names_the_cause(db, shared_data, tmp_path, name):
    label, number, left, right = SPLITS[name]
    rng = random.Random(0)
    with (shared_data / "tables" / f"{name}.csv").open(newline="") as file:
        records = rng.sample(list(csv.DictReader(file)), 4000)
    for record in records:
        record[label] = record[label].replace("e", "é")

    def answers():
        cells = joint(db, [left, right], {number: {">=": 3 if name == "coil2000" else 33}})
        return {tuple(v.strip().lower() for v in cell): p for cell, p in cells.items()}

    load_as_text(db, tmp_path, "one", [label, number, left], records[:2000])
    load_as_text(db, tmp_path, "two", [label, number, right], records[2000:])
    learn(db, "one", "two")
    tidy = answers()

    for habit, spell in HABITS.items():
        columns = [label, number, right]
        load_as_text(db, tmp_path, "two", columns, records[2000:], lambda t, f=spell: f(rng, t))
        try:
            with messages(db) as heard:
                learn(db, "one", "two")
        except psycopg.Error as error:
            assert (habit, error.sqlstate) == ("lost accents", INVALID), error
            assert label in str(error)
        else:
            explained = habit == "lost accents" and any(label in w for w in heard.warnings)
            assert explained or answers() == approx(tidy, abs=1e-6), habit


def test_a_dense_block_of_columns_leaves_edges_for_the_rest(db, shared_data):
    db.load_csv("t", shared_data / "tables" / "coil2000.csv")
    learn(db, "t")
    # Whoever pays for a kind of policy has one.
    assert prob(db, {"amotsco": 0}, {"pmotsco": "f 200-499"}) < 0.05
    # The scores are right on average, and the best fifth holds well over its share of buyers.
    scored, bought, bought_by_best = db.row(
        """SELECT avg(score), avg(buys)::float8, (avg(buys) FILTER (WHERE fifth = 5))::float8
           FROM (SELECT score, (caravan = 'insurance')::int, ntile(5) OVER (ORDER BY score)
                 FROM t, lrbn_prob('m', '{"caravan": "insurance"}', t) score
                ) s(score, buys, fifth)"""
    )
    assert scored == approx(bought, abs=0.01)
    assert bought_by_best > 1.5 * bought
