import doctest
import inspect
import re
from pathlib import Path

import array_api_strict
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


def parameters_of(function):
    return set(inspect.signature(function).parameters) - {"self"}


def beyond_the_standard():
    """Each function and method that the standard lacks or that takes more, and its parameters."""
    placement, functions = {"dtype", "device", "backend", "like"}, []
    standards = {rawt: array_api_strict, rawt.linalg: array_api_strict.linalg}
    for module in make_reference.MODULES:
        standard = array_api_strict.fft if module is rawt.fft else standards.get(module)
        for name in module.__all__:
            if inspect.isfunction(function := getattr(module, name)):
                functions.append(function)
                given, known = parameters_of(function), getattr(standard, name, None)
                if known is None or given - parameters_of(known) - placement:
                    yield f"{module.__name__}.{name}", function, given
    for cls in (rawt.RawTensor, rawt.random.Generator):
        for name, method in vars(cls).items():
            is_own = inspect.isfunction(method) and method not in functions
            is_twin = hasattr(method, "__wrapped__")
            if is_own and not is_twin and name[0] != "_" and name != "to_device":
                yield f"{cls.__name__}.{name}", method, parameters_of(method) - {"x"}


@pytest.mark.parametrize(
    ("function", "parameters"),
    [pytest.param(*rest, id=name) for name, *rest in beyond_the_standard()],
)
def test_an_op_beyond_the_standard_names_its_parameters_and_has_an_example(function, parameters):
    text = inspect.getdoc(function)
    section = text.partition("\nArgs:\n")[2].partition("\n\n")[0]
    named = {
        name
        for names in re.findall(r"(?m)^    (\w[\w, ]*):", section)
        for name in names.split(", ")
    }
    assert named == parameters or (not named and parameters == {"x"})
    assert ">>> " in text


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
