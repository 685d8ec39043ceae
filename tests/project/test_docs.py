"""The code in the manual runs, and its links lead somewhere."""

import re
import sys
from types import ModuleType

import pytest
from matplotlib import pyplot

import akaike as ak
from manual import README, ROOT, blocks

PAGES = sorted((ROOT / "docs").glob("*.md"))


def run(page, monkeypatch):
    """Run a page's blocks in order, as one script."""
    script = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), vars(script))
    pyplot.close("all")


def test_the_readme_prints_what_it_shows(capsys, monkeypatch):
    run(README, monkeypatch)
    assert capsys.readouterr().out == blocks(README, "text")[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::akaike.FitWarning")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page, monkeypatch)


def links(page):
    """Return the file and the section, which may be empty, of each link within the repository."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    found = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)
    return [(page.parent / path if path else page, section) for path, section in found]


def sections(page):
    """Return the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links(page):
    targets = links(page)
    assert [path for path, _ in targets if not path.exists()] == []
    assert [name for path, name in targets if name and name not in sections(path)] == []


def test_every_page_and_public_name_is_listed():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in ak.__all__ if not re.search(rf"`{name}\b", reference)] == []
