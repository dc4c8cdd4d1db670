import io

import numpy as np
import pytest
from PIL import Image
from support import assert_values

import rawt

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 5, 4), np.uint8)
RGBA = Image.fromarray(PIXELS)


def planes(image):
    return np.moveaxis(np.atleast_3d(image), -1, 0) / 255


def reopened(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return Image.open(file)


@pytest.mark.parametrize(
    ("image", "natural"),
    [
        *[(RGBA.convert(mode), mode) for mode in ("RGB", "RGBA", "L", "LA")],
        (RGBA.convert("1"), "L"),
        (RGBA.convert("RGB").quantize(8), "RGB"),
        (reopened(RGBA.convert("RGB").quantize(8), "GIF", transparency=1), "RGBA"),
        (RGBA.convert("CMYK"), "RGB"),
    ],
    ids=lambda value: getattr(value, "mode", None),
)
def test_pillow_modes(image, natural, backend):
    assert_values(rawt.from_image(image), planes(image.convert(natural)))
    for channels, mode in enumerate(("L", "LA", "RGB", "RGBA"), 1):
        result = rawt.from_image(image, channels=channels)
        assert (result.backend, result.dtype, result.is_mutable) == (
            backend.name,
            rawt.float32,
            True,
        )
        expected = planes(image.convert(natural).convert(mode))
        np.testing.assert_allclose(
            result.to_numpy(), expected, atol=0.51 / 255
        )  # Pillow rounds grey


def test_deep_images(backend):
    deep = np.array([[0, 1000, 65535]], np.uint16)
    image = Image.fromarray(deep)
    for source in (
        reopened(image, "PNG"),
        image.convert("I"),
        Image.fromarray(deep.astype(">u2")),
        backend.array(deep),
    ):
        assert_values(rawt.from_image(source), deep[None] / 65535)
    assert rawt.from_image(Image.fromarray(np.float32([[-1, 7]]))).tolist() == [[[-1, 7]]]


@pytest.mark.parametrize(
    ("image", "options", "error"),
    [
        (np.zeros(3), {}, rawt.ShapeError),
        (np.zeros((2, 2, 7)), {"channels": 3}, rawt.ShapeError),
        (np.zeros((2, 2)), {"channels": 5}, ValueError),
        (np.zeros((2, 2)), {"dtype": "uint8"}, rawt.DTypeError),
        ("photo.png", {}, rawt.BackendError),
    ],
)
def test_bad_images(image, options, error):
    with pytest.raises(error, match="from_image"):
        rawt.from_image(image, **options)
