"""Rank a text file's paragraphs by meaning, with all-MiniLM-L6-v2 written on rawt.

    python examples/search.py docs/rules.md "what happens when I divide by zero?"

Paragraphs end at blank lines, and the model reads the first 256 tokens of each. The weights are
downloaded from Hugging Face on first use (90 MB).
"""

import argparse
import json
import re
import sys
import textwrap
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from tqdm import tqdm

import rawt

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS, BATCH = 256, 16


class Bert:
    """An encoder of the BERT family, on the default backend."""

    def __init__(self, name=MODEL):
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())
        self.tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self.tokenizer.enable_truncation(MOST_TOKENS)
        self.tokenizer.enable_padding()
        self.weights = {
            key: rawt.asarray(array, like=rawt.empty(0, dtype=rawt.float32))
            for key, array in load_file(hf_hub_download(name, "model.safetensors")).items()
        }

    def parameters(self, name):
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def norm(self, name, x):
        return x.layer_norm(
            *self.parameters(f"{name}.LayerNorm"), eps=self.config["layer_norm_eps"]
        )

    def add_and_norm(self, name, x, update):
        return self.norm(name, x + update.linear(*self.parameters(f"{name}.dense")))

    def attend(self, name, x, is_token):
        query, key, value = (
            x.linear(*self.parameters(f"{name}.{part}"))
            .reshape((*x.shape[:2], self.config["num_attention_heads"], -1))
            .swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        heads = rawt.attention(query, key, value, mask=is_token[:, None, None, :])
        return heads.swapaxes(1, 2).reshape(x.shape)

    def encode(self, tokens, is_token):
        """A unit vector for each row of `tokens`, which is padding where `is_token` is False."""
        words, places, kinds = (
            self.weights[f"embeddings.{part}_embeddings.weight"]
            for part in ("word", "position", "token_type")
        )
        x = self.norm("embeddings", words[tokens] + (places[: tokens.shape[1]] + kinds[0]))
        for number in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}."
            mixed = self.attend(layer + "attention.self", x, is_token)
            x = self.add_and_norm(layer + "attention.output", x, mixed)
            hidden = x.linear(*self.parameters(layer + "intermediate.dense")).gelu()
            x = self.add_and_norm(layer + "output", x, hidden)
        total = rawt.einsum("btd,bt->bd", x, is_token)
        return total / rawt.linalg.vector_norm(total, axis=1, keepdims=True)

    def embed(self, texts):
        encodings = self.tokenizer.encode_batch(texts)
        tokens = rawt.asarray([encoding.ids for encoding in encodings])
        is_token = rawt.asarray([encoding.attention_mask for encoding in encodings]) == 1
        return self.encode(tokens, is_token)


def ranked(model, paragraphs, query, count):
    """The `count` paragraphs that are nearest to `query`, each after its cosine."""
    paragraphs, vectors = sorted(paragraphs, key=len), []  # like lengths need little padding
    with tqdm(total=len(paragraphs), unit="paragraph") as progress:
        for start in range(0, len(paragraphs), BATCH):
            vectors.append(model.embed(paragraphs[start : start + BATCH]))
            progress.update(len(vectors[-1]))
    cosines = rawt.concat(vectors) @ model.embed([query])[0]
    values, places = cosines.top_k(min(count, len(paragraphs)))
    return [(value, paragraphs[place]) for value, place in zip(values.tolist(), places.tolist())]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("query")
    parser.add_argument("--backend", default="numpy", help="numpy, torch, jax or cupy")
    parser.add_argument("--device", help="such as cuda")
    parser.add_argument("--top", type=int, default=5, help="how many paragraphs to show")
    args = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # for letters that the terminal lacks
    if args.top < 1:
        parser.error("--top must be 1 or more")
    try:
        rawt.set_defaults(backend=args.backend, device=args.device)
        text = args.file.read_text(encoding="utf-8-sig")
    except (rawt.BackendError, OSError) as error:
        parser.error(str(error))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        parser.error(f"{args.file} is not UTF-8 text (see line {line}); save it as UTF-8")
    paragraphs = [" ".join(part.split()) for part in re.split(r"\n\s*\n", text) if part.strip()]
    if not paragraphs:
        parser.error(f"{args.file} has no text to search")
    for cosine, paragraph in ranked(Bert(), paragraphs, args.query, args.top):
        print(f"{cosine:.3f}  {textwrap.shorten(paragraph, 300)}")


if __name__ == "__main__":
    main()
