"""Count the calls of NumPy in other libraries' source, and the share that rawt provides.

Run `python -m benchmarks.numpy_census`. A call counts if its function can take an array as an
argument or as `like=`, which is to say that NumPy lets an array's type override it.
"""

import ast
from collections import Counter
from functools import reduce
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.testing.overrides import allows_array_function_override

from rawt._interop.numpy.functions import TRANSLATIONS
from rawt._interop.numpy.ufunc_table import UFUNCS
from rawt._interop.numpy.ufuncs import METHODS

LIBRARIES = {"scipy": "scipy", "sklearn": "scikit-learn", "skimage": "scikit-image"}
_NOT_THEIR_OWN = {"tests", "array_api_compat", "array_api_extra"}


def calls_in(path):
    """The dotted name of each call into NumPy, however it was imported."""
    nodes, names = list(ast.walk(ast.parse(path.read_bytes()))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {one.asname or one.name: one.name for one in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names |= {one.asname or one.name: f"{node.module}.{one.name}" for one in node.names}
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            first, *rest = ast.unparse(node.func).split(".")
            package, *path = [*names.get(first, "").split("."), *rest]
            if package == "numpy" and all(map(str.isidentifier, path)):
                yield ".".join(path)


def status(name):
    """Whether rawt provides a function, and whether it creates; None if it takes no array."""
    function = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), np)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return owner in UFUNCS and function.__name__ in (*METHODS, "outer"), False
    if isinstance(function, np.ufunc):
        return function in UFUNCS, False
    if callable(function) and allows_array_function_override(function):
        return function in TRANSLATIONS, "like : array_like" in (function.__doc__ or "")
    return None


def main():
    counts = Counter(
        name
        for package in LIBRARIES
        for path in Path(find_spec(package).origin).parent.rglob("*.py")
        if not _NOT_THEIR_OWN & set(path.parts)
        for name in calls_in(path)
    )
    found = {name: answer for name in counts if (answer := status(name))}
    print(", ".join(f"{name} {version(name)}" for name in (*LIBRARIES.values(), "numpy")))
    for title, names in [
        ("All calls", list(found)),
        ("Without those that need like=", [name for name in found if not found[name][1]]),
    ]:
        total, provided = (
            sum(counts[name] for name in names),
            sum(counts[name] for name in names if found[name][0]),
        )
        print(f"{title}: {provided:,} of {total:,} are provided, or {provided / total:.1%}")
    missing = Counter({name: counts[name] for name in found if not found[name][0]})
    print("Not provided:", ", ".join(f"{name} {count}" for name, count in missing.most_common()))


if __name__ == "__main__":
    main()
