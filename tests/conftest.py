import os
from importlib.metadata import version

# SciPy and XLA read these when they are first imported.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # compiling dominates the JAX tests
if version("jaxlib").startswith("0.10."):  # compiles faster; a version without the flag aborts
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("MPLBACKEND", "Agg")

import dask
import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["rawt.testing.plugin", "pytester"]

dask.config.set(scheduler="synchronous")


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="every dtype on every backend, and 20 times the Hypothesis examples",
    )


def pytest_configure(config):
    settings.register_profile(
        "rawt",
        max_examples=200 if config.getoption("--thorough") else 10,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("rawt")


@pytest.fixture
def thorough(request):
    return request.config.getoption("--thorough")


def pytest_collection_modifyitems(config, items):
    """JAX compiles each op for each shape, so the quick run gives it one pass through the tables.

    Its 64-bit mode is still held to the worked values, and to NumPy for every op.
    """
    if config.getoption("--thorough"):
        return

    def is_repeat(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("backend") == "jax-x64":
            return item.path.stem not in ("test_same_answer", "test_random", "test_moving") and (
                item.originalname != "test_worked_value" or not parameters["native_kernels"]
            )
        is_table = "case" in parameters or "expression" in parameters
        return (
            is_table
            and parameters.get("backend") in ("jax", "dask")
            and parameters.get("native_kernels") is True
        )

    repeats = set(filter(is_repeat, items))
    config.hook.pytest_deselected(items=list(repeats))
    items[:] = [item for item in items if item not in repeats]
