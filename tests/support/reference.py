"""Readers for the reference results, which live outside the repository."""

import json
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "reference"
needed = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/reference is absent")


def load(name):
    """Return a JSON file's contents, or nothing to test where the folder is absent."""
    return json.loads((FOLDER / name).read_text()) if FOLDER.is_dir() else []


def table(data):
    """Return a case's data: a file's name, or the columns themselves."""
    return pd.read_csv(FOLDER / "data" / f"{data}.csv") if isinstance(data, str) else data


def case(name):
    return next(each for each in load("fits.json") if each["id"] == name)


def loglik(expected, status="ok"):
    """Match a maximum to 1e-6 + 1e-9 of its size, and a supremum to 1e-5."""
    slack = 1e-5 if status == "boundary" else 1e-6 + 1e-9 * abs(expected)
    return pytest.approx(expected, abs=slack, rel=0)
