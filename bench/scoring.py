"""What asking costs: for each row of a table, for one call, and for every public function."""

import json
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
import psycopg

from bench import datasets, pgbench, splits
from bench.database import Database, identifier, literal
from bench.harness import Benchmark, Run, seconds
from bench.peers import queries
from bench.report import Table

NETWORKS = ("alarm", "insurance", "hepar2", "andes")
ROWS = 200_000
PEER_ROWS = 200
GROWTH_ROWS = 1_000
QUESTIONS = 3
SEED = 1


def import_network(db: Database, name: str) -> None:
    source = datasets.bif_path(name).read_text()
    db.execute("SELECT lrbn_import(%s, %s, replace => true)", name, source)


def question(name: str, width: int | None, number: int = 0) -> tuple[str, list[str]]:
    """A random target, and `width` other variables as evidence, or all of them."""
    variables = sorted(datasets.network(name).states)
    target, *others = np.random.default_rng(number).permutation(variables).tolist()
    return target, sorted(others[:width])


def first_state(name: str, target: str) -> str:
    """As a SQL literal, the event that the target is in its first state."""
    return literal(json.dumps({target: datasets.network(name).states[target][0]}))


def json_object(columns: Sequence[str]) -> str:
    return f"jsonb_build_object({', '.join(f'{literal(c)}, {identifier(c)}' for c in columns)})"


def microseconds(db: Database, expression: str, rows: int = ROWS, repeats: int = 3) -> float:
    """The cost for each row `t` of the table "scored", on one core, scan included."""
    db.execute("SET max_parallel_workers_per_gather = 0")
    query = f"SELECT count({expression}) FROM scored t"
    return seconds(db.execute, query, repeats=repeats) * 1e6 / rows


def rows(run: Run) -> None:
    table = Table(
        "Scoring a table",
        f"Microseconds for each row on one core: geometric means over {QUESTIONS} random questions."
        f" lrbn scans {ROWS:,} rows and takes each as evidence. pyAgrum's LazyPropagation answers"
        f" the first {PEER_ROWS} from memory, on the same network.",
        ["Network", "Evidence", "lrbn", "pyAgrum", "pyAgrum / lrbn", "Answers agree to 1e-6"],
    )
    for name in run.among(NETWORKS):
        import_network(run.db, name)
        sample = datasets.sample(name, ROWS, SEED)
        for width in (3, 8, None):
            own, theirs, agree = [], [], True
            for number in range(QUESTIONS):
                target, evidence = question(name, width, number)
                run.db.load("scored", sample[evidence])
                call = f"lrbn_prob('{name}', {first_state(name, target)}, t)"
                own.append(microseconds(run.db, call))
                if run.peers:
                    answers = run.db.execute(f"SELECT {call} FROM scored t LIMIT {PEER_ROWS}")
                    asked = sample[evidence].head(PEER_ROWS)
                    time, expected = queries.posteriors(datasets.bif_path(name), target, asked)
                    theirs.append(time * 1e6)
                    agree &= np.allclose(np.array(answers, float).ravel(), expected, 0, 1e-6)
            cost = geometric_mean(own)
            compared: list[object] = [None] * 3
            if theirs:
                other = geometric_mean(theirs)
                compared = [other, other / cost, "yes" if agree else "**no**"]
            table.row(name, f"{len(evidence)} columns", cost, *compared)


def learn_real(db: Database, name: str) -> tuple[int, list[tuple[int, str]]]:
    """Loads a real table as "scored", and learns the model "real" from it.

    Returns its number of rows, and some random variables' positions, each with the event that it
    is in its first state.
    """
    db.load("scored", datasets.survey(name))
    db.learn("real", ["scored"])
    variables = db.execute("SELECT variable, states[1] FROM lrbn_variables WHERE model = 'real'")
    targets = np.random.default_rng(SEED).permutation(len(variables))[:QUESTIONS].tolist()
    events = [(target, literal(json.dumps(dict([variables[target]])))) for target in targets]
    return len(datasets.survey(name)), events


def real_states(db: Database) -> pd.DataFrame:
    """Some random rows of "scored" as the states of the model "real", by variables' positions."""
    variables = db.execute("SELECT variable, states FROM lrbn_variables WHERE model = 'real'")
    states = ", ".join(
        f"CASE WHEN {identifier(name)} IS NOT NULL"
        f" THEN lrbn_predict('real', {literal(name)}, {json_object([name])}) END"
        for name, _ in variables
    )
    chosen = f"SELECT * FROM scored ORDER BY md5(ctid::text) LIMIT {PEER_ROWS}"
    labels = pd.DataFrame(db.execute(f"SELECT {states} FROM ({chosen}) t"))
    return pd.DataFrame({at: pd.Categorical(labels[at], variables[at][1]) for at in labels})


def first_and_later(db: Database, call: str, rows: int) -> tuple[float, float]:
    """Microseconds for each row in the first scan of a new connection, and in the next ones."""
    with Database(db.cluster) as fresh:
        return microseconds(fresh, call, rows, repeats=1), microseconds(fresh, call, rows)


def real(run: Run) -> None:
    table = Table(
        "Scoring real tables",
        f"Microseconds for each row on one core: geometric means over {QUESTIONS} random targets,"
        " with all other columns as evidence, and their NULLs as none. The first scan of a"
        " connection also opens the model and makes its plans. Later ones find those, and many"
        " of their answers, remembered. pyAgrum's LazyPropagation answers"
        f" {PEER_ROWS} random rows from memory, on the exported network.",
        [
            "Table",
            "Rows",
            "NULL",
            "First",
            "Later",
            "pyAgrum",
            "pyAgrum / first",
            "pyAgrum / later",
        ],
    )
    for name in run.among(datasets.SURVEYS):
        count, events = learn_real(run.db, name)
        calls = [f"lrbn_prob('real', {event}, t)" for _, event in events]
        times = [first_and_later(run.db, call, count) for call in calls]
        first, later = map(geometric_mean, zip(*times, strict=True))
        compared: list[object] = [None] * 3
        if run.peers:
            states = real_states(run.db)
            with tempfile.TemporaryDirectory() as directory:
                bif = Path(directory) / "real.bif"
                bif.write_text(run.db.value("SELECT lrbn_export('real')"))
                other = 1e6 * geometric_mean(
                    queries.posteriors(bif, target, states.drop(columns=target))[0]
                    for target, _ in events
                )
            compared = [other, other / first, other / later]
        nulls = datasets.survey(name).isna().to_numpy().mean()
        table.row(name, count, f"{nulls:.0%}", first, later, *compared)


def intervals(run: Run) -> None:
    table = Table(
        "An estimate for each row",
        f"Microseconds for each row on one core: geometric means over {QUESTIONS} random targets,"
        " with all other columns as evidence.",
        ["Table", "`lrbn_prob`", "`lrbn_estimate`", "Ratio"],
    )
    for name in run.among(datasets.SURVEYS):
        count, events = learn_real(run.db, name)
        asked, estimated = (
            geometric_mean(
                microseconds(run.db, f"{function}('real', {event}, t)", count)
                for _, event in events
            )
            for function in ("lrbn_prob", "lrbn_estimate")
        )
        table.row(name, asked, estimated, estimated / asked)


def mixed(run: Run) -> None:
    table = Table(
        "Scoring mixed types",
        "Microseconds for each row of alarm as clean text, and as six types with 20% NULLs. Each"
        " table is scored by the model learned from it.",
        ["Evidence", "Clean text", "Mixed", "Mixed / clean"],
    )
    clean = datasets.sample("alarm", ROWS, SEED)
    target, *others = clean.columns
    times: dict[int, list[float]] = {8: [], len(others): []}
    for version in (clean, datasets.with_mixed_types(clean)):
        run.db.load("source", version)
        run.db.learn("typed", ["source"])
        for width, measured in times.items():
            columns = ", ".join(map(identifier, others[:width]))
            run.db.execute("DROP TABLE IF EXISTS scored")
            run.db.execute(f"CREATE UNLOGGED TABLE scored AS SELECT {columns} FROM source")
            run.db.execute("VACUUM ANALYZE scored")
            call = f"lrbn_prob('typed', {first_state('alarm', target)}, t)"
            measured.append(microseconds(run.db, call))
    for width, (text, typed) in times.items():
        table.row(f"{width} columns", text, typed, typed / text)


def load_alarm(db: Database, width: int) -> tuple[str, list[str]]:
    """Imports alarm, and fills "scored" with the evidence of a question."""
    import_network(db, "alarm")
    target, evidence = question("alarm", width)
    db.load("scored", datasets.sample("alarm", ROWS, SEED)[evidence].assign(id=range(ROWS)))
    return target, evidence


def jsonb(run: Run) -> None:
    table = Table(
        "Evidence from `jsonb_build_object`",
        "Microseconds for each row of alarm.",
        ["Evidence", "JSON alone", "With `lrbn_prob`", "Ratio"],
    )
    for width in (3, 8):
        target, evidence = load_alarm(run.db, width)
        given = json_object(evidence)
        alone = microseconds(run.db, given)
        asked = microseconds(run.db, f"lrbn_prob('alarm', {first_state('alarm', target)}, {given})")
        table.row(f"{width} columns", alone, asked, asked / alone)


def prepared(run: Run) -> None:
    table = Table(
        "One prepared call",
        "Microseconds for each statement under pgbench, with one client. The call is on alarm, with"
        " three variables of evidence in a JSON parameter.",
        ["Primary-key look-up", "`lrbn_prob`", "Ratio"],
    )
    target, evidence = load_alarm(run.db, 3)
    run.db.execute("ALTER TABLE scored ADD PRIMARY KEY (id)")
    given = run.db.value(f"SELECT {json_object(evidence)}::text FROM scored LIMIT 1")
    scripts = (
        f"\\set id random(0, {ROWS - 1})\nSELECT * FROM scored WHERE id = :id",
        f"SELECT lrbn_prob('alarm', {first_state('alarm', target)}, :given::jsonb)",
    )
    lookup, call = (
        pgbench.run(run.db.cluster, script, 1, 5, given=given).microseconds for script in scripts
    )
    table.row(lookup, call, call / lookup)


def sample(run: Run) -> None:
    table = Table(
        "Drawing rows",
        "Rows of alarm each second: `lrbn_sample` with all columns as text, and pyAgrum's"
        " BNDatabaseGenerator.",
        ["lrbn", "pyAgrum", "lrbn / pyAgrum"],
    )
    import_network(run.db, "alarm")
    columns = ", ".join(f"{identifier(name)} text" for name in datasets.network("alarm").states)
    query = f"SELECT count(*) FROM lrbn_sample('alarm', {ROWS}) AS t({columns})"
    own = ROWS / seconds(run.db.execute, query)
    if run.peers:
        theirs = ROWS / queries.sampling_seconds(datasets.bif_path("alarm"), ROWS)
        table.row(own, theirs, own / theirs)
    else:
        table.row(own, None, None)


def impute(run: Run) -> None:
    table = Table(
        "Imputing a column",
        "Microseconds for each row of alarm. JSON is `jsonb_build_object` of one column, without"
        " its scan.",
        ["Evidence", "`lrbn_prob`", "JSON", "`lrbn_impute`"],
    )
    for width in (3, 8):
        target, evidence = load_alarm(run.db, width)
        asked = microseconds(run.db, f"lrbn_prob('alarm', {first_state('alarm', target)}, t)")
        scan = microseconds(run.db, identifier(evidence[0]))
        built = microseconds(run.db, json_object(evidence[:1])) - scan
        drawn = microseconds(run.db, f"lrbn_impute('alarm', ARRAY[{literal(target)}], t)")
        table.row(f"{width} columns", asked, built, drawn)


def estimate(run: Run) -> None:
    table = Table(
        "A table of 100 estimates",
        "Seconds on adult, for `lrbn_estimate` of ten occupations in ten groups, right after"
        " learning.",
        ["Model", "Groups", "Learning", "Estimates", "Estimates / learning"],
    )
    adult = datasets.survey("adult")
    cases = {
        "one table": ([adult], ["education"]),
        "two tables": (
            datasets.project(adult, splits.BY_TOPIC["adult"].relations()),
            ["relationship", "income"],
        ),
    }

    def commonest(columns: list[str]) -> list[str]:
        groups = adult[columns].value_counts().head(10).index.to_frame()
        return [json.dumps(group) for group in groups.to_dict("records")]

    query = (
        "SELECT e.* FROM unnest(%s::jsonb[]) event, unnest(%s::jsonb[]) given,"
        " lrbn_estimate('adult', event, given) e"
    )
    for title, (relations, groups) in cases.items():
        learning = seconds(run.db.learn, "adult", run.db.load_all("adult", relations))
        cells = commonest(["occupation"]), commonest(groups)
        asking = seconds(run.db.execute, query, *cells, repeats=1)
        table.row(title, ", ".join(groups), learning, asking, asking / learning)


def calls(db: Database, name: str) -> dict[str, str]:
    """Learns a model, and gives a call of each public object on it, in an order that works."""
    whole = datasets.sample(name, 20_000, SEED, plain=True)
    db.load("whole", whole)
    parts = datasets.projections(name)
    db.learn("timed", db.load_all("part", datasets.project(whole, parts)))
    first, other = next(
        pair
        for pair in product(parts[0], parts[1])
        if not any(set(pair) <= set(part) for part in parts)
    )
    across = f"{literal(first)}, {literal(other)}"
    fused = f"'part_1', ARRAY[{literal(other)}]) AS t({identifier(other)} text)"
    target, (second, numeric, *evidence) = question(name, 5)
    event = literal(json.dumps({target: whole[target].iloc[0]}))
    given = literal(whole[evidence].iloc[0].to_json())
    one, two = literal(target), f"ARRAY[{literal(target)}, {literal(second)}]"
    db.load("numbers", whole.assign(**{numeric: whole[numeric].cat.codes.astype("int32")}))
    db.learn("numbers", ["numbers"])
    columns = ", ".join(f"{identifier(column)} text" for column in whole)
    exported = {
        form: literal(db.value("SELECT lrbn_export('timed', %s)", form))
        for form in ("bif", "xmlbif")
    }
    return {
        "lrbn_prob": f"lrbn_prob('timed', {event}, {given})",
        "lrbn_dist": f"lrbn_dist('timed', {one}, {given})",
        "lrbn_predict": f"lrbn_predict('timed', {one}, {given})",
        "lrbn_joint": f"lrbn_joint('timed', {two}, {given})",
        "lrbn_map": f"lrbn_map('timed', {two}, {given})",
        "lrbn_expect": f"lrbn_expect('numbers', {literal(numeric)}, {given})",
        "lrbn_impute": f"lrbn_impute('timed', {two}, {given})",
        "lrbn_sample, 1,000 rows": f"lrbn_sample('timed', 1000, {given}) AS t({columns})",
        "lrbn_estimate": f"lrbn_estimate('timed', {event}, {given})",
        "lrbn_crosstab": f"lrbn_crosstab('timed', {literal(numeric)}, {two})",
        "lrbn_summary": f"lrbn_summary('numbers', {literal(numeric)}, {two})",
        "lrbn_fuse, 20,000 rows": f"lrbn_fuse('timed', {fused}",
        **{
            view: f"{view} WHERE model = 'timed'"
            for view in ("lrbn_models", "lrbn_variables", "lrbn_edges")
        },
        "lrbn_cpt": f"lrbn_cpt('timed', {one})",
        "lrbn_check": "lrbn_check('timed')",
        "lrbn_validate": "lrbn_validate('timed')",
        "lrbn_rank_links": f"lrbn_rank_links('timed', {across})",
        "lrbn_diff": "lrbn_diff('timed', 'numbers')",
        "lrbn_evaluate": "lrbn_evaluate('timed', 'whole')",
        "lrbn_evaluate_query": f"lrbn_evaluate_query('timed', 'whole', {one}, {given})",
        **{
            f"lrbn_export, {form}": f"lrbn_export('timed', '{form}')"
            for form in (*exported, "dot", "svg")
        },
        **{
            f"lrbn_import, {form}": f"lrbn_import('copy', {source}, '{form}', true)"
            for form, source in exported.items()
        },
        "lrbn_report": "lrbn_report('timed')",
        "lrbn_refresh": "lrbn_refresh('timed')",
        "lrbn_copy": "lrbn_copy('timed', 'copy', true)",
        "lrbn_reassign": "lrbn_reassign('copy', current_user)",
        "lrbn_grant": "lrbn_grant('timed', 'reader')",
        "lrbn_revoke": "lrbn_revoke('timed', 'reader')",
        "lrbn_drop": "lrbn_drop('timed')",
    }


def functions(run: Run) -> None:
    table = Table(
        "Every public function",
        "Milliseconds for the first call, round trip included, on models learned from 20,000 rows.",
        ["Call", "child, 20 variables", "andes, 223 variables"],
    )
    run.db.execute("CREATE ROLE reader")
    times: dict[str, list[object]] = {}
    for name in ("child", "andes"):
        for title, call in calls(run.db, name).items():
            try:
                cell: object = 1e3 * seconds(run.db.execute, f"SELECT * FROM {call}", repeats=1)
            except psycopg.Error as error:
                cell = f"**failed:** {error.diag.message_primary}"
            times.setdefault(title, []).append(cell)
    for title, cells in times.items():
        table.row(title, *cells)


def growth(run: Run) -> None:
    table = Table(
        "Asking as the model grows",
        f"Models of {GROWTH_ROWS:,} rows, in which each column is related to the next. The report"
        " is the first call of a connection. Evidence is all other columns: as a row, as `jsonb`"
        " with plain values, and as JSON text, which is parsed in full.",
        ["Variables", "`lrbn_report`, ms", "Row, µs", "`jsonb`, µs", "Text, µs"],
    )
    for width in (100, 300, 1_000):
        hidden = np.random.default_rng(SEED).random((GROWTH_ROWS, width + 1))
        codes = (1.5 * (hidden[:, 1:] + hidden[:, :-1])).astype(int)
        labels = np.array(datasets.plain_labels(3))[codes]
        run.db.load("wide", pd.DataFrame(labels).add_prefix("c"))
        run.db.learn("wide", ["wide"])
        with Database(run.db.cluster) as fresh:
            report = 1e3 * seconds(fresh.execute, "SELECT lrbn_report('wide')", repeats=1)
        times = []
        as_jsonb = "to_jsonb(w) - 'c0'"
        for given, columns in (("t", "*"), ("j", f"{as_jsonb} j"), ("j", f"({as_jsonb})::text j")):
            run.db.execute("DROP TABLE IF EXISTS scored")
            run.db.execute(f"CREATE UNLOGGED TABLE scored AS SELECT {columns} FROM wide w")
            times.append(microseconds(run.db, f"lrbn_predict('wide', 'c0', {given})", GROWTH_ROWS))
        table.row(width, report, *times)


def main() -> None:
    parts = (
        real,
        rows,
        mixed,
        jsonb,
        prepared,
        sample,
        impute,
        intervals,
        estimate,
        functions,
        growth,
    )
    named = {part.__name__: part for part in parts}
    Benchmark(__doc__, named, [*datasets.SURVEYS, *NETWORKS], ["pyAgrum"]).main()


if __name__ == "__main__":
    main()
