"""lrbn reads the stored forms of numeric and jsonb itself, and must agree with PostgreSQL."""

import random
from decimal import Decimal

import pytest
from psycopg.types.json import Jsonb

from tests.support import learn, table, variables

# Around the limits of a digit, of the short header and of exact floats.
EDGES = [
    "0",
    "0.0001",
    "-0.00001",
    "9999",
    "10000",
    "-10001",
    "1e15",
    "9007199254740991",
    "900719925474.0993",
    "1e-20",
    "1e-24",
    "1e-300",
    "0.1234567890123456789012345",
    "2.5" + "0" * 70,
    "-7.25" + "0" * 70,
]


def random_numbers(rng, count):
    """Decimals that are different as floats."""

    def number():
        digits = rng.randint(1, 19)
        return Decimal(rng.randint(-(10**digits), 10**digits)).scaleb(
            rng.randint(-digits - 12, 15 - digits)
        )

    numbers = [*map(Decimal, EDGES), *(number() for _ in range(count))]
    return list({float(number): number for number in numbers}.values())


@pytest.fixture(params=range(3))
def numbers(db, request):
    """A table of numerics, and a view of PostgreSQL's floats for them."""
    values = random_numbers(random.Random(request.param), 200)
    table(db, "t", "x numeric", [[x] for x in values] * 3)
    db.run("CREATE VIEW floats AS SELECT x::float8 AS x FROM t")


def test_a_numeric_column_is_learned_as_its_floats(db, numbers):
    learn(db, "t", columns=["x"], categorical=["x"])
    floats = [x for (x,) in db.rows("SELECT DISTINCT x FROM floats ORDER BY x")]
    assert sorted(map(float, variables(db)["x"])) == floats


@pytest.mark.parametrize("given", ["(SELECT r FROM (SELECT x) r)", "jsonb_build_object('x', x)"])
def test_numeric_evidence_selects_the_state_of_its_float(db, numbers, given):
    # An imported variable whose labels are numbers has exactly those points.
    points = [repr(x) for (x,) in db.rows("SELECT DISTINCT x FROM floats")]
    rows = " ".join("1" if first == second else "0" for first in points for second in points)
    outcomes = "".join(f"<OUTCOME>{point}</OUTCOME>" for point in points)
    source = f"""<BIF VERSION="0.3"><NETWORK><NAME>m</NAME>
        <VARIABLE><NAME>x</NAME>{outcomes}</VARIABLE>
        <VARIABLE><NAME>copy</NAME>{outcomes}</VARIABLE>
        <DEFINITION><FOR>x</FOR><TABLE>{f"{1 / len(points)} " * len(points)}</TABLE></DEFINITION>
        <DEFINITION><FOR>copy</FOR><GIVEN>x</GIVEN><TABLE>{rows}</TABLE></DEFINITION>
        </NETWORK></BIF>"""
    db.run("SELECT lrbn_import('m', %s, 'xmlbif')", [source])
    wrong = f"SELECT x FROM t WHERE lrbn_expect('m', 'copy', {given}) IS DISTINCT FROM x::float8"
    assert db.rows(wrong) == []


@pytest.mark.parametrize("special", ["NaN", "Infinity", "-Infinity"])
def test_special_numerics_are_read_as_their_floats(db, special):
    rows = [(f"n{x}", x) for x in (0, 1, special)]
    table(db, "t", "label text, x numeric", rows * 20)
    db.run("CREATE VIEW floats AS SELECT label, x::float8 AS x FROM t")
    learn(db, "t")
    learn(db, "floats", model="floats")
    assert variables(db) == variables(db, "floats")


@pytest.mark.parametrize("seed", range(3))
def test_jsonb_is_read_as_the_row_that_postgresql_makes_of_it(db, seed):
    # Every 32nd entry of an object holds an offset, numbers are padded to their alignment, and
    # long objects are compressed.
    rng = random.Random(seed)

    def word(letters, longest):
        return "".join(rng.choices(letters, k=rng.randint(1, longest)))

    def column(position):
        kind = rng.choice(["text", "numeric", "boolean"])
        values = {
            "text": [f"{word('aé字', rng.choice([3, 20, 300]))}{end}" for end in "xyz"],
            "numeric": [n / 10 ** rng.randint(0, 5) for n in rng.sample(range(-(10**6), 10**6), 3)],
            "boolean": [False, True],
        }
        return f"{word('abcü', 9)}{position}", kind, values[kind]

    columns = [column(position) for position in range(45)]
    rows = [
        [rng.choice(["p", "q"]), *(rng.choice(values) for *_, values in columns)]
        for _ in range(200)
    ]
    table(db, "t", ", ".join(["goal text", *(f"{name} {kind}" for name, kind, _ in columns)]), rows)
    # Every column is a child of the goal, so each value changes the answer.
    learn(db, "t", required_edges=[["goal", name] for name, *_ in columns], max_parents=1)

    def document():
        some = rng.sample(columns, rng.randint(0, len(columns)))
        return Jsonb({name: rng.choice([*values, None]) for name, _, values in some})

    table(db, "documents", "given jsonb", [[document()] for _ in range(400)])
    answers = db.rows(
        """SELECT lrbn_prob('m', '{"goal": "p"}', given),
                  lrbn_prob('m', '{"goal": "p"}', jsonb_populate_record(NULL::t, given))
           FROM documents"""
    )
    found, wanted = zip(*answers, strict=True)
    assert None not in wanted
    assert found == pytest.approx(wanted, rel=1e-12)
