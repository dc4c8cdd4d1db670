"""Classify a photograph with ResNet-18 written on rawt, on any backend.

    python examples/resnet18.py [IMAGE] --backend torch

The weights are timm's `resnet18.a1_in1k`, downloaded from Hugging Face on first use (45 MB).
"""

import argparse
import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import rawt

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def download_weights():
    return load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))


def download_labels():
    config = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())
    return {int(number): name for number, name in config["id2label"].items()}


def load_layers(arrays):
    """A (weight, bias) pair per layer on the default backend, with each batch norm folded in."""
    backend = rawt.empty(0).backend
    tensors = {name: rawt.wrap(array).to_backend(backend) for name, array in arrays.items()}
    layers = {"fc": (tensors["fc.weight"], tensors["fc.bias"])}
    for name in [name.removesuffix(".weight") for name, t in tensors.items() if t.ndim == 4]:
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        scale = tensors[f"{norm}.weight"] / (tensors[f"{norm}.running_var"] + 1e-5).sqrt()
        bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
        layers[name] = (tensors[f"{name}.weight"] * scale[:, None, None, None], bias)
    return layers


def resnet18(x, layers):
    """Logits for a batch of normalised images, (N, 3, H, W)."""

    def conv(name, x, stride=1):
        kernel, bias = layers[name]
        return x.conv2d(kernel, stride, kernel.shape[-1] // 2, bias=bias)

    x = conv("conv1", x, 2).relu_().max_pool2d(3, 2, 1)
    for block in [f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)]:
        shrinks = f"{block}.downsample.0" in layers
        y = conv(f"{block}.conv1", x, 2 if shrinks else 1).relu_()
        shortcut = conv(f"{block}.downsample.0", x, 2) if shrinks else x
        x = conv(f"{block}.conv2", y).add_(shortcut).relu_()
    weight, bias = layers["fc"]
    return x.mean(axis=(2, 3)) @ weight.T + bias


def preprocess(image):
    """The centre 95% of the picture at 224 x 224, normalised as in training."""
    square = ImageOps.fit(ImageOps.exif_transpose(image), (236, 236), Image.Resampling.BICUBIC)
    pixels = rawt.from_image(square, channels=3)[:, 6:-6, 6:-6]
    return (pixels - rawt.asarray(MEAN)[:, None, None]) / rawt.asarray(STD)[:, None, None]


def sample_photograph():
    from sklearn.datasets import load_sample_image

    return Image.fromarray(load_sample_image("china.jpg"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", nargs="?", help="default: scikit-learn's photograph of a pagoda")
    parser.add_argument("--backend", default="numpy", help="numpy, torch, cupy, jax or dask")
    parser.add_argument("--device", help="such as cuda")
    args = parser.parse_args()
    try:
        rawt.set_defaults(backend=args.backend, device=args.device)
        image = preprocess(Image.open(args.image) if args.image else sample_photograph())
    except (rawt.BackendError, OSError) as error:
        parser.error(str(error))
    labels = download_labels()
    best = resnet18(image[None], load_layers(download_weights()))[0].softmax().top_k(5)
    for probability, number in zip(best.values.tolist(), best.indices.tolist()):
        print(f"{probability:6.1%}  {labels[number]}")


if __name__ == "__main__":
    main()
