"""Convolution, pooling and a whole ResNet-18, against PyTorch's own functions."""

from functools import partial

import torch
import torch.nn.functional as F

import rawt
from examples import resnet18 as example

from .harness import Race, random, run, to_torch, with_settings

# name, op, input, kernel, stride, padding, groups
LAYERS = [
    ("1-D (Whisper's second layer)", "conv1d", (4, 384, 3000), (384, 384, 3), 2, 1, 1),
    ("1-D (wav2vec 2.0's first layer)", "conv1d", (4, 1, 32000), (512, 1, 10), 5, 0, 1),
    ("3-D (R3D-18's first stage)", "conv3d", (1, 64, 16, 56, 56), (64, 64, 3, 3, 3), 1, 1, 1),
    ("Transposed (DCGAN)", "conv_transpose2d", (16, 256, 16, 16), (256, 128, 4, 4), 2, 1, 1),
    ("Transposed (U-Net)", "conv_transpose2d", (2, 128, 128, 128), (128, 64, 2, 2), 2, 0, 1),
    ("Depthwise (MobileNetV2)", "conv2d", (8, 144, 56, 56), (144, 1, 3, 3), 1, 1, 144),
    (
        "Depthwise, stride 2 (MobileNetV2)",
        "conv2d",
        (8, 96, 112, 112),
        (96, 1, 3, 3),
        2,
        1,
        96,
    ),
]


def plain_resnet18(x, layers, max_pool=F.max_pool2d):
    """The example's network in PyTorch alone: the same folded weights and in-place ops."""

    def conv(name, x, stride=1):
        return F.conv2d(x, *layers[name], stride, layers[name][0].shape[-1] // 2)

    x = max_pool(conv("conv1", x, 2).relu_(), 3, 2, 1)
    for stage in range(1, 5):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            stride = 2 if stage > 1 and block.endswith("0") else 1
            y = conv(f"{block}.conv2", conv(f"{block}.conv1", x, stride).relu_())
            x = y.add_(conv(f"{block}.downsample.0", x, 2) if stride == 2 else x).relu_()
    return F.linear(x.mean((2, 3)), *layers["fc"])


def resnet(backend, rounds):
    layers, x = example.load_layers(example.download_weights()), random(8, 3, 224, 224)
    ours = partial(example.resnet18, x, layers)
    plain = {name: tuple(map(to_torch, pair)) for name, pair in layers.items()}
    peer = partial(plain_resnet18, to_torch(x), plain)
    jitted = partial(rawt.jit(example.resnet18), x, layers)
    yield run(Race("ResNet-18 under `jit`, batch 8", "torch", jitted, peer), 2 * rounds)
    yield run(Race("ResNet-18, batch 8", "torch", ours, peer), 2 * rounds)
    generic = with_settings(ours, native_kernels=False)
    yield run(Race("ResNet-18, native kernels off", "torch", generic, peer), rounds)
    if backend == "torch":
        with_our_pool = partial(
            peer, max_pool=lambda x, *options: rawt.max_pool2d(x, *options).unwrap()
        )
        yield run(
            Race("ResNet-18, batch 8", "torch with rawt's pool", ours, with_our_pool), 2 * rounds
        )


def windows(backend, rounds):
    races = []
    for name, op, shape, kernel_shape, stride, padding, groups in LAYERS:
        x, kernel = random(*shape), random(*kernel_shape, seed=1) - 1
        options = {"stride": stride, "padding": padding, "groups": groups}
        ours, peer = (
            partial(getattr(x, op), kernel, **options),
            partial(getattr(F, op), to_torch(x), to_torch(kernel), **options),
        )
        races.append(Race(name, "torch", ours, peer))
    x = random(8, 64, 112, 112)
    for name, op, options in [
        ("Max pool", "max_pool2d", {}),
        ("Average pool", "avg_pool2d", {}),
        ("Max pool with indices", "max_pool2d", {"return_indices": True}),
    ]:
        ours, peer = (
            partial(getattr(x, op), 3, 2, 1, **options),
            partial(getattr(F, op), to_torch(x), 3, 2, 1, **options),
        )
        races.append(Race(f"{name}, 3x3 stride 2", "torch", ours, peer, 1e-6 * (not options)))
    for race in races:
        yield run(race, rounds)


torch.backends.cudnn.allow_tf32 = False  # rawt keeps float32 precision, so its peer must too
