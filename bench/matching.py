"""The ways to answer across two samples that lrbn has to beat.

An answer is a two-variable table, in which "no answer" is a label like any other. Its error is the
total variation distance from the same table in the full survey.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from bench.network import Floats, codes_of, count
from bench.splits import Pair, Split

Answers = dict[Pair, Floats]

RIDGE_PENALTY = 2.0


def shares(rows: pd.DataFrame, names: tuple[str, ...]) -> Floats:
    states = {name: list(rows[name].cat.categories) for name in names}
    return np.asarray(count(rows, states, names) / len(rows))


def error(answers: Answers, full: pd.DataFrame) -> float:
    """The mean over all pairs."""
    gaps = [table / table.sum() - shares(full, pair) for pair, table in answers.items()]
    return float(np.mean([np.abs(gap).sum() / 2 for gap in gaps]))


def joined(split: Split, samples: list[pd.DataFrame]) -> Answers:
    """The sum of P(s) P(y | s) P(z | s) over the shared cells s that both samples have.

    P(s) is pooled over the samples.
    """
    shared = split.shared.split()
    keys = pd.concat([rows[shared] for rows in samples])
    cells = keys.groupby(shared, observed=True).ngroup().to_numpy()
    given = {}
    for rows, own in zip(samples, np.split(cells, [len(samples[0])]), strict=True):
        for name in rows.columns.difference(shared):
            counts = np.zeros((cells.max() + 1, len(rows[name].cat.categories)))
            np.add.at(counts, (own, codes_of(rows[name])), 1)
            given[name] = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    weights = np.bincount(cells)[:, None]
    return {(y, z): (weights * given[y]).T @ given[z] for y, z in split.across()}


def _predicted(
    split: Split, samples: list[pd.DataFrame], links: Any, classifier: Callable[[], Any]
) -> Answers:
    """Each variable is predicted from the `links` of the pooled rows, and the products averaged."""
    given, ends = {}, [0, len(samples[0]), len(samples[0]) + len(samples[1])]
    for rows, start, end in zip(samples, ends, ends[1:], strict=False):
        for name in rows.columns.difference(split.shared.split()):
            codes = codes_of(rows[name])
            seen = np.unique(codes)
            given[name] = np.zeros((ends[-1], len(rows[name].cat.categories)))
            given[name][:, seen] = (
                classifier().fit(links[start:end], codes).predict_proba(links)
                if len(seen) > 1
                else 1
            )
    return {(y, z): given[y].T @ given[z] / ends[-1] for y, z in split.across()}


def _links(split: Split, samples: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([rows[split.shared.split()] for rows in samples], ignore_index=True)


def ridge_logit(split: Split, samples: list[pd.DataFrame]) -> Answers:
    links = OneHotEncoder().fit_transform(_links(split, samples))
    return _predicted(
        split, samples, links, lambda: LogisticRegression(C=1 / RIDGE_PENALTY, max_iter=1000)
    )


def boosted(split: Split, samples: list[pd.DataFrame]) -> Answers:
    """Shallow, penalised trees: LightGBM's defaults overfit rare labels."""
    settings = {"num_leaves": 8, "n_estimators": 60, "reg_lambda": 2.0, "max_delta_step": 2.0}
    return _predicted(
        split, samples, _links(split, samples), lambda: LGBMClassifier(verbose=-1, **settings)
    )


def raked(split: Split, samples: list[pd.DataFrame], third: pd.DataFrame) -> Answers:
    """The third sample's own tables, raked to the larger samples' shares of each variable."""
    answers = {}
    for y, z in split.across():
        rows, columns = shares(samples[0], (y,)), shares(samples[1], (z,))
        table = shares(third, (y, z)) + 1e-6 * np.outer(rows, columns) + 1e-30
        for _ in range(50):
            table *= (rows / table.sum(axis=1).clip(1e-300))[:, None]
            table *= columns / table.sum(axis=0).clip(1e-300)
        answers[y, z] = table
    return answers
