import subprocess
import sys
from pathlib import Path

import digits
import numpy as np
import pytest
import resnet18
import torch
import torch.nn.functional as F
from support import GPUS

import rawt

EXAMPLES = Path(digits.__file__).parent


def run(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, cwd=EXAMPLES
    )


@pytest.mark.rawt_backends("torch", *GPUS)
def test_digits_learns_alike_on_each_backend(backend):
    curve, accuracy = digits.train(backend.name, seed=0, epochs=12)
    with rawt.config(backend="numpy"):
        numpy_curve, numpy_accuracy = digits.train("numpy", seed=0, epochs=12)
    assert min(accuracy, numpy_accuracy) >= 0.96
    np.testing.assert_allclose(curve, numpy_curve, atol=5e-3)


@pytest.fixture(scope="module")
def weights():
    return resnet18.download_weights()


def published_resnet18(x, arrays):
    """The network as published, with its batch norms, in PyTorch alone."""
    state = {name: torch.tensor(array) for name, array in arrays.items()}

    def layer(conv, norm, x, stride):
        x = F.conv2d(
            x, state[f"{conv}.weight"], None, stride, state[f"{conv}.weight"].shape[-1] // 2
        )
        return F.batch_norm(
            x,
            *(
                state[f"{norm}.{part}"]
                for part in ("running_mean", "running_var", "weight", "bias")
            ),
        )

    x = F.max_pool2d(layer("conv1", "bn1", x, 2).relu(), 3, 2, 1)
    for stage, number in np.ndindex(4, 2):
        name, stride = f"layer{stage + 1}.{number}.", 2 if stage and not number else 1
        y = layer(
            name + "conv2", name + "bn2", layer(name + "conv1", name + "bn1", x, stride).relu(), 1
        )
        x = (
            y + (layer(name + "downsample.0", name + "downsample.1", x, 2) if stride == 2 else x)
        ).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])


@pytest.mark.download
def test_resnet_logits_match_pytorch(backend, weights):
    x = resnet18.preprocess(resnet18.sample_photograph())[None]
    expected = published_resnet18(torch.tensor(x.to_numpy()), weights)
    rawt.testing.assert_close(
        resnet18.resnet18(x, resnet18.load_layers(weights)), expected, rtol=0, atol=1e-3
    )


@pytest.mark.download
@pytest.mark.rawt_backends("torch")
@pytest.mark.filterwarnings("ignore:.*LeafSpec.* is deprecated")  # from inside the exporter
def test_resnet_exports_to_onnx(backend, weights):
    import onnxruntime

    layers = resnet18.load_layers(weights)

    class Network(torch.nn.Module):
        @rawt.portable
        def forward(self, images):
            return resnet18.resnet18(images, layers)

    image = resnet18.preprocess(resnet18.sample_photograph()).unwrap()
    batch = torch.stack([image, image.flip(2), image.flip(1)])
    program = torch.onnx.export(
        Network().eval(), (batch[:2],), dynamic_shapes=({0: "batch"},), verbose=False
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    (logits,) = session.run(None, {session.get_inputs()[0].name: batch.numpy()})
    np.testing.assert_allclose(logits, published_resnet18(batch, weights), rtol=0, atol=1e-3)


@pytest.mark.download
def test_resnet_command(tmp_path):
    from PIL import Image
    from sklearn.datasets import load_sample_image

    Image.fromarray(load_sample_image("flower.jpg")).save(tmp_path / "flower.png")
    lines = run("resnet18.py", tmp_path / "flower.png", "--backend", "numpy").stdout.splitlines()
    assert len(lines) == 5
    assert any("daisy" in line for line in lines)
    assert "No such file" in run("resnet18.py", tmp_path / "missing.png").stderr


def test_the_report_for_bug_reports():
    done = run("-m", "rawt")
    for name in ("numpy", "torch", "jax", "dask"):
        assert any(
            line.startswith(name) and line.endswith(": ok") for line in done.stdout.splitlines()
        )
