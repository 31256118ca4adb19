"""The examples in the README, the docs and `examples/` run as written."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.cluster import ROOT, Cluster

EXAMPLES = ROOT / "examples"
SQL_BLOCK = re.compile(r"^( *)```sql\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def sql_of(page):
    return "\n".join(block for _, block in SQL_BLOCK.findall(page.read_text(encoding="utf-8")))


PAGES = [page for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")] if sql_of(page)]


def run(command, cluster, dbname, **arguments):
    """Run a client that finds its server through the PG* variables, and give its output."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PG")} | {
        "PGHOST": cluster.host,
        "PGPORT": str(cluster.port),
        "PGDATABASE": dbname,
        "PGUSER": "postgres",
        "PGCLIENTENCODING": "UTF8",
    }
    done = subprocess.run(
        command, env=environment, capture_output=True, encoding="utf-8", **arguments
    )
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr
    return done.stdout


def psql(cluster, dbname, script, folder=EXAMPLES):
    command = [cluster.bin("psql"), "-X", "--set=ON_ERROR_STOP=1", "--echo-errors"]
    return run(command, cluster, dbname, input=script, cwd=folder)


def test_the_readme_has_examples():
    assert ROOT / "README.md" in PAGES


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_sql_examples(page, tmp_path):
    script = sql_of(page)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    # A server for each page, because examples may create roles.
    with Cluster() as cluster:
        psql(cluster, "postgres", "CREATE EXTENSION lrbn;\n\\i shop.sql")
        if "CREATE EXTENSION lrbn" in script:
            psql(cluster, "postgres", "DROP EXTENSION lrbn CASCADE")
        assert psql(cluster, "postgres", script, tmp_path)


def test_the_worked_example_has_the_figures_that_it_quotes(db):
    page = ROOT / "docs/method.md"
    *setup, online, young, degree, _ = sql_of(page).split(";")
    db.run(";".join(setup))
    for query in (online, young, degree):
        probability, low, high, lower, upper, basis = db.row(query)
        row = f"| {probability:.3f} | {low:.2f} to {high:.2f} | `{basis.split(';')[0]}` |"
        assert row in page.read_text(encoding="utf-8")
    assert (round(lower, 2), upper) == (0.36, 1)


def assert_prints_a_probability(command, cluster, db):
    psql(cluster, db.name, "\\i shop.sql\nSELECT lrbn_learn('purchases', 'demographics');")
    assert re.search(r"\b0\.\d+|\d%", run(command, cluster, db.name))


def test_python_example(cluster, db):
    assert_prints_a_probability([sys.executable, EXAMPLES / "client.py"], cluster, db)


def test_r_example(cluster, db):
    rscript = shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(RPostgreSQL)"]).returncode:
        pytest.skip("there is no Rscript with RPostgreSQL; `scripts/setup r` installs it")
    assert_prints_a_probability([rscript, EXAMPLES / "client.R"], cluster, db)
