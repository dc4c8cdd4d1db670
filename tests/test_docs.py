import doctest
import re
from pathlib import Path

import make_reference
import numpy as np
import pytest

import rawt

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}


def test_the_reference_is_current():
    assert PAGES[make_reference.PATH] == make_reference.render(), (
        "run python docs/make_reference.py"
    )


@pytest.mark.parametrize(
    "path", [path for path, text in PAGES.items() if ">>>" in text], ids=lambda path: path.name
)
def test_examples_run_as_doctests(path):
    """The reference holds every docstring's examples."""
    text, names = PAGES[path].replace("```", ""), {"rawt": rawt, "np": np}
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, names, path.name, str(path), 0)
    )
    assert outcome.attempted
    assert not outcome.failed


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (path.parent / target).exists(), f"{path.name}: {target}"


def test_the_walk_through_shows_code_that_exists():
    code = "".join(
        path.read_text()
        for folder in ("src", "tests/cases")
        for path in (ROOT / folder).rglob("*.py")
    )
    blocks = re.findall(r"(?s)```python\n(.*?) *```", PAGES[ROOT / "docs" / "contributing.md"])
    assert len(blocks) > 5
    assert [
        line for block in blocks for line in block.splitlines() if line.strip() not in code
    ] == []
