"""The package works when installed outside the checkout, and with its oldest dependencies."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from manual import README, ROOT, blocks

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]
CORE = [
    "api",
    "plots",
    "show",
    "ranking",
    "fitting",
    "data",
    "declare",
    "models/test_regressions.py",
]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Sources"]):
        run("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    yield folder / "bin" / "python"
    shutil.rmtree(folder)


def install(python, *requirements):
    run(python, "-m", "pip", "uninstall", "--yes", "akaike")
    run(python, "-m", "pip", "install", "--no-compile", *requirements)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_readme_example_runs_once_installed(origin, source, python, tmp_path):
    if origin == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    install(python, *tmp_path.glob("*.whl") if origin == "wheel" else [f"git+{source.as_uri()}"])
    printed = run(python, "-I", "-c", blocks(README, "python")[0], cwd=tmp_path)
    assert printed == blocks(README, "text")[0]
    assert list(python.parents[1].glob("lib/*/site-packages/akaike/py.typed"))


def test_the_oldest_dependencies(source, python):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["plot"]
    pins = ["==".join(re.match(r"([\w-]+)>=([\d.]+)", each).groups()) for each in wanted]
    install(python, f"{source}[test]", *pins)
    tests = [f"tests/{name}" for name in CORE]
    run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, cwd=ROOT)
