"""The memory of server processes, as Linux reports it."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.database import Database
from tests.cluster import Cluster


@dataclass(frozen=True)
class Usage:
    """In megabytes. `total` includes the shared buffers that the process has touched."""

    private: float = 0.0
    total: float = 0.0


def _status(pid: int) -> dict[str, int]:
    """Empty once the process has ended."""
    try:
        text = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return {}
    return {name: int(number) for name, number in re.findall(r"^(\w+):\s+(\d+)", text, re.M)}


def usage(pid: int) -> Usage:
    status = _status(pid)
    return Usage(status.get("RssAnon", 0) / 1024, status.get("VmHWM", 0) / 1024)


def peak(cluster: Cluster, action: Callable[[Database], object], interval: float = 0.005) -> Usage:
    """The most that a new backend, or any of its parallel workers, uses during `action`."""

    def processes() -> set[int]:
        return {int(path.name) for path in Path("/proc").glob("[0-9]*")}

    samples = [Usage()]
    with Database(cluster) as db, ThreadPoolExecutor(1) as pool:
        watched = {db.connection.info.backend_pid}
        postmaster = _status(db.connection.info.backend_pid)["PPid"]
        seen = processes()
        running = pool.submit(action, db)
        while not running.done():
            time.sleep(interval)
            started = processes() - seen
            seen |= started
            watched |= {pid for pid in started if _status(pid).get("PPid") == postmaster}
            samples += map(usage, watched)
        running.result()
    return Usage(max(s.private for s in samples), max(s.total for s in samples))
