"""Audits of the public names and of the rules that the source is built on."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cases import CASES

import rawt

SOURCE = Path(rawt.__file__).parent
TESTS = Path(__file__).parents[1]
MODULES = (rawt, rawt.linalg, rawt.fft, rawt.random, rawt.special, rawt.shapes, rawt.testing)
FUNCTIONS = {
    f"{module.__name__}.{name}".removeprefix("rawt."): getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if inspect.isfunction(getattr(module, name))
}

# Functions that do not map arrays to arrays or numbers, and the file that tests each instead.
TESTED_ELSEWHERE = {
    "core/test_settings.py": "config set_defaults namespace __array_namespace_info__",
    "transforms/test_portable.py": "portable",
    "transforms/test_jax.py": "register_jax_pytree",
    "programs/test_fuse.py": "fuse",
    "programs/test_jit.py": "jit",
    "programs/test_loops.py": "scan fori_loop while_loop cond associative_scan",
    "programs/test_native.py": "native",
    "derivatives/test_derivative_calls.py": "grad value_and_grad jvp vjp jacobian hessian vmap",
    "derivatives/test_custom_rules.py": "custom_vjp checkpoint",
    "tensor/test_moving.py": "compute_hash",
    "project/test_testing.py": "testing.assert_close",
    "randomness/test_random.py": "random.uniform random.normal random.integers random.permutation",
    "randomness/test_random_choices.py": " ".join(
        f"random.{n}" for n in "bernoulli categorical choice exponential".split()
    ),
    "randomness/test_random_shapes.py": " ".join(
        f"random.{n}" for n in "beta binomial dirichlet gamma poisson truncated_normal".split()
    ),
    "randomness/test_random_gradients.py": "random.multivariate_normal",
    "array_api/test_standard.py": "result_type can_cast isdtype finfo iinfo broadcast_shapes",
    "core/test_shapes.py": " ".join(
        f"shapes.{n}" for n in "concat pad reduce reshape same_padding take tile wrap_index".split()
    ),
    "ops/test_windows.py": "shapes.conv shapes.conv_transpose shapes.pool",
    "tensor/test_indexing.py": "shapes.index",
}


def test_every_public_function_has_a_case():
    covered = {case.op for case in CASES}
    for file, names in TESTED_ELSEWHERE.items():
        for name in names.split():
            assert name.split(".")[-1] in (TESTS / file).read_text(), name
            covered.add(name)
    assert {FUNCTIONS[name] for name in covered} == set(FUNCTIONS.values())


def test_everything_public_has_a_docstring():
    members = {name: value for name, value in vars(rawt.RawTensor).items() if name[0] != "_"}
    assert [name for name, value in (FUNCTIONS | members).items() if not value.__doc__] == []


def test_a_function_of_one_tensor_is_the_method_of_that_name():
    expected = {"det": rawt.linalg.det, "inv": rawt.linalg.inv, "solve": rawt.linalg.solve}
    for name, function in FUNCTIONS.items():
        parameters = inspect.signature(function).parameters
        takes_tensor = next(iter(parameters), None) in (
            "x",
            "x1",
            "a",
            "query",
            "logits",
            "indices",
        )
        if (
            "." not in name
            and takes_tensor
            and "like" not in parameters
            and name not in ("real", "imag")
        ):
            expected[name] = function
    assert len(expected) > 150
    others = {n for n, f in expected.items() if getattr(rawt.RawTensor, n, None) is not f}
    assert others <= set(dir(np.ndarray)) & set(dir(rawt.RawTensor))  # these take NumPy's forms too


def test_the_top_module_lists_all_that_it_shows():
    shown = {name for name in vars(rawt) if name[0] != "_"} - {"ops"}
    assert shown == {name for name in rawt.__all__ if name[0] != "_"}
    # SciPy and scikit-learn would call these with NumPy's meaning.
    assert not shown & {"put_along_axis", "roots"}


def imports_of(path):
    """Absolute names of what a file imports at run time."""
    package = ["rawt", *path.relative_to(SOURCE).parts[:-1]]
    tree = ast.parse(path.read_text())
    tree.body = [
        node
        for node in tree.body
        if not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test))
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            yield from (
                ".".join([*base, *filter(None, [node.module]), alias.name]) for alias in node.names
            )


@pytest.mark.parametrize("path", sorted((SOURCE / "ops").rglob("*.py")), ids=lambda path: path.name)
def test_ops_know_no_array_library(path):
    for name in imports_of(path):
        assert name.split(".")[0] in {"rawt", *sys.stdlib_module_names}


LAYERS = """__main__ __init__ testing linalg fft random special typing _backends _tensor
    _interop _transforms _compiler _program ops _core _dtypes shapes _config _importing _errors
    _typing _version""".split()


@pytest.mark.parametrize(
    "path", sorted(SOURCE.rglob("*.py")), ids=lambda path: str(path.relative_to(SOURCE))
)
def test_imports_run_one_way(path):
    own = LAYERS.index(path.relative_to(SOURCE).parts[0].removesuffix(".py"))
    for name in imports_of(path):
        if name.startswith("rawt."):
            assert LAYERS.index(name.split(".")[1]) >= own, name


def test_families_share_only_public_ops():
    """A helper that two of them need belongs in `ops/_shared` or `_core`."""
    shared = "_shared", "special"
    crossings = [
        name
        for path in (SOURCE / "ops").glob("*/*.py")
        for name in imports_of(path)
        if name.startswith("rawt.ops.") and name.split(".")[2] not in (*shared, path.parent.name)
    ]
    assert crossings
    assert [name for name in crossings if name.split(".")[-1] not in rawt.__all__] == []


def test_no_handler_takes_every_exception():
    blankets = {
        path.name
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ExceptHandler)
        and (node.type is None or ast.unparse(node.type) in ("Exception", "BaseException"))
    }
    # The first prints what it caught. The others raise it again, in a thread or a generator.
    assert blankets == {"__main__.py", "threads.py", "suspending.py"}


def test_importing_rawt_imports_no_other_array_library():
    script = """
import sys, array_api_compat.numpy
sys.modules.pop("pytest", None)  # from NumPy 2.6 the line above loads it
import rawt
rawt.ones(2).exp(), rawt.testing.assert_close
print(*sys.modules)
"""
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not set(loaded) & {
        "torch",
        "cupy",
        "jax",
        "dask",
        "ml_dtypes",
        "pytest",
        "scipy",
        "array_api_strict",
    }
    assert (SOURCE / "py.typed").exists()
