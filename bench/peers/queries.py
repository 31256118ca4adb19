"""pyAgrum's inference and sampling, on one core."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum

from bench.network import Floats, codes_of


def posteriors(bif: Path, target: str | int, evidence: pd.DataFrame) -> tuple[float, Floats]:
    """Seconds for each row, and each row's probability of the target's first state.

    Variables go by their names or by their positions in the file. A missing value is no evidence.
    One LazyPropagation engine with a single target serves all rows. The time is the better of
    replacing the evidence and updating it in place.
    """
    network = pyagrum.loadBN(str(bif))
    codes = pd.DataFrame({name: codes_of(evidence[name]) for name in evidence}).to_dict("records")
    rows = [{name: code for name, code in row.items() if code >= 0} for row in codes]
    # An update would keep the last row's value where this one has none.
    is_complete = evidence.notna().all(axis=None)
    times = []
    for method in ("setEvidence", "updateEvidence") if is_complete else ("setEvidence",):
        engine = pyagrum.LazyPropagation(network)
        engine.setNumberOfThreads(1)
        engine.addTarget(target)
        observe = getattr(engine, method)
        answers = []
        start = time.perf_counter()
        for row in rows:
            observe(row)
            answers.append(engine.posterior(target)[0])
        times.append((time.perf_counter() - start) / len(rows))
    return min(times), np.array(answers)


def sampling_seconds(bif: Path, rows: int) -> float:
    """The time BNDatabaseGenerator takes to draw rows into its own memory."""
    network = pyagrum.loadBN(str(bif))
    generator = pyagrum.BNDatabaseGenerator(network)
    start = time.perf_counter()
    generator.drawSamples(rows)
    return time.perf_counter() - start
