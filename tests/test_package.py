"""Each way of installing lrbn gives a server on which the README's first example runs."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.cluster import ROOT, Cluster
from tests.support import UNSUPPORTED, fails

RELEASE_0_1_0 = "c1c0b23bdf9078477567884a8b5775b81e2fbf2c"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_under(tree):
    return [path for path in tree.rglob("*") if path.is_file()]


def run_old_script(name, *arguments, **variables):
    """Run a script of 0.1.0, which is built from git history the first time."""
    find = ["git", "-C", ROOT, "cat-file", "-e", RELEASE_0_1_0]
    if not shutil.which("git") or subprocess.run(find, capture_output=True).returncode:
        pytest.skip("the history of this checkout does not reach 0.1.0")
    checkout = Path(run(ROOT / "scripts" / "release", RELEASE_0_1_0).strip())
    env = {key: value for key, value in os.environ.items() if key != "CARGO_TARGET_DIR"}
    return run(checkout / "scripts" / name, *arguments, env=env | variables)


def install_old_release(tree):
    run_old_script("install", DESTDIR=str(tree))


def by_suffix(listing):
    return {Path(line).suffix: line for line in listing.splitlines()}


def check_readme_example(tree):
    """Run the example on the sample tables, on a server that has only the files in `tree`."""
    example = re.search(r"^```sql\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    if "shop.sql" not in example:
        example = f"\\i examples/shop.sql\n{example}"
    with Cluster(files=tree) as cluster:
        shutil.copytree(ROOT / "examples", tree / "examples")
        psql = (cluster.bin("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", cluster.dsn())
        run(*psql, input=example, cwd=tree)
        assert run(*psql, "-c", "SELECT count(*) > 0 FROM lrbn_models") == "t\n"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The files that `make package` makes, by suffix."""
    return by_suffix(run(ROOT / "scripts" / "package", tmp_path_factory.mktemp("dist")))


@pytest.fixture(scope="module")
def old_packages(tmp_path_factory):
    return by_suffix(run_old_script("package", tmp_path_factory.mktemp("old_dist")))


def test_tarball(packages, tmp_path):
    run("tar", "-xf", packages[".gz"], "-C", tmp_path)
    check_readme_example(tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="dpkg-deb is not installed")
def test_deb(packages, tmp_path):
    run("dpkg-deb", "--extract", packages[".deb"], tmp_path)
    check_readme_example(tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_clone(tmp_path):
    """What is committed is enough to build and install."""
    clone, target, tree = tmp_path / "clone", tmp_path / "target", tmp_path / "tree"
    run("git", "clone", ROOT.as_uri(), clone)

    def build_directory(checkout, env=None):
        script = '. scripts/common.sh; find_server; dirname "$library"'
        return Path(run("bash", "-c", script, cwd=checkout, env=env).strip())

    # A copy of the compiled dependencies leaves only lrbn itself to build. Sharing the directory
    # instead would put the clone's library in place of the one under test.
    env = os.environ | {"CARGO_TARGET_DIR": str(target)}
    release = build_directory(clone, env)
    release.parent.mkdir(parents=True)
    run("cp", "-a", "--reflink=auto", build_directory(ROOT), release)
    (release / "liblrbn.so").unlink()

    run("make", "install", f"DESTDIR={tree}", cwd=clone, env=env)
    shutil.rmtree(clone)
    shutil.rmtree(target)
    check_readme_example(tree)


def check_old_version_is_refused(tree):
    with Cluster(files=tree) as cluster, cluster.connect() as admin:
        admin.execute("CREATE ROLE plain LOGIN")
        admin.execute("ALTER DATABASE postgres OWNER TO plain")
        with cluster.connect(user="plain") as plain:
            for installer in (plain, admin):
                with fails(UNSUPPORTED, "0.1.0"):
                    installer.execute("CREATE EXTENSION lrbn VERSION '0.1.0'")
            plain.execute("CREATE EXTENSION lrbn")
        has_path = """SELECT path IS NOT NULL FROM pg_extension, pg_extension_update_paths(extname)
                      WHERE extname = 'lrbn' AND source = '0.1.0' AND target = extversion"""
        assert admin.execute(has_path).fetchall() == [(True,)]


def test_installing_over_0_1_0_leaves_it_uninstallable(tmp_path):
    install_old_release(tmp_path)
    # This is what `make install` runs once the library is built.
    run(ROOT / "scripts" / "install", env=os.environ | {"DESTDIR": str(tmp_path)})
    check_old_version_is_refused(tmp_path)


def test_unpacking_over_0_1_0_leaves_it_uninstallable(old_packages, packages, tmp_path):
    for each in (old_packages, packages):
        run("tar", "-xf", each[".gz"], "-C", tmp_path)
    check_old_version_is_refused(tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg"), reason="dpkg is not installed")
def test_upgrading_the_deb_of_0_1_0_leaves_it_uninstallable(old_packages, packages, tmp_path):
    tree, records = tmp_path / "tree", tmp_path / "records"
    for folder in (tree, records):
        folder.mkdir()
    (records / "status").touch()
    places = (f"--instdir={tree}", f"--admindir={records}", f"--log={tmp_path / 'log'}")
    for each in (old_packages, packages):
        run("dpkg", *places, "--force-depends,not-root,bad-path", "--install", each[".deb"])
    check_old_version_is_refused(tree)


def test_uninstall_removes_every_file(tmp_path):
    env = os.environ | {"DESTDIR": str(tmp_path)}
    run(ROOT / "scripts" / "install", env=env)
    assert files_under(tmp_path)
    run("make", "uninstall", cwd=ROOT, env=env)
    assert not files_under(tmp_path)


def test_versions_agree():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    meta = json.loads((ROOT / "META.json").read_text())
    assert meta["version"] == meta["provides"]["lrbn"]["version"] == version
    assert f"default_version = '{version}'" in (ROOT / "lrbn.control").read_text()


def test_demo_reports_on_every_product(cluster, db):
    db.run("DROP EXTENSION lrbn")
    report = run(cluster.bin("psql"), "-X", "-f", ROOT / "examples/demo.sql", cluster.dsn(db.name))
    assert re.search(r"school +\| +college +\| +bachelors +\| +masters +\| +doctorate", report)
    for (product,) in db.rows("SELECT DISTINCT product FROM purchases"):
        assert re.search(rf"{product}( +\| \d+% \(\d+-\d+\)){{5}}", report)
    assert re.search(r"masters +\| +\d+\.\d% +\| +[\d.]+ to +[\d.]+%", report)
