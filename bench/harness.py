"""What the entry points share: their options, a server, and the description of the machine."""

import argparse
import os
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psycopg

from bench import peers
from bench.database import Database
from tests.cluster import Cluster

T = TypeVar("T")

FIRST_HELD_OUT_SEED = 101
WARM_CACHE = {"shared_buffers": "2GB"}


@dataclass(frozen=True)
class Run:
    db: Database
    options: argparse.Namespace
    data_sets: list[str]
    peers: list[str]

    def chosen(self, items: Mapping[str, T]) -> dict[str, T]:
        """The items of those data sets that --only leaves."""
        return {name: item for name, item in items.items() if name in self.data_sets}

    def among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.data_sets]

    def seeds(self) -> range:
        """For a benchmark that called `add_seeds`."""
        first = FIRST_HELD_OUT_SEED if self.options.held_out else 1
        return range(first, first + self.options.seeds)

    def seeds_note(self) -> str:
        first, last = self.seeds()[0], self.seeds()[-1]
        return f"Seed {first}." if first == last else f"Means over seeds {first} to {last}."


class Benchmark:
    """An entry point. Add its own options to `parser`, then call `main`."""

    def __init__(
        self,
        description: str | None,
        parts: Mapping[str, Callable[[Run], None]],
        data_sets: Iterable[str] = (),
        peer_names: Iterable[str] = (),
    ) -> None:
        self._parts = parts
        self._data_sets = list(dict.fromkeys(data_sets))
        self._peers = {name.lower(): name for name in peer_names}
        self.parser = argparse.ArgumentParser(description=description)
        self.parser.set_defaults(only=[], peers=list(self._peers))
        if len(parts) > 1:
            self._add_names("--only", "parts and data sets to run", [*parts, *self._data_sets])
        if self._peers:
            self._add_names("--peers", "tools to compare with", [*self._peers, "none"])
        self.parser.add_argument(
            "--set", action="append", default=[], metavar="NAME=VALUE", help="a server setting"
        )

    def add_seeds(self) -> None:
        self.parser.add_argument("--seeds", type=int, default=3, help="how many (default: 3)")
        self.parser.add_argument(
            "--held-out",
            action="store_true",
            help="use the splits and seeds that are kept for confirming, never for tuning",
        )

    def _add_names(self, flag: str, purpose: str, names: list[str]) -> None:
        self.parser.add_argument(
            flag, nargs="+", choices=names, metavar="NAME", help=f"{purpose}: {', '.join(names)}"
        )

    def main(self, settings: Mapping[str, str] = WARM_CACHE) -> None:
        """Fails only if a part could not be run, whatever the figures are."""
        options = self.parser.parse_args()
        settings = {**settings, **dict(setting.split("=", 1) for setting in options.set)}
        compared = [name for key, name in self._peers.items() if key in options.peers]
        if missing := [name for name in compared if peers.version(name) is None]:
            self.parser.error(
                f"not installed: {', '.join(missing)}; choose the others with --peers"
                " (bnlearn is found through RSCRIPT)"
            )

        def selected(names: Iterable[str]) -> list[str]:
            return [name for name in names if name in options.only] or list(names)

        failed = []
        with Cluster(settings) as cluster:
            with Database(cluster) as db:
                db.execute("CREATE EXTENSION IF NOT EXISTS lrbn")
                _describe(db, settings, compared)
            for part in selected(self._parts):
                try:
                    with Database(cluster) as db:
                        self._parts[part](Run(db, options, selected(self._data_sets), compared))
                except psycopg.Error as error:
                    print(f"\n**{part} failed:** {error}", flush=True)
                    failed.append(part)
        if failed:
            sys.exit(f"could not run: {', '.join(failed)}")


def _describe(db: Database, settings: Mapping[str, str], compared: list[str]) -> None:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    extension = db.value("SELECT extversion FROM pg_extension WHERE extname = 'lrbn'")
    versions = [
        f"lrbn {extension}",
        f"PostgreSQL {db.value('SHOW server_version').split()[0]}",
        *(f"{name} {peers.version(name)}" for name in compared),
    ]
    changed = [f"`{name} = {value}`" for name, value in {"fsync": "off", **settings}.items()]
    print(
        f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores,"
        f" {memory:.0f} GB. {', '.join(versions)}.\n"
        f"Server settings are the defaults, except {', '.join(changed)}. Tables are unlogged.",
        flush=True,
    )


def seconds(action: Callable[..., object], *arguments: object, repeats: int = 3) -> float:
    """The median time of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
