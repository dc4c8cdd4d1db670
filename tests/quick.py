"""The markers that leave tests to `--thorough`. Compiling is what takes the time.

`thorough` and `quick` apply where all their conditions hold, and a test may have several of each:

    on="jax"                the backend's label, or a tuple of labels
    except_ops="sum max"    any row of a case table but those of these ops
    native_kernels=True     and so for any other parameter of the test
"""

from collections import defaultdict

import pytest
from support import GPUS

MARKERS = (
    "thorough(on=, except_ops=, **parameters): leave the test, or these runs of it, to --thorough",
    "quick(on=, except_ops=, **parameters): keep these runs, although the quick run leaves out"
    " jax-x64, and the native kernels of strict, dask and jax",
    "sampled(n, **n_by_backend): the quick run takes the first row of one op in n",
)


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def check_labels(item, labels):
    from rawt.testing.plugin import BACKENDS  # pytest must be the first to import a plugin

    if unknown := set(labels) - set(BACKENDS):
        raise pytest.UsageError(f"{item.nodeid}: a marker names unknown backends {sorted(unknown)}")


def parameter(item, name):
    if name not in parameters_of(item):
        raise pytest.UsageError(f"{item.nodeid}: a marker asks for {name!r}, which it lacks")
    return parameters_of(item)[name]


def meets(item, *, on=None, except_ops=None, **wanted):
    if on is not None:
        check_labels(item, labels := [on] if isinstance(on, str) else on)
        if parameters_of(item).get("backend") not in labels:
            return False
    if except_ops is not None and parameter(item, "case").op in except_ops.split():
        return False
    return all(parameter(item, name) == value for name, value in wanted.items())


def is_marked(item, name):
    return any(meets(item, *mark.args, **mark.kwargs) for mark in item.iter_markers(name))


def adds_little(item):
    """Strict has no kernels, Dask runs NumPy's, and JAX's are met under `jit`."""
    parameters = parameters_of(item)
    label, native = parameters.get("backend"), parameters.get("native_kernels")
    return label == "jax-x64" or (label in ("strict", "dask", "jax") and native)


def is_thorough_only(item):
    """Whether a test is too slow for what it adds to the others of the quick run."""
    return is_marked(item, "thorough") or (adds_little(item) and not is_marked(item, "quick"))


def stride_of(item):
    """The n of `sampled` on this test's backend, or None where every row runs."""
    if mark := item.get_closest_marker("sampled"):
        strides = {label.replace("_", "-"): n for label, n in mark.kwargs.items()}
        check_labels(item, strides)
        return strides.get(parameters_of(item).get("backend"), *mark.args)
    return None


def unsampled(items, every_op):
    first_rows = defaultdict(dict)
    for item in items:
        if stride := stride_of(item):
            rows = first_rows[item.parent, item.originalname, parameters_of(item).get("backend")]
            case = parameter(item, "case")
            place, first = rows.setdefault(case.op, (len(rows), case))
            if case is not first or (place % stride and not every_op):
                yield item


def repeated_skips(items):
    """One skip is enough to say that a GPU is missing, and twenty thousand take a minute."""
    from rawt.testing.plugin import _why_missing

    seen = set()
    for item in items:
        label = parameters_of(item).get("backend")
        if label in GPUS and not item.config.getoption("--rawt-backends") and _why_missing(label):
            if label in seen:
                yield item
            seen.add(label)


def left_out(items, every_op=False):
    """With `every_op`, a sample has the first row of each op."""
    slow = {*filter(is_thorough_only, items), *unsampled(items, every_op)}
    return {*slow, *repeated_skips(item for item in items if item not in slow)}
