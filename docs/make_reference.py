"""Write reference.md from the docstrings: `python docs/make_reference.py`."""

import inspect
import re
from itertools import groupby
from pathlib import Path

import rawt

PATH = Path(__file__).with_name("reference.md")
MODULES = (rawt, rawt.linalg, rawt.fft, rawt.random, rawt.shapes, rawt.testing)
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
INTRODUCTION = """# Reference

Generated from the docstrings by `python docs/make_reference.py`. The examples assume
`import rawt` and `import numpy as np`.

A function takes RawTensors or bare arrays. One whose first argument is a tensor is also a method,
apart from creation functions, dtype queries, `where` and those that take many tensors.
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


def family(name):
    member = getattr(rawt, name)
    if isinstance(member, type):
        return "Errors" if issubclass(member, Exception) else "Dtypes"
    return HEADINGS.get(member.__module__.rpartition(".")[2], "Settings and library authors")


def render():
    constants = [name for name in rawt.__all__ if not callable(getattr(rawt, name))]
    listed = ", ".join(
        f"`{name}`" for name in constants if not inspect.ismodule(getattr(rawt, name))
    )
    parts = [INTRODUCTION, f"Dtypes and constants: {listed}.\n", "## RawTensor\n"]
    parts += [entry("RawTensor", rawt.RawTensor), *class_entries(rawt.RawTensor, "t.")]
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
    return "\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(render(), encoding="utf-8")
