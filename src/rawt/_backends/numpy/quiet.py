"""NumPy's floating-point warnings turned off for one call, in a tenth of `errstate`'s time."""

from __future__ import annotations

from contextvars import Context

import numpy as np

_IGNORING = Context()
_IGNORING.run(np.seterr, all="ignore")

# `ignoring().run(function, *args)`. It hides rawt's settings too, so it is only for NumPy's own
# functions. Each call needs a copy, as a context cannot be entered twice at once.
ignoring = _IGNORING.copy
