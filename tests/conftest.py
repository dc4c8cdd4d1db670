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


@pytest.fixture
def fresh_compiler():
    """The tests' functions share code objects, for each of which Dynamo keeps only 8 programs."""
    import torch

    torch.compiler.reset()


# On Dask and JAX it is these ops whose code changes with the size.
REDUCTIONS = """sum prod mean var std max min argmax argmin sort argsort top_k logsumexp softmax
    cumulative_sum linalg.vector_norm scatter max_pool2d""".split()
IN_DOUBLE_ON_JAX = (
    "test_real_functions",
    "test_complex_functions",
    "test_logarithms_and_powers_of_the_base_are_exact",
)
# Tracing is slow. Of a test's rows, the quick run takes one for each op, and then one in so many.
SAMPLED = {
    "test_compile": 1,
    "test_compile_with_wrap_and_unwrap": 12,
    "test_compile_with_every_size_free": 12,
    "test_export": 1,
    "test_export_with_a_symbolic_batch": 1,
    "test_tensors_without_values": 1,
}
THOROUGH_ONLY = ("test_compile_with_inductor", "test_compile_in_other_dtypes")


def unsampled(items):
    first_rows = {name: {} for name in SAMPLED}
    for item in items:
        if (name := getattr(item, "originalname", None)) in SAMPLED:
            rows, case = first_rows[name], item.callspec.params["case"]
            place, first = rows.setdefault(case.op, (len(rows), case))
            native = item.callspec.params["native_kernels"]
            # Export and fake tensors trace the generic definitions, and compiling the kernels.
            if case is not first or place % SAMPLED[name] or native != name.startswith("test_comp"):
                yield item
        elif name in THOROUGH_ONLY:
            yield item


def is_repeat(item):
    """Whether the quick run covers a test's ground by another test, at less cost."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    label, native = parameters.get("backend"), parameters.get("native_kernels")
    if label == "jax-x64" and item.path.parent.name == "accuracy":
        return bool(native) or item.originalname not in IN_DOUBLE_ON_JAX
    if item.originalname == "test_large_input" and label in ("strict", "dask", "jax"):
        return label == "strict" or native or parameters["case"].op not in REDUCTIONS
    if item.originalname == "test_a_huge_int_works_or_is_refused_by_name":
        return label == "dask"
    if label == "jax-x64":  # held to the worked values, the streams, and NumPy for every op
        return item.path.stem not in ("test_same_answer", "test_random") and (
            item.originalname not in ("test_worked_value", "test_nan_stays_in_its_group")
            or not native
        )
    if label == "jax" and "case" in parameters and item.path.stem in ("test_writing", "test_fuse"):
        return True
    # Strict has no kernels, Dask runs NumPy's, and JAX's are met under `jit` and in test_windows.
    return label in ("strict", "dask", "jax") and native and item.path.stem != "test_windows"


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        repeats = {*filter(is_repeat, items), *unsampled(items)}
        config.hook.pytest_deselected(items=list(repeats))
        items[:] = [item for item in items if item not in repeats]
