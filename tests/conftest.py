import gc
import os
from importlib.metadata import version

# SciPy and XLA read these when they are first imported.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # compiling dominates the JAX tests
if version("jaxlib").startswith("0.10."):  # compiles faster; a version without the flag aborts
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
os.environ.setdefault("MPLBACKEND", "Agg")

import cases
import dask
import pytest
from hypothesis import HealthCheck, settings
from one_op import OnlyOps, chosen_ops
from quick import MARKERS, left_out

pytest_plugins = ["rawt.testing.plugin", "pytester"]

dask.config.set(scheduler="synchronous")


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="every dtype on every backend, and 30 times the Hypothesis examples",
    )
    parser.addoption(
        "--op",
        action="append",
        default=[],
        metavar="NAMES",
        help="only the tests of these ops, as tests/cases/ names them; comma-separated or repeated",
    )


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if ops := chosen_ops(config):
        cases.ONLY_OPS.update(ops)
        config.pluginmanager.register(OnlyOps(ops))
    settings.register_profile(
        "rawt",
        max_examples=200 if config.getoption("--thorough") else 6,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("rawt")


@pytest.fixture
def thorough(request):
    return request.config.getoption("--thorough")


@pytest.fixture
def machine_code(monkeypatch):
    """rawt compiles all that it can, however small. It gives a list of what has been launched."""
    from compiling import always

    yield from always(monkeypatch)


@pytest.fixture
def fresh_compiler():
    """The tests' functions share code objects, for each of which Dynamo keeps only 8 programs."""
    import torch

    torch.compiler.reset()


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """With all that the libraries cache, a full garbage collection would take seconds."""
    yield
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        slow = left_out(items, every_op=bool(config.getoption("--op")))
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]
    gc.freeze()  # or each full collection walks every test and all that the libraries imported
    gc.set_threshold(20_000)  # tracing and compiling make many small objects
