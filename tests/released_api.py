"""The public names and signatures as data. At a release, record them:

python tests/released_api.py > tests/fixtures/api-VERSION.txt
"""

import inspect
from importlib import import_module

import rawt

MODULES = """rawt rawt.linalg rawt.fft rawt.random rawt.shapes rawt.testing rawt.testing.plugin
    rawt.typing"""


def signature_text(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def unwrapped(value):
    return value.__wrapped__ if isinstance(value, property) and callable(value) else value


def describe(value):
    """A signature; an exception's bases; a named tuple's fields; else just that it exists."""
    if isinstance(value, type) and issubclass(value, Exception):
        return "bases " + " ".join(base.__name__ for base in value.__mro__[1:-3])
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "fields " + " ".join(value._fields)
    is_made_by_users = isinstance(value, type) and value not in (rawt.DType, rawt.typing.Portable)
    if inspect.isfunction(unwrapped(value)) or inspect.ismethod(value) or is_made_by_users:
        return signature_text(value)
    return "exists"


def members(path, owner):
    cls = owner if isinstance(owner, type) else type(owner)
    for name in dir(cls):
        is_protocol = name.endswith("__") and inspect.isfunction(unwrapped(getattr(cls, name)))
        if not name.startswith("_") or (is_protocol and name != "__init__"):
            yield f"{path}.{name}", getattr(owner, name, None)


def results():
    """What ops return, for the types that users meet but cannot import."""
    x = rawt.eye(2)
    for name in "unique_all unique_counts unique_inverse".split():
        yield f"{name}()", getattr(rawt, name)(x)
    for name in "eig eigh qr slogdet svd".split():
        yield f"linalg.{name}()", getattr(rawt.linalg, name)(x)
    yield "top_k()", x.top_k(1)
    yield "max_reduce()", x.max_reduce(0)
    yield "min_reduce()", x.min_reduce(0)
    yield "max_pool1d()", x.max_pool1d(1, return_indices=True)
    yield "finfo()", rawt.finfo(x)
    yield "iinfo()", rawt.iinfo(rawt.int8)
    yield from members("float32", rawt.float32)
    yield from members("__array_namespace_info__()", rawt.__array_namespace_info__())


def current():
    found = {"rawt._restore_result": rawt._restore_result, **dict(results())}
    for module in map(import_module, MODULES.split()):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            found[path] = value
            is_class = isinstance(value, type) and not issubclass(value, Exception)
            if is_class and module is not rawt.typing:
                found.update(members(path, value))
    return {path: describe(value) for path, value in found.items()}


if __name__ == "__main__":
    for path, description in sorted(current().items()):
        print(path, description)
