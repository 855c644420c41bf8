"""The package, installed in a new venv outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from mrweb.launcher import private_redis
from tests.mrweb.servers import ROOT, Browser, Server

pytestmark = [pytest.mark.operation, pytest.mark.own_database]


def uv(*arguments, env=None):
    command = [sys.executable, "-m", "uv", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, ROOT)  # by way of the source distribution
    return next(folder.glob("*.whl"))


@pytest.fixture
def installed(request, tmp_path_factory):
    venv = tmp_path_factory.mktemp("venv")
    wanted = request.getfixturevalue("wheel") if request.param == "wheel" else f"git+file://{ROOT}"
    uv("venv", "--python", sys.executable, venv)
    # With no compiler to be found, the build from git must bring its own.
    programs = tmp_path_factory.mktemp("programs")
    for name in ("git", "basename", "sed", "uname"):  # git's own scripts call the others
        (programs / name).symlink_to(shutil.which(name))
    pinned = ["--constraint", ROOT / "requirements/base.txt", wanted]
    uv("pip", "install", "--python", venv, *pinned, env=os.environ | {"PATH": str(programs)})
    return venv / "bin/mrweb"


def test_the_wheel_holds_two_packages_with_all_that_they_serve(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"engine", "mrweb"}
    served = [path for folder in ("static", "templates") for path in (ROOT / folder).rglob("*.*")]
    assert {f"mrweb/shipped/{path.relative_to(ROOT)}" for path in served} <= names
    assert [name for name in names if "__pycache__" in name] == []
    assert len([name for name in names if name.endswith(".so")]) == 1


@pytest.mark.parametrize(
    ("installed", "with_redis"), [("wheel", True), ("git", False)], indirect=["installed"]
)
def test_it_serves_and_runs_the_example(installed, tmp_path, with_redis):
    (programs := tmp_path / "bin").mkdir()
    if with_redis:
        (programs / "redis-server").symlink_to(Path(private_redis.find_program()))
    (tmp_path / "engine.py").write_text("raise SystemExit('a file of the user, not our engine')")
    with Server(tmp_path / "data", {"PATH": str(programs)}, program=[installed]) as server:
        assert ("There is no Redis" not in server.log()) == with_redis
        with Browser(server.url) as browser:
            assert "Telecom feed" in browser.follow(server.link).text
            for name in ("css/app.css", "bundles/designer.js", "admin/css/base.css"):
                assert browser.get(f"{server.url}/static/{name}").ok
        run = server.api().run(1)
        assert len(run["outputs"]) >= 2
        assert all(output["rows"] for output in run["outputs"])
        assert run["bytes_unmerged"] == 2 * run["bytes_read"]
