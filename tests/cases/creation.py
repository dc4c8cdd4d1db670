import numpy as np

from .table import Case, Data, traits

X = Data(2, 3)


def blank(t):
    """The contents of `empty` are unspecified."""
    return [np.zeros(t[0].shape)]


def image(pixels):
    scale = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    return np.moveaxis(pixels / scale, -1, 0)


CASES = [
    *traits(
        "creates",
        *[Case(name, shape) for name in ("zeros", "ones") for shape in [(2, 3), (), 0]],
        Case("empty", (2, 3), check=blank),
        Case("full", (2, 3), 1),
        Case("eye", 3),
        Case("eye", 2, 4, k=1),
        Case("arange", 5, kinds="iufc"),
        Case("arange", 9, 2, -3, kinds="iufc"),
        Case("arange", 3, 3, kinds="iufc"),
        Case("linspace", 0, 8, 5),
        Case("linspace", 0, 8, 4, endpoint=False),
        Case("asarray", [[1, 0], [0, 1]]),
        Case("from_flat", [1, 0, 0, 1, 1, 1], (2, 3), order="F", oracle=np.reshape),
        Case("fft.fftfreq", 5, d=0.5, kinds="f"),
        Case("fft.rfftfreq", 6, kinds="f"),
    ),
    Case("zeros_like", X),
    Case("ones_like", X),
    Case("ones_like", Data()),
    Case("empty_like", X, check=blank).with_traits("tame"),
    Case("full_like", X, 1),
    Case("tril", Data(2, 3, 4), k=1),
    Case("triu", Data(3, 4), k=-1),
    Case("meshgrid", Data(2), Data(3), Data(4)),
    Case("meshgrid", Data(2), Data(3), indexing="ij"),
    Case("asarray", X, copy=True),
    Case("from_dlpack", X, copy=True, oracle=np.array),
    Case("wrap", X, oracle=np.asarray).with_traits("view"),
    Case("from_flat", Data(6), (3, 2), oracle=np.reshape),
    Case("from_image", Data(2, 4, 3, low=0), oracle=image, kinds="biuf", gives="float32"),
]
