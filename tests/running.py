"""Running the examples as a user would, and loading the models that they are compared with."""

import subprocess
import sys
from pathlib import Path

import torch

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, cwd=EXAMPLES
    )


def run_without_torch(script, *arguments):
    hide = "import runpy, sys; sys.modules['torch'] = None"
    return run("-c", f"{hide}; runpy.run_path({script!r}, None, '__main__')", *arguments)


def published(kind, name):
    import transformers  # slow to import

    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(name)
