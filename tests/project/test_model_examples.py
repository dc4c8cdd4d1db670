"""The examples that run published models of images and text."""

import sys
from itertools import islice

import chat
import fine_tune
import numpy as np
import pytest
import resnet18
import search
import torch
import torch.nn.functional as F
from running import published, run, run_without_torch

import rawt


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


@pytest.fixture(scope="module")
def greedy_reply():
    """The prompt, the tokens that transformers gives after it, and their text."""
    model, tokenizer = published("AutoModelForCausalLM", chat.MODEL)
    messages = [{"role": "user", "content": "Why is the sky blue?"}]
    prompt = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    tokens = model.generate(**prompt, do_sample=False, max_new_tokens=24)[0].tolist()
    length = prompt["input_ids"].shape[1]
    return tokens[:length], tokens[length:], tokenizer.decode(tokens[length:])


@pytest.mark.download
@pytest.mark.thorough(on="jax")
@pytest.mark.rawt_backends("numpy", "torch", "jax", "torch-cuda")
def test_greedy_decoding_gives_the_tokens_of_transformers(backend, greedy_reply, thorough):
    prompt, reply, _ = greedy_reply
    count = len(reply) if thorough else 3 if backend.name == "jax" else 8
    model = chat.Llama()
    assert list(islice(model.generate(prompt), count)) == reply[:count]
    assert model.rates.dtype == rawt.float32  # or every layer would widen its weights


def test_sampling_keeps_to_top_k_and_top_p():
    logits = rawt.asarray([0.05, 0.5, 0.15, 0.3]).log()
    for top_k, top_p, allowed in [
        (9, 1, {0, 1, 2, 3}),
        (3, 1, {1, 2, 3}),
        (9, 0.6, {1, 3}),
        (9, 1e-9, {1}),
    ]:
        choose = chat.sampler(1.0, top_k, top_p, seed=0)
        assert {int(choose(logits)) for _ in range(200)} == allowed


@pytest.mark.download
@pytest.mark.thorough
def test_chat_command(greedy_reply):
    options = ("--temperature", "0", "--max-tokens", "24")
    text, speed = run_without_torch("chat.py", "Why is the sky blue?", *options).stdout.split(
        "\n\n"
    )
    assert text == greedy_reply[2]
    assert speed.startswith("24 tokens on numpy") and speed.endswith("tokens per second\n")
    assert "--top-p" in run("chat.py", "Hello", "--top-p", "0").stderr


PARAGRAPHS = ["A cat sleeps.", "Interest rates rose again. " * 70, "Bake the bread for an hour."]


@pytest.fixture(scope="module")
def embeddings():
    model, tokenizer = published("AutoModel", search.MODEL)
    batch = tokenizer(
        PARAGRAPHS, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    return F.normalize((model(**batch)[0] * batch["attention_mask"][..., None]).sum(1))


@pytest.mark.download
@pytest.mark.rawt_backends("numpy", "torch", "jax", "torch-cuda")
def test_embeddings_match_transformers(backend, embeddings):
    rawt.testing.assert_close(search.Bert().embed(PARAGRAPHS), embeddings, rtol=0, atol=1e-5)


@pytest.mark.download
def test_search_command(tmp_path):
    (tmp_path / "notes.txt").write_text("\n \n".join(PARAGRAPHS), encoding="utf-8-sig")
    done = run_without_torch("search.py", tmp_path / "notes.txt", "how long in the oven?")
    assert len(done.stdout.splitlines()) == 3
    assert done.stdout.splitlines()[0].endswith(PARAGRAPHS[2])
    assert "3/3" in done.stderr and f"  {PARAGRAPHS[0]}\n" in done.stdout
    assert "No such file" in run("search.py", tmp_path / "missing.txt", "x").stderr


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 3), ("utf-16", 1)])
def test_search_refuses_other_encodings(encoding, line, tmp_path, monkeypatch, capsys):
    (tmp_path / "notes.txt").write_text("A cat.\n\nA café.", encoding=encoding)
    monkeypatch.setattr(sys, "argv", ["search.py", str(tmp_path / "notes.txt"), "coffee"])
    with pytest.raises(SystemExit):
        search.main()
    assert f"not UTF-8 text (see line {line}); save it as UTF-8" in capsys.readouterr().err


PAIRS = [
    (f"order {k}", word) for k, word in enumerate("a be cat dog elk fig gum hat ice jam".split())
]


@pytest.mark.download
def test_fine_tuning_has_the_gradients_of_transformers():
    theirs, tokenizer = published("AutoModel", search.MODEL)
    sides, vectors = list(zip(*PAIRS[:3], ("a much longer query than those", "loaf"))), []
    for texts in sides:
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        states = theirs.requires_grad_()(**batch)[0]
        vectors.append(F.normalize((states * batch["attention_mask"][..., None]).sum(1)))
    F.cross_entropy(20 * vectors[0] @ vectors[1].T, torch.arange(4)).backward()
    with rawt.config(backend="numpy"):
        model = search.Bert()
        tokens = [fine_tune.tokenised(model, texts) for texts in sides]
        gradients = rawt.grad(fine_tune.contrastive_loss)(model.weights, model, *tokens)
    wanted = {name: x.grad for name, x in theirs.named_parameters() if x.grad is not None}
    assert len(wanted) > 100
    for name, gradient in wanted.items():
        rawt.testing.assert_close(gradients[name], gradient, rtol=1e-3, atol=2e-4)


@pytest.mark.download
@pytest.mark.thorough
def test_fine_tune_command(tmp_path):
    file, out = tmp_path / "pairs.csv", tmp_path / "tuned.safetensors"
    file.write_text("\r\n".join(map(",".join, [("Query ", "Passage"), *PAIRS])), "utf-8-sig")
    program = "import fine_tune, sys; fine_tune.main(); sys.exit('torch' in sys.modules)"
    done = run("-c", program, file, "--out", out, "--epochs", "8", "--rate", "1e-4")
    assert done.returncode == 0, done.stderr
    before, _, after = done.stdout.splitlines()
    assert "8/8" in done.stderr
    assert "100% of training" in after and "100% of training" not in before
    with rawt.config(backend="numpy"):
        assert fine_tune.share_found(fine_tune.loaded(out), PAIRS) >= 0.7


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("query;passage\na;b", "utf-8", "with a comma"),
        ("query,passage\ncafé,b", "cp1252", "not UTF-8"),
        ("query,passage\na,b\nc,d, and e", "utf-8", "line 3 has too many commas"),
        ("query,passage\na,b\n\nc", "utf-8", "line 4 lacks"),
        ("query,passage\na,b", "utf-8", "it has 1 pairs"),
    ],
)
def test_fine_tune_says_what_is_wrong_with_a_file(
    text, encoding, cause, tmp_path, monkeypatch, capsys
):
    (tmp_path / "pairs.csv").write_text(text, encoding=encoding)
    monkeypatch.setattr(sys, "argv", ["fine_tune.py", str(tmp_path / "pairs.csv")])
    with pytest.raises(SystemExit):
        fine_tune.main()
    assert cause in capsys.readouterr().err
