"""Write reference.md from the docstrings: `python docs/make_reference.py`."""

import inspect
import re
from itertools import groupby
from pathlib import Path

import rawt
from rawt._interop.numpy.functions import PROVIDED
from rawt._interop.numpy.ufunc_methods import SCATTERS
from rawt._interop.numpy.ufunc_table import COMPOSED, UFUNCS

PATH = Path(__file__).with_name("reference.md")
MODULES = (rawt, rawt.linalg, rawt.fft, rawt.random, rawt.special, rawt.shapes, rawt.testing)
HEADINGS = {
    "filling": "Creation",
    "ranges": "Creation",
    "grids": "Creation",
    "importing": "Tensors from existing data",
    "images": "Tensors from existing data",
    "casting": "Dtypes",
    "dtypes": "Dtypes",
    "arithmetic": "Arithmetic",
    "rounding": "Arithmetic",
    "transcendental": "Exponentials, roots and trigonometry",
    "special": "Special functions",
    "activations": "Activations",
    "comparison": "Comparing and choosing",
    "choosing": "Comparing and choosing",
    "tolerating": "Comparing and choosing",
    "bitwise": "Logic and bits",
    "equality": "Whole-tensor tests",
    "moving": "Hashing",
    "totals": "Reductions",
    "moments": "Statistics",
    "quantiles": "Statistics",
    "histograms": "Statistics",
    "interpolating": "Statistics",
    "skipping": "Reductions that skip NaN",
    "softmax": "Softmax and losses",
    "losses": "Softmax and losses",
    "searching": "Searching and sorting",
    "sorting": "Searching and sorting",
    "sets": "Sets",
    "reshaping": "Shape views",
    "joining": "Joining and repeating",
    "padding": "Padding",
    "slices": "Slices",
    "gathering": "Reading by index",
    "scattering": "Writing by index",
    "counting": "Writing by index",
    "products": "Products",
    "contraction": "Products",
    "norms": "Normalisation",
    "attending": "Attention",
    "resizing": "Resizing and warping",
    "warping": "Resizing and warping",
    "convolution": "Convolution",
    "avg_pooling": "Pooling",
    "max_pooling": "Pooling",
    **dict.fromkeys(("derivatives", "custom", "checkpoint", "vmap"), "Gradients and mapping"),
}
NUMPY_HEADINGS = {
    "creation": "Creation",
    "shapes": "Shapes",
    "joining": "Joining, splitting and padding",
    "padding": "Joining, splitting and padding",
    "indexing": "Indexing",
    "writing": "Writing in place",
    "matrices": "Diagonals and triangles",
    "elementwise": "Elementwise functions and comparisons",
    "reductions": "Reductions",
    "statistics": "Statistics",
    "sorting": "Sorting and sets",
    "sets": "Sorting and sets",
    "products": "Products",
    "calculus": "Differences, integrals and interpolation",
    "polynomials": "Polynomials",
    "linalg": "Linear algebra",
    "fft": "Fourier transforms",
    "queries": "Questions, which give Python's values",
}
INTRODUCTION = """# Reference

Generated from the docstrings by `python docs/make_reference.py`. The examples assume
`import rawt` and `import numpy as np`.

A function takes RawTensors or bare arrays. [The section on RawTensor](#rawtensor) says which are
methods too, and [the last section](#numpys-functions) lists NumPy's functions that take a tensor.
`**placement` stands for the keywords `dtype`, `device`, `backend` and `like`; see
[where a new tensor goes](rules.md#where-a-new-tensor-goes).
"""


def listed_arguments(match):
    """An item starts at the first level of indentation, and deeper lines continue it."""
    items = (" ".join(item.split()) for item in re.split(r"\n(?=    \S)", match[1]))
    pairs = (item.split(": ", 1) for item in items)
    return "".join(f"- `{names.replace(', ', '`, `')}`: {text}\n" for names, text in pairs)


def as_markdown(docstring):
    text = re.sub(r"(?m)^Args:\n((?:    .*\n)+)(?:\n(?=Returns:))?", listed_arguments, docstring)
    text = re.sub(
        r"(?m)^Returns:\n((?:    .*\n)+)",
        lambda match: f"- **Returns:** {' '.join(match[1].split())}\n",
        text,
    )
    return re.sub(r"(?ms)^>>>.*?(?=\n\n|\Z)", "```pycon\n\\g<0>\n```", text)


def entry(name, member):
    signature = ""
    is_called = not (isinstance(member, type) and issubclass(member, Exception | rawt.DType))
    if callable(member) and is_called:
        full = inspect.signature(member)
        hidden = (
            "self",
            *(("dtype", "device", "backend", "like") if "like" in full.parameters else ()),
        )
        shown = [
            p.replace(annotation=p.empty) for p in full.parameters.values() if p.name not in hidden
        ]
        if name.startswith("t.") and "self" not in full.parameters:
            shown = shown[1:]
        if len(hidden) > 1:
            shown.append(inspect.Parameter("placement", inspect.Parameter.VAR_KEYWORD))
        signature = str(inspect.Signature(shown))
    return f"**`{name}{signature}`**: {as_markdown(inspect.getdoc(member))}\n"


def class_entries(cls, prefix):
    functions = [getattr(module, name) for module in MODULES for name in module.__all__]
    for name, member in vars(cls).items():
        is_function_too = any(member is function for function in functions)
        if name[0] != "_" and not is_function_too:
            yield entry(prefix + name, member)


def listed(names):
    return ", ".join(f"`{name}`" for name in sorted(names))


def methods():
    same = [n for n in rawt.__all__ if vars(rawt.RawTensor).get(n) is getattr(rawt, n)]
    same += [n for n in rawt.linalg.__all__ if n in ("det", "inv", "solve")]
    return f"These functions are methods too, with the same arguments: {listed(same)}.\n"


def numpys_functions():
    """The names are those that rawt registers, whether or not this NumPy has them all."""
    families = {title: set() for title in NUMPY_HEADINGS.values()}
    for name, family in PROVIDED.items():
        families[NUMPY_HEADINGS[family]].add(name)
    rows = [f"| {title} | {listed(names)} |" for title, names in families.items()]
    ufuncs = {ufunc.__name__ for ufunc in UFUNCS} | set(COMPOSED)
    return [
        "## NumPy's functions\n",
        "These take a RawTensor and give one, as [Run NumPy code](numpy.md) describes. A creation "
        "function that takes no array needs `like=`.\n",
        "\n".join(["| Family | Names in `numpy` |", "|---|---|", *rows]) + "\n",
        f"The ufuncs, with their other names and their `outer`, `reduce` and `accumulate`, are "
        f"{listed(ufuncs)}. `at` is provided for {listed(u.__name__ for u in SCATTERS)}.\n",
    ]


def family(name):
    member = getattr(rawt, name)
    if isinstance(member, type):
        return "Errors" if issubclass(member, Exception) else "Dtypes"
    return HEADINGS.get(member.__module__.rpartition(".")[2], "Settings and library authors")


def render():
    constants = [name for name in rawt.__all__ if not callable(getattr(rawt, name))]
    values = ", ".join(
        f"`{name}`" for name in constants if not inspect.ismodule(getattr(rawt, name))
    )
    parts = [INTRODUCTION, f"Dtypes and constants: {values}.\n", "## RawTensor\n"]
    parts += [entry("RawTensor", rawt.RawTensor), methods(), *class_entries(rawt.RawTensor, "t.")]
    order = [*HEADINGS.values(), "Settings and library authors", "Errors"]
    names = [name for name in rawt.__all__ if name not in (*constants, "RawTensor")]
    for heading, group in groupby(
        sorted(names, key=lambda name: order.index(family(name))), family
    ):
        parts += [f"## {heading}\n", *(entry(name, getattr(rawt, name)) for name in group)]
    for module in MODULES[1:]:
        parts += [f"## {module.__name__}\n", f"{module.__doc__}\n"]
        for name in module.__all__:
            parts.append(entry(name, member := getattr(module, name)))
            parts += class_entries(member, "generator.") if isinstance(member, type) else []
    return "\n".join([*parts, *numpys_functions()])


if __name__ == "__main__":
    PATH.write_text(render(), encoding="utf-8")
