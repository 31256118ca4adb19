"""How closely a model of one table repeats that table's own GROUP BY, on random questions."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np
from numpy.typing import NDArray

from bench.database import Database, literal
from bench.harness import Benchmark, Run, seconds
from bench.questions import (
    LARGE_GROUP,
    Column,
    Condition,
    Floats,
    Questions,
    Share,
    as_json,
    several,
)
from bench.report import Table
from bench.subjects import SOURCES, Source, Subject, read_csv

FEWEST_VALUES = 5
SMALLEST_CELL = 30
TARGETS = 4
SCORED_ROWS = 20_000
HELD_OUT = 0.2
LARGEST_JOINT = 30_000

Miss = tuple[float, str]
"""The size of an error, and the question in words."""

_loaded: dict[str, Subject] = {}


def subjects(run: Run) -> Iterator[tuple[str, Subject, Questions]]:
    """Each table is loaded once. The questions of a part do not depend on which others run."""
    sources = run.chosen(SOURCES)
    if path := run.options.csv:
        named = {name: source for name, source in sources.items() if name in run.options.only}
        sources = {**named, path.name: Source(partial(read_csv, path), run.options.weight)}
    for name, source in sources.items():
        if name not in _loaded:
            _loaded[name] = Subject(run.db, f"subject_{len(_loaded)}", source)
        subject = _loaded[name]
        yield name, subject, Questions(subject.columns, subject.weights, run.options.seed)


class Worst:
    """The largest misses of each row of a table, to be printed under it."""

    def __init__(self, run: Run) -> None:
        self._count = run.options.worst
        self._lines: list[str] = []

    def add(self, title: str, misses: Iterable[Miss]) -> None:
        largest = sorted(misses, reverse=True)[: self._count]
        self._lines += [f"- {title}, off by {size:.3g}: {text}" for size, text in largest if size]

    def print(self) -> None:
        if self._lines:
            print("", *self._lines, sep="\n", flush=True)


def distance(answer: float | None, truth: float | None) -> float:
    """No answer, where there should be one, is the worst answer."""
    if answer is None or truth is None:
        return 0.0 if answer is truth else math.inf
    return abs(answer - truth)


def percent_within(misses: Sequence[Miss], limit: float) -> float:
    return 100 * fmean(size <= limit for size, _ in misses)


def probability(db: Database, model: str, share: Share) -> float | None:
    query = "SELECT lrbn_prob(%s, %s::jsonb, %s::jsonb)"
    answer: float | None = db.value(query, model, share.event, share.given)
    return answer


def estimate(db: Database, model: str, share: Share) -> tuple[float | None, float, float, str]:
    query = "SELECT probability, ci_low, ci_high, basis FROM lrbn_estimate(%s,%s::jsonb,%s::jsonb)"
    return db.execute(query, model, share.event, share.given)[0]


def pairs(run: Run) -> None:
    table = Table(
        "Two columns",
        f"Shares in groups of {LARGE_GROUP} or more effective rows. An error is the difference from"
        " the table's own share, times the group's effective rows. A threshold is a number of two"
        " significant digits that cuts a bin.",
        ["Table", "Kind", "Questions", "Within five rows, %", "Worst, in rows"],
    )
    worst = Worst(run)
    for name, subject, questions in subjects(run):
        for kind, draw in questions.pairs().items():
            misses = []
            for share in several(run.options.questions, draw):
                answer = probability(run.db, subject.name, share)
                size = round(distance(answer, share.truth) * share.rows, 3)
                misses.append((size, f"{share}; {answer}"))
            if misses:
                table.row(name, kind, len(misses), percent_within(misses, 5), max(misses)[0])
                worst.add(f"{name}, {kind}", misses)
    worst.print()


def means(run: Run) -> None:
    table = Table(
        "Means",
        f"`lrbn_expect` by one label or discrete value, in groups of {FEWEST_VALUES} or more known"
        " values. Errors are in standard deviations of the whole column.",
        ["Table", "Questions", "Within 0.001, %", "Worst"],
    )
    worst = Worst(run)
    for name, subject, questions in subjects(run):
        misses = []
        for mean in several(run.options.questions, partial(questions.mean, FEWEST_VALUES)):
            query = "SELECT lrbn_expect(%s, %s, %s::jsonb)"
            answer = run.db.value(query, subject.name, mean.variable, mean.given)
            misses.append((distance(answer, mean.truth) / mean.deviation, f"{mean}; {answer}"))
        if misses:
            table.row(name, len(misses), percent_within(misses, 0.001), round(max(misses)[0], 9))
            worst.add(name, misses)
    worst.print()


def intervals(run: Run) -> None:
    table = Table(
        "Three and four columns",
        "How often the 95% interval of `lrbn_estimate` holds the table's own share, in groups of"
        f" {SMALLEST_CELL} or more effective rows. Conditions are labels, months and thresholds.",
        ["Table", "Columns", "Questions", "Held, %", "Mean width", "Mean error"],
    )
    worst = Worst(run)
    for name, subject, questions in subjects(run):
        for width in (3, 4):
            misses, widths, errors = [], [], []
            draw = partial(questions.cell, width, SMALLEST_CELL)
            for share in several(run.options.questions, draw):
                answer, low, high, basis = estimate(run.db, subject.name, share)
                if answer is None:
                    misses.append((math.inf, f"{share}; NULL, {basis}"))
                    continue
                outside = max(low - share.truth, share.truth - high, 0)
                misses.append((outside, f"{share}; {answer:.4f} [{low:.4f}, {high:.4f}], {basis}"))
                widths.append(high - low)
                errors.append(abs(answer - share.truth))
            if widths:
                held = percent_within(misses, 1e-9)
                table.row(name, width, len(misses), held, fmean(widths), fmean(errors))
                worst.add(f"{name}, {width} columns", misses)
    worst.print()


def targets(questions: Questions) -> list[tuple[Column, Condition]]:
    """Labels of different columns, each of which 5% to 95% of the known rows have."""
    found = []
    for place in questions.random.permutation(len(questions.labels)):
        column = questions.labels[place]
        codes = np.flatnonzero(np.abs(column.sizes / column.sizes.sum() - 0.5) <= 0.45)
        if len(codes):
            found.append((column, column.equal_to(questions.random.choice(codes))))
    return found[:TARGETS]


def load_asked(db: Database, subject: Subject, rows: NDArray[np.int64]) -> None:
    db.load("asked", subject.rows.iloc[rows].assign(_position=range(len(rows))))


def scored(db: Database, model: str, event: Condition) -> Floats:
    """For each row of the table `asked`, with NaN for NULL."""
    call = f"lrbn_prob({literal(model)}, {literal(as_json(event))}::jsonb, a)"
    answers = db.execute(f"SELECT {call} FROM asked a ORDER BY _position")
    return np.array(answers, dtype=np.float64).ravel()


def group_misses(
    by: Column, rows: NDArray[np.int64], weights: Floats, hits: Floats, answers: Floats
) -> Iterator[tuple[bool, float, str]]:
    """Whether a group is that of NULL, and its miss in the larger of two standard errors."""
    total, squares, hit, answered = (
        np.bincount(by.codes[rows] + 1, weights * term) for term in (1, weights, hits, answers)
    )
    for group in np.flatnonzero((total > 0) & (total**2 >= LARGE_GROUP * squares)):
        size = total[group] ** 2 / squares[group]
        truth, answer = hit[group] / total[group], answered[group] / total[group]
        error = math.sqrt(max(truth * (1 - truth), answer * (1 - answer), 1e-12) / size)
        label = by.values[group - 1] if group else None
        text = f"{by.name} = {label}: {truth:.4f} of {size:,.0f} rows; {answer:.4f}"
        yield not group, abs(answer - truth) / error, text


def scores(run: Run) -> None:
    table = Table(
        "Scores by group",
        f"`lrbn_prob` of up to {TARGETS} labels with whole rows as evidence, on up to"
        f" {SCORED_ROWS:,} of the rows. Its mean is compared with the share in each group of"
        f" {LARGE_GROUP} or more effective rows that a label of another column makes. Its"
        " NULLs are a group too, though a row as evidence leaves them out.",
        [
            *["Table", "Groups", "Within 1.96 standard errors, %", "Without groups of NULL, %"],
            *["Worst", "NULL scores"],
        ],
    )
    worst = Worst(run)
    for name, subject, questions in subjects(run):
        events = targets(questions)
        asked = questions.random.permutation(len(subject.rows))[:SCORED_ROWS]
        load_asked(run.db, subject, asked)
        misses, of_labels, unanswered = [], [], 0
        for column, event in events:
            answers = scored(run.db, subject.name, event)
            unanswered += int((column.known[asked] & np.isnan(answers)).sum())
            usable = column.known[asked] & ~np.isnan(answers)
            rows = asked[usable]
            figures = subject.weights[rows], event.rows[rows].astype(np.float64), answers[usable]
            for by in questions.labels:
                if by is not column:
                    for is_null, size, text in group_misses(by, rows, *figures):
                        misses.append((float(size), f"{as_json(event)} by {text}"))
                        if not is_null:
                            of_labels.append(misses[-1])
        if misses:
            labelled = percent_within(of_labels, 1.96) if of_labels else None
            within = percent_within(misses, 1.96)
            table.row(name, len(misses), within, labelled, max(misses)[0], unanswered)
            worst.add(name, misses)
    worst.print()


def loss(run: Run) -> None:
    table = Table(
        "Scores of held-out rows",
        f"Mean log-loss in bits of the same labels, by models that did not see {HELD_OUT:.0%} of"
        " the rows. Rows that either model gives NULL are left out.",
        ["Table", "`adjust => false`", "Default", "Default / bare"],
    )
    worst = Worst(run)
    for name, subject, questions in subjects(run):
        events = targets(questions)
        order = questions.random.permutation(len(subject.rows))
        held_out, kept = np.split(order, [int(HELD_OUT * len(order))])
        asked = held_out[:SCORED_ROWS]
        load_asked(run.db, subject, asked)
        run.db.load("kept", subject.rows.iloc[np.sort(kept)])
        run.db.learn("bare", ["kept"], {**subject.source.options("kept"), "adjust": False})
        run.db.learn("adjusted", ["kept"], subject.source.options("kept"))
        losses = {}
        for column, event in events:
            answers = np.array([scored(run.db, model, event) for model in ("bare", "adjusted")])
            usable = column.known[asked] & ~np.isnan(answers).any(axis=0)
            if usable.any():
                right = np.where(event.rows[asked], answers, 1 - answers)[:, usable]
                bits, weights = -np.log2(right.clip(1e-12)), subject.weights[asked][usable]
                losses[as_json(event)] = np.average(bits, axis=1, weights=weights).tolist()
        if losses:
            bare, adjusted = map(fmean, zip(*losses.values(), strict=True))
            ratio = round(adjusted / bare, 3) if bare else math.nan
            table.row(name, bare, adjusted, ratio)
            worst.add(name, [(b - a, f"{e}: {a:.4f}; {b:.4f}") for e, (a, b) in losses.items()])
    worst.print()


def summed(db: Database, model: str, columns: Sequence[Column]) -> dict[tuple[str, str], float]:
    """The joint table of some columns, summed to the first two."""
    query = (
        "SELECT states ->> %s, states ->> %s, sum(probability)"
        " FROM lrbn_joint(%s, %s::text[]) GROUP BY 1, 2"
    )
    names = [column.name for column in columns]
    cells = db.execute(query, *names[:2], model, names)
    return defaultdict(float, {(first, second): p for first, second, p in cells})


def triple(questions: Questions) -> tuple[Column, ...] | None:
    """The last has no NULLs, since `lrbn_joint` would leave their rows out."""
    complete = [column for column in questions.columns if column.known.all()]
    picked = questions.pick(complete, questions.columns, questions.columns)[::-1]
    cells = math.prod(len(column.states) for column in picked)
    return tuple(picked) if picked and cells <= LARGEST_JOINT else None


def disagreement(db: Database, model: str, share: Share) -> float:
    """The largest difference from `lrbn_prob`, whose event is one label."""
    others = db.execute(
        """SELECT (SELECT probability FROM lrbn_dist(model, key, given) WHERE state = value),
                  (SELECT coalesce(sum(probability), 0) FROM lrbn_joint(model, ARRAY[key], given)
                   WHERE states ->> key = value)
           FROM (SELECT %s::text, %s::jsonb) q(model, given), jsonb_each_text(%s::jsonb)""",
        *(model, share.given, share.event),
    )[0]
    if others[0] is None:  # The model spells the label in another way than the table.
        others = ()
    answer = probability(db, model, share)
    return max(distance(other, answer) for other in (*others, estimate(db, model, share)[0]))


def consistency(run: Run) -> None:
    table = Table(
        "Consistency",
        "The largest difference between `lrbn_joint` of three variables, summed over one that has"
        " no NULLs, and that of the other two; and between `lrbn_prob`, `lrbn_dist`, `lrbn_joint`"
        " and `lrbn_estimate` on one question of two to four columns.",
        ["Table", "Triples", "Triple against pair", "Questions", "Between functions"],
    )
    worst = Worst(run)
    count = max(run.options.questions // 10, 1)
    for name, subject, questions in subjects(run):
        sums = []
        for columns in several(count, partial(triple, questions)):
            three, two = (summed(run.db, subject.name, own) for own in (columns, columns[:2]))
            size = max((abs(three[cell] - two[cell]) for cell in {*three, *two}), default=0.0)
            sums.append((round(size, 9), ", ".join(column.name for column in columns)))
        functions = [
            (round(disagreement(run.db, subject.name, share), 9), str(share))
            for width in ((2, 3, 4) if questions.labels else ())
            for share in several(count, partial(questions.cell, width, 1, questions.labels))
        ]
        cells: list[object] = []
        for misses in (sums, functions):
            cells += [len(misses), max(misses)[0] if misses else None]
            worst.add(name, misses)
        table.row(name, *cells)
    worst.print()


def cost(run: Run) -> None:
    table = Table(
        "Cost",
        "The first question of a connection is a share by one column, and includes loading the"
        " library. The median of five is shown, and of the same questions when asked again.",
        ["Table", "Rows", "Variables", "Model, MB", "First, ms", "Again, ms"],
    )
    for name, subject, questions in subjects(run):
        times = []
        for share in several(5, partial(questions.cell, 2, 1)):
            with Database(run.db.cluster) as new:
                ask = partial(probability, new, subject.name, share)
                times.append([1000 * seconds(ask, repeats=1) for _ in range(2)])
        size = run.db.value("SELECT size FROM lrbn_models WHERE model = %s", subject.name)
        table.row(
            *(name, len(subject.rows), len(subject.columns), size / 1e6),
            *([median(own) for own in zip(*times, strict=True)] or [None, None]),
        )


def main() -> None:
    parts = (pairs, means, intervals, scores, loss, consistency, cost)
    benchmark = Benchmark(__doc__, {part.__name__: part for part in parts}, SOURCES)
    add = benchmark.parser.add_argument
    add("--csv", type=Path, metavar="PATH", help="a table of your own, with a header line")
    add("--weight", metavar="COLUMN", help="the survey weights of that table")
    add("--questions", type=int, default=200, help="how many of each kind (default: 200)")
    add("--seed", type=int, default=1, help="of the questions (default: 1)")
    add("--worst", type=int, default=0, metavar="N", help="list the N worst questions of each row")
    benchmark.main()


if __name__ == "__main__":
    main()
