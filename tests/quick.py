"""Which tests the quick run leaves to `--thorough`. Compiling is what takes the time."""

from collections import defaultdict

from support import GPUS

# The quick run takes an op's first row alone, and of these rows one in so many.
SAMPLED = {
    ("test_matches_oracle", "dask"): 2,  # test_lazy_and_compiled_backends_agree has every op
    ("test_matches_oracle", "jax"): 4,  # and so has test_jit_and_vmap, if it takes an array
    ("test_lazy_and_compiled_backends_agree", "dask"): 1,
    ("test_lazy_and_compiled_backends_agree", "jax-x64"): 6,
    ("test_empty_chunks_change_no_answer", "dask"): 1,
    ("test_every_elementwise_op_fuses", "dask"): 3,
    ("test_large_input", "jax"): 1,
    ("test_large_input", "torch"): 1,
    ("test_dtypes_and_devices", None): 1,
    ("test_compile", "torch"): 6,
    ("test_compile_with_wrap_and_unwrap", "torch"): 29,
    ("test_compile_with_every_size_free", "torch"): 29,
    ("test_export", "torch"): 3,
    ("test_tensors_without_values", "torch"): 1,
    ("test_export_with_a_symbolic_batch", "jax"): 9,
    ("test_grad_matches_pytorch", "jax"): 3,
}
# For these files and tests, the quick run takes the rows of a few ops.
FEW_OPS = {
    "test_compiled_elementwise": "silu logaddexp sinh remainder erfc digamma",
    "test_onnx": "max remainder",
    "test_autocast.test_compiled": "matmul linear conv2d attention linalg.pinv",
}
# A test, or a whole file, and the backend on which it is left out; None for all.
THOROUGH_ONLY = {
    ("test_compile_with_inductor", None),
    ("test_compile_in_other_dtypes", None),
    ("test_a_huge_int_works_or_is_refused_by_name", "dask"),
    ("test_spelling", "jax"),
    ("test_finite_wherever_pytorchs_is", "jax"),
    ("test_one_triangle_is_read", "jax"),
    ("test_an_element_depends_on_its_position_alone", "jax"),
    ("test_the_regression_is_hubers_on_each_backend", "jax"),
    ("test_skipping", "jax"),
    ("test_quantiles", "jax"),
    ("test_large_input", "strict"),
}

# Off NumPy, it is these ops whose generic code changes most with the size.
REDUCTIONS = """sum prod mean var std max min argmax argmin sort argsort top_k logsumexp softmax
    cumulative_sum linalg.vector_norm scatter max_pool2d""".split()
# Each with its `native_kernels`, or None where the test does not take that fixture.
IN_DOUBLE_ON_JAX = (
    ("test_real_functions", False),
    ("test_complex_functions", None),
    ("test_logarithms_and_powers_of_the_base_are_exact", None),
    ("test_lazy_and_compiled_backends_agree", None),
    ("test_nan_stays_in_its_group", True),
    ("test_streams_are_pinned", None),
)


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def is_thorough_only(item):
    """Whether a test is too slow for what it adds to the others of the quick run."""
    parameters = parameters_of(item)
    if not parameters:
        return False
    name, file = item.originalname, item.path.stem
    label, native = parameters.get("backend"), parameters.get("native_kernels")
    if THOROUGH_ONLY & {(name, None), (name, label), (file, label)}:
        return True
    if parameters.get("compiler") == "inductor":
        return True
    few = FEW_OPS.get(file) or FEW_OPS.get(f"{file}.{name}")
    if few and "case" in parameters and parameters["case"].op not in few.split():
        return True
    if file == "test_draws" and item.callspec.id.startswith(("export", "compile-choices")):
        return True
    if file == "test_torch" and (name, label) in SAMPLED:
        # Export and fake tensors trace the generic definitions, and compiling the kernels.
        return native != name.startswith("test_compile")
    if label == "jax-x64":
        return (name, native) not in IN_DOUBLE_ON_JAX
    if name == "test_large_input" and label in ("dask", "jax"):
        return native or parameters["case"].op not in REDUCTIONS
    if name == "test_large_input" and label == "torch":
        return not native and parameters["case"].op not in REDUCTIONS
    if name == "test_eager_backends_agree" and label == "numpy":
        return native  # which is what it is compared with
    if name == "test_worked_value" and label == "jax":
        return not native
    if label == "jax" and "case" in parameters and file in ("test_writing", "test_fuse"):
        return True
    # Strict has no kernels, Dask runs NumPy's, and JAX's are met under `jit` and in test_windows.
    return label in ("strict", "dask", "jax") and native and file != "test_windows"


def unsampled(items):
    first_rows = defaultdict(dict)
    for item in items:
        parameters = parameters_of(item)
        if parameters and (test := (item.originalname, parameters.get("backend"))) in SAMPLED:
            rows, case = first_rows[test], parameters["case"]
            place, first = rows.setdefault(case.op, (len(rows), case))
            if case is not first or place % SAMPLED[test]:
                yield item


def repeated_skips(items):
    """One skip is enough to say that a GPU is missing, and twenty thousand take a minute."""
    from rawt.testing.plugin import _why_missing  # pytest must be the first to import a plugin

    seen = set()
    for item in items:
        label = parameters_of(item).get("backend")
        if label in GPUS and not item.config.getoption("--rawt-backends") and _why_missing(label):
            if label in seen:
                yield item
            seen.add(label)


def left_out(items):
    slow = {*filter(is_thorough_only, items), *unsampled(items)}
    return {*slow, *repeated_skips(item for item in items if item not in slow)}
