"""A later release keeps the names, signatures and stored data of each earlier one."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest
import released_api
import released_data

import rawt

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = sorted(FIXTURES.glob("api-*.txt"))


def parameters(text):
    scope = {}
    exec(f"def function{text}: pass", scope)
    return inspect.signature(scope["function"]).parameters


def takes_every_call(old_text, new_text):
    old, new = parameters(old_text), parameters(new_text)
    in_order = list(new.values())
    for place, before in enumerate(old.values()):
        if before.kind in (before.POSITIONAL_ONLY, before.POSITIONAL_OR_KEYWORD):
            after = in_order[place] if place < len(in_order) else None
        else:
            after = new.get(before.name)
        if after is None:
            return False
        widened = after.kind is after.POSITIONAL_OR_KEYWORD and "VAR" not in before.kind.name
        renamed = before.kind is not before.POSITIONAL_ONLY and after.name != before.name
        changed = before.default is not before.empty and after.default != before.default
        if renamed or changed or not (after.kind is before.kind or widened):
            return False
        in_order[in_order.index(after)] = None
    return all(p is None or p.default is not p.empty or "VAR" in p.kind.name for p in in_order)


def is_kept(old, new):
    if new is None:
        return False
    if old.startswith("("):
        return new.startswith("(") and takes_every_call(old, new)
    if old.startswith("bases"):
        return set(old.split()) <= set(new.split())
    return old in ("exists", new)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_released_names_and_signatures_are_kept(release):
    now = released_api.current()
    then = dict(line.split(" ", 1) for line in release.read_text().splitlines())
    assert len(then) > 500
    assert {
        name: (old, now.get(name)) for name, old in then.items() if not is_kept(old, now.get(name))
    } == {}


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ("(x, /, axis=0, *, keep=False)", True),
        ("(renamed, axis=0, keep=False, extra=1, *, more=2)", True),
        ("(x, /, *, axis=0, keep=False)", False),
        ("(x, axis=0, /, *, keep=False)", False),
        ("(x, /, dim=0, *, keep=False)", False),
        ("(x, /, axis=-1, *, keep=False)", False),
        ("(x, /, extra=1, axis=0, *, keep=False)", False),
        ("(x, /, axis=0)", False),
        ("(x, /, axis=0, *, keep=False, required)", False),
        ("exists", False),
        (None, False),
    ],
)
def test_the_comparison_tells_additions_from_breaks(new, kept):
    assert is_kept("(x, /, axis=0, *, keep=False)", new) is kept


@pytest.fixture(params=sorted(FIXTURES.glob("stored-*.pickle")), ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_released_pickles_open(stored):
    for (dtype, backend, _), data in stored["tensors"].items():
        t = pickle.loads(data)
        assert (t.backend, t.is_mutable) == (backend, True)
        np.testing.assert_array_equal(t.to_numpy(), released_data.sample(dtype), strict=True)
    for data, fields in stored["results"]:
        assert [t.tolist() for t in pickle.loads(data)] == fields
    generator = pickle.loads(stored["generator"])
    draws = [g.integers(4, 0, 999).tolist() for g in (generator, *generator.spawn(1))]
    assert draws == stored["its next draws"]


def test_released_hashes_are_kept(stored, backend):
    for dtype, expected in stored["hashes"].items():
        if backend.supports(dtype):
            assert backend.tensor(released_data.sample(dtype)).compute_hash() == expected


@pytest.mark.rawt_backends("numpy", "torch", "cupy")
@pytest.mark.parametrize("is_in_portable", [False, True])
def test_seeds_give_what_they_gave(stored, backend, is_in_portable):
    in_double = rawt.portable(lambda _, *name: released_data.drawn(*name))
    for name, (dtype, expected) in stored["draws"].items():
        if is_in_portable:
            t = in_double(backend.tensor([1], "float64"), *name)
        else:
            t = released_data.drawn(*name)
        assert t.dtype == dtype, name
        np.testing.assert_allclose(t.tolist(), expected, 1e-12 if dtype == "float64" else 2e-6)
