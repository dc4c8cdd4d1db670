import doctest
import inspect
import re
from pathlib import Path

import array_api_strict
import make_reference
import numpy as np
import pytest
import torch

import rawt

ROOT = Path(__file__).parents[2]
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
def test_examples_run_as_doctests(path, tmp_path, monkeypatch):
    """The reference holds every docstring's examples."""
    (tmp_path / "sensors.py").write_text(tutorial_files()["sensors"])
    monkeypatch.syspath_prepend(tmp_path)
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
            if is_own and not is_twin and name[0] != "_" and not hasattr(np.ndarray, name):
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


def anchors_of(text):
    headings = re.findall(r"(?m)^#+ (.*)", text.lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), f"{path.name}: {file}"
            assert not anchor or anchor in anchors_of(PAGES[target]), f"{path.name}: {anchor}"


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


def tutorial_files():
    """Each block of Python, under the last file name that the text before it gave."""
    pieces = re.split(r"(?s)```python\n(.*?)```", PAGES[ROOT / "docs" / "tutorial.md"])
    return {
        re.findall(r"`(\w+)\.py`", text)[-1]: code for text, code in zip(pieces[::2], pieces[1::2])
    }


def test_the_tutorials_tests_pass(pytester):
    pytester.makepyfile(**tutorial_files())
    text = PAGES[ROOT / "docs" / "tutorial.md"]
    options, passed = re.search(r"\$ pytest (.*)\n(\d+) passed", text).groups()
    pytester.runpytest_subprocess(*options.split()).assert_outcomes(passed=int(passed))


SPELLINGS = re.findall(
    r"(?m)^\| `(.*)` \| `(.*)` \| `(.*)` \|$", PAGES[ROOT / "docs" / "spellings.md"]
)


@pytest.mark.parametrize("row", SPELLINGS, ids=[row[2] for row in SPELLINGS])
def test_the_three_spellings_agree(row):
    rng = np.random.default_rng(0)
    arrays = {
        "a": rng.normal(size=(3, 4)),
        "b": rng.normal(size=(3, 4)),
        "i": rng.integers(3, size=(3, 4)),
    }
    modules = {"np": np, "torch": torch, "F": torch.nn.functional, "rawt": rawt}
    makers = (np.copy, torch.tensor, lambda host: rawt.asarray(host, copy=True))
    *theirs, ours = (
        np.asarray(eval(code, modules | {name: make(host) for name, host in arrays.items()}))
        for code, make in zip(row, makers)
    )
    for expected in theirs:
        assert ours.shape == expected.shape
        np.testing.assert_allclose(ours, expected, rtol=1e-12)
