"""`--op NAME`: collect only the tests of some ops, and import no file that cannot have one.

A test belongs to an op if one of its parameters is a row of that op, or if its parameter `name`
or `op` is the op's name, or its `expression` calls the op.
"""

import difflib
import inspect
import re

import cases
import pytest
from cases.table import Case
from quick import parameters_of

NAMING = ("name", "op", "expression")
ParameterSet = type(pytest.param())


def chosen_ops(config):
    """The names given to `--op`, each of which must have a row."""
    names = {name.strip() for given in config.getoption("--op") for name in given.split(",")}
    known = {case.op for case in cases.CASES}
    for name in sorted(names - known):
        close = sorted(op for op in known if op.endswith(f".{name}"))
        close = close or difflib.get_close_matches(name, known)
        hint = f"; did you mean {' or '.join(close)}?" if close else ""
        raise pytest.UsageError(f"--op: no row in tests/cases/ is for {name!r}{hint}")
    return names


def has_test_that_takes(source, *names):
    return re.search(rf"def test\w*\([^)]*\b({'|'.join(names)})\b", source)


class Table:
    """The arguments of a `parametrize` mark."""

    def __init__(self, argnames, argvalues, **options):
        is_single = isinstance(argnames, str) and "," not in argnames
        self.names = re.findall(r"\w+", argnames) if isinstance(argnames, str) else argnames
        self.rows = [
            row if isinstance(row, ParameterSet) else pytest.param(*([row] if is_single else row))
            for row in argvalues
        ]
        self.parameters = [dict(zip(self.names, row.values)) for row in self.rows]
        self.options = options

    def has_cases(self):
        """Or has no rows, which is what `each_case` leaves of other ops' tests."""
        values = (value for row in self.rows for value in row.values)
        return not self.rows or any(isinstance(value, Case) for value in values)


class OnlyOps:
    """The plugin. It narrows the files, then each test's rows, and last the collected tests."""

    def __init__(self, ops):
        self.ops = ops
        self.names = ops | {op.rpartition(".")[2] for op in ops}
        self.word = rf"\b({'|'.join(map(re.escape, self.names))})\b"

    def is_chosen(self, parameters):
        if rows := [value for value in parameters.values() if isinstance(value, Case)]:
            return any(row.op in self.ops for row in rows)
        return any(
            text in self.names or re.search(rf"{self.word}\(", text)
            for name, text in parameters.items()
            if name in NAMING and isinstance(text, str)
        )

    def narrowed(self, table):
        kept = [i for i, row in enumerate(table.parameters) if self.is_chosen(row)]
        options = dict(table.options)
        if isinstance(ids := options.get("ids"), list | tuple):
            options["ids"] = [ids[i] for i in kept]
        return pytest.mark.parametrize(table.names, [table.rows[i] for i in kept], **options).mark

    def pytest_ignore_collect(self, collection_path):
        if not collection_path.match("test_*.py"):
            return None
        source = collection_path.read_text(encoding="utf-8")
        has_rows = re.search(r"\b(each_case|CASES)\b", source) or has_test_that_takes(
            source, "case"
        )
        has_names = has_test_that_takes(source, *NAMING) and re.search(self.word, source)
        return None if has_rows or has_names else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector, name, obj):
        if not (inspect.isfunction(obj) and collector.istestfunction(obj, name)):
            return None
        marks = getattr(obj, "pytestmark", [])
        tables = {
            place: Table(*mark.args, **mark.kwargs)
            for place, mark in enumerate(marks)
            if mark.name == "parametrize"
        }
        places = [place for place, table in tables.items() if table.has_cases()]
        if not places and "case" in inspect.signature(obj).parameters:
            return None  # a fixture or the module may give the rows
        places = places or [place for place, table in tables.items() if {*table.names} & {*NAMING}]
        for place in places:
            marks[place] = self.narrowed(tables[place])
        return None if places and all(marks[place].args[1] for place in places) else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if self.is_chosen(parameters_of(item))]
