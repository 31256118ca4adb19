"""Throwaway PostgreSQL servers for tests and benchmarks, through scripts/cluster."""

import os
import socket
import subprocess
import weakref
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg.conninfo import make_conninfo

ROOT = Path(__file__).resolve().parent.parent
LOOPBACK = "127.0.0.1"


def _output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout.strip()


def _script(*arguments: str) -> str:
    return _output(ROOT / "scripts" / "cluster", *arguments)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class Cluster:
    """A private server of `$PG_CONFIG` with the extension that `make` built.

    It listens on a socket in `host`, and with `tcp` also on the loopback address. `files` is a
    tree, such as an unpacked package, to take the extension from instead. The data outlives
    `stop`; it is removed at the end of a `with` block, or else together with the object.
    """

    def __init__(
        self,
        settings: dict[str, str] | None = None,
        tcp: bool = False,
        *,
        files: Path | None = None,
        _primary: "Cluster | None" = None,
    ) -> None:
        self._bindir = Path(_output(os.environ.get("PG_CONFIG") or "pg_config", "--bindir"))
        self.port = _free_port()
        if _primary:
            command = ["standby", _primary.host, str(_primary.port)]
        elif files:
            command = ["create", "--files", str(files)]
        else:
            command = ["create"]
        settings = (settings or {}) | {
            "port": str(self.port),
            "listen_addresses": LOOPBACK if tcp else "",
        }
        command += [f"{name}={value}" for name, value in settings.items()]
        self.host: str = _script(*command)
        self._destroy = weakref.finalize(self, _script, "destroy", self.host)
        self.version = int(Path(self.host, "data", "PG_VERSION").read_text())

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self._destroy()

    def start(self) -> Self:
        """Start the server unless it is running, and wait until it takes connections."""
        _script("start", self.host)
        return self

    def stop(self) -> None:
        """Stop the server if it is running, and keep its data."""
        _script("stop", self.host)

    def install(self) -> None:
        """Install what `make` built over the server's files, for new connections to load."""
        _script("install", self.host)

    def standby(self) -> "Cluster":
        """A started hot standby that streams from this server."""
        return Cluster(_primary=self).start()

    def dsn(self, dbname: str = "postgres", user: str = "postgres") -> str:
        return make_conninfo(host=self.host, port=self.port, dbname=dbname, user=user)

    def connect(self, dbname: str = "postgres", user: str = "postgres") -> psycopg.Connection[Any]:
        """A new connection in autocommit mode."""
        return psycopg.connect(self.dsn(dbname, user), autocommit=True)

    def bin(self, name: str) -> str:
        """The path of a client program of this server's version, such as psql."""
        return str(self._bindir / name)

    def log(self) -> str:
        """All that the server has logged."""
        return Path(self.host, "log").read_text(errors="replace")
