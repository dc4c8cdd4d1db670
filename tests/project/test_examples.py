import functools
import io
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import chat
import digits
import fine_tune
import kalman
import numpy as np
import pytest
import regression
import resnet18
import schools
import scipy.optimize
import scipy.signal
import scipy.stats
import search
import soundfile
import torch
import torch.nn.functional as F
import transcribe
from support import GPUS

import rawt

EXAMPLES = Path(digits.__file__).parent


def run(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, cwd=EXAMPLES
    )


@pytest.fixture(scope="module")
def digits_on_numpy():
    with rawt.config(backend="numpy"):
        return digits.train("numpy", seed=0, epochs=12)


@pytest.mark.thorough(on="jax")
@pytest.mark.rawt_backends("torch", "jax", "dask", *GPUS)
def test_digits_learns_alike_on_each_backend(backend, digits_on_numpy):
    curve, accuracy = digits.train(backend.name, seed=0, epochs=12)
    assert min(accuracy, digits_on_numpy[1]) >= 0.96
    np.testing.assert_allclose(curve, digits_on_numpy[0], atol=5e-3)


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


def published(kind, name):
    import transformers  # slow to import

    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(name)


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


def run_without_torch(script, *arguments):
    hide = "import runpy, sys; sys.modules['torch'] = None"
    return run("-c", f"{hide}; runpy.run_path({script!r}, None, '__main__')", *arguments)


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


def test_the_report_for_bug_reports():
    done = run("-m", "rawt")
    for name in ("numpy", "torch", "jax", "dask", "compiler"):
        assert any(
            line.startswith(name) and line.endswith(": ok") for line in done.stdout.splitlines()
        )


@pytest.mark.thorough(on="jax")
@pytest.mark.rawt_backends(skip=["jax-x64"])
def test_the_regression_is_hubers_on_each_backend(backend):
    if backend.name == "cupy":
        cupy = pytest.importorskip("cupy")
        if cupy.linalg.svd(cupy.full((2, 40, 1), 9.0), full_matrices=False)[0].max() > 1:
            pytest.skip("this simulation of cuSOLVER has no gesvd that overwrites its input")
    slopes, intervals, residuals = regression.analyse(seed=0, resamples=20)
    x, y = (t.to_numpy().astype(float) for t in regression.load(seed=0))
    design = np.column_stack([np.ones(len(y)), np.where(np.isnan(x), np.nanmedian(x, 0), x)])
    limit = 1.345 * np.median(np.abs(residuals.to_numpy())) / 0.6745
    best = scipy.optimize.least_squares(
        lambda fit: design @ fit - y, np.zeros(7), loss="huber", f_scale=limit, ftol=1e-14
    )
    np.testing.assert_allclose(slopes.to_numpy(), best.x[1:], atol=0.01)
    with rawt.config(backend="numpy"):
        rawt.testing.assert_close(intervals, regression.analyse(0, 20)[1], atol=2e-3)


def test_the_regression_prints_and_plots(tmp_path):
    done = run("regression.py", "--backend", "numpy", "--plot", tmp_path / "plot.png")
    assert done.returncode == 0, done.stderr
    assert "body mass" in done.stdout
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_kalman_filter_gives_the_least_squares_estimate(backend):
    """The oracle solves for the first state and all the pushes at once."""
    readings = np.random.default_rng(0).normal(size=(12, 2)).cumsum(0).astype("f4")
    readings[[3, 4], 0] = np.nan
    with rawt.config(backend="numpy"):
        moves, kicks, sees = (x.to_numpy().astype("f8") for x in kalman.model())
    state, rows = np.eye(4, 28) * 10**0.5, []
    for step in range(12):
        state = moves @ state + kicks @ np.eye(2, 28, 4 + 2 * step)
        rows.append(sees @ state)
    seen = ~np.isnan(readings).any(1)
    design = np.vstack([*np.array(rows)[seen] / kalman.NOISE, np.eye(28)])
    wanted = np.r_[readings[seen].ravel() / kalman.NOISE, np.zeros(28)]
    last = rows[-1] @ np.linalg.lstsq(design, wanted)[0]
    np.testing.assert_allclose(kalman.track(backend.tensor(readings))[-1].to_numpy(), last, 1e-4)


def test_kalman_command():
    lines = run_without_torch("kalman.py").stdout.splitlines()
    raw, filtered = (float(line.rpartition(" ")[2]) for line in lines)
    assert filtered < raw / 3


def posterior_by_quadrature():
    """Means and deviations. Given the spread all else is normal, so one integral is left."""
    y, errors = np.array(schools.MEASURED), np.array(schools.ERRORS)
    spread = np.arange(0.005, 300, 0.01)[:, None]
    total = errors**2 + spread**2
    doubt = 1 / ((1 / total).sum(1, keepdims=True) + schools.PRIOR**-2)
    mean = doubt * (y / total).sum(1, keepdims=True)
    normal = scipy.stats.norm.pdf
    density = normal(y, mean, total**0.5).prod(1, keepdims=True) * doubt**0.5
    density *= normal(mean, 0, schools.PRIOR) * scipy.stats.cauchy.pdf(spread, 0, schools.PRIOR)
    pull = errors**2 / total
    means = np.hstack([mean, spread, y + pull * (mean - y)])
    variances = np.hstack([doubt, 0 * spread, pull * spread**2 + pull**2 * doubt])
    first, second = (np.average(x, 0, density[:, 0]) for x in (means, variances + means**2))
    return first, np.sqrt(second - first**2)


@pytest.mark.thorough(on=("jax", "strict", *GPUS))
def test_the_chains_sample_the_posterior(backend):
    is_compiled = backend.name in ("numpy", "torch", "jax")
    chains, length, tolerance = (64, 4000, 0.15) if is_compiled else (200, 50, 0.4)
    draws, chances = schools.sample(chains, length, seed=0)
    draws = draws.to_numpy().astype(float)
    assert draws.shape == (chains, length, 10)
    found = draws.mean((0, 1)), draws.std((0, 1))
    np.testing.assert_allclose(found, posterior_by_quadrature(), rtol=0, atol=tolerance)
    assert abs(chances.mean().item() - schools.AIM) < 0.05


def test_r_hat_shows_chains_that_disagree():
    draws = np.random.default_rng(0).normal(size=(2, 10_000, 2))
    draws[0, :, 1] += 2
    np.testing.assert_allclose(schools.r_hat(rawt.wrap(draws)).to_numpy(), [1, 3**0.5], 0.02)


def test_schools_command(tmp_path):
    done = run_without_torch("schools.py", "--plot", tmp_path / "plot.png")
    assert done.returncode == 0, done.stderr
    assert [float(line.split()[-1]) < 1.01 for line in done.stdout.splitlines()[1:11]] == [
        True
    ] * 10
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


# Synthetic speech, resampled to 16 kHz. The English is from Piper's voice en_US-ljspeech-medium,
# and the German from `espeak-ng -v de -s 140`.
ENGLISH, GERMAN = (Path(__file__).parents[1] / f"fixtures/speech-{x}.flac" for x in ("en", "de"))


def saved(samples, rate, subtype="PCM_16", kind="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def spoken(file, rate=16_000):
    samples, own = soundfile.read(file)
    return scipy.signal.resample_poly(samples, rate, own) / 2


@pytest.fixture(scope="module")
def published_whisper():
    """From a file, to the spectrogram and the text that transformers gives."""
    import transformers

    model, tokenizer = published("WhisperForConditionalGeneration", transcribe.MODEL)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(transcribe.MODEL)

    @functools.cache
    def hear(file):
        features = extract(spoken(file), sampling_rate=16_000, return_tensors="pt").input_features
        tokens = model.generate(features, do_sample=False)[0]
        start = torch.tensor([[model.config.decoder_start_token_id]])
        logits = model(features, decoder_input_ids=start).logits[0, 0]
        return features[0], logits, tokenizer.decode(tokens, skip_special_tokens=True)

    return hear


@pytest.mark.download
@pytest.mark.thorough(on="jax")
@pytest.mark.rawt_backends("numpy", "torch", "jax", "cupy", "torch-cuda")
def test_whisper_matches_transformers(backend, published_whisper):
    features, logits, text = published_whisper(ENGLISH)
    assert "cold today, so we will stay at home" in text
    model, samples = transcribe.Whisper(), backend.tensor(spoken(ENGLISH), "float32")
    spectrogram = model.spectrogram(transcribe.resampled(samples, 16_000))
    rawt.testing.assert_close(spectrogram, features, rtol=0, atol=1e-3)
    heard, start = model.listen(spectrogram), model.rules["decoder_start_token_id"]
    caches = [rawt.zeros_like(x[:, :, :448]) for x in heard]
    found = model.logits(rawt.asarray(start), rawt.asarray(0), caches, heard)
    rawt.testing.assert_close(found, logits, rtol=0, atol=5e-3)
    assert model.transcribe(spectrogram) == f"[en]{text}"


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100, 96_000])
def test_resampling_keeps_what_fits_and_drops_the_rest(rate):
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(30 * rate) / rate) / 4

    samples = tone(3000, rate) + (rate > 20_000) * tone(9000, rate)
    wave = transcribe.resampled(rawt.asarray(samples.astype("f4")), rate)
    np.testing.assert_allclose(wave.to_numpy(), tone(3000, 16_000), atol=1e-5)


def test_a_long_recording_is_cut_in_its_pauses():
    samples = np.random.default_rng(0).uniform(-1, 1, 70_000).astype("f4")
    samples[27_000:27_400] = samples[50_000:50_400] = 0
    with soundfile.SoundFile(io.BytesIO(saved(samples, 1000, "FLOAT"))) as sound:
        starts, parts = zip(*transcribe.stretches(sound))
    np.testing.assert_allclose(starts, [0, 27.2, 50.2], atol=0.11)
    np.testing.assert_array_equal(np.concatenate([x.to_numpy() for x in parts]), samples)


@pytest.fixture
def transcribed(tmp_path, monkeypatch, capsys):
    """From a file's bytes to the lines that the command prints."""

    def call(content, *options):
        if content is not None:
            (tmp_path / "sound.wav").write_bytes(content)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["transcribe.py", "sound.wav", *options])
        transcribe.main()
        return capsys.readouterr().out.splitlines()

    return call


def words(text):
    return re.findall(r"\w+", text.lower())


@pytest.mark.download
@pytest.mark.parametrize(
    ("rate", "gains", "subtype", "kind"),
    [
        (8000, [1], "PCM_U8", "WAV"),
        (44_100, [0, 1], "PCM_24", "WAVEX"),
        pytest.param(48_000, [1] * 6, "PCM_32", "WAVEX", marks=pytest.mark.thorough),
        pytest.param(96_000, [2**15], "FLOAT", "WAV", marks=pytest.mark.thorough),
        pytest.param(22_050, [0.01], "DOUBLE", "RF64", marks=pytest.mark.thorough),
        pytest.param(8000, [1], "ULAW", "WAV", marks=pytest.mark.thorough),
    ],
)
def test_each_kind_of_file_gives_the_same_words(rate, gains, subtype, kind, transcribed):
    (line,) = transcribed(saved(np.outer(spoken(ENGLISH, rate), gains), rate, subtype, kind))
    assert words(line) == words("0:00 en the weather is cold today so we will stay at home")


@pytest.mark.download
def test_transcribe_command(tmp_path, published_whisper):
    pause = np.zeros(16_000 * 48)
    file, plot = tmp_path / "long.wav", tmp_path / "plot.png"
    file.write_bytes(saved(np.r_[spoken(ENGLISH), pause, spoken(GERMAN)], 16_000))
    done = run_without_torch("transcribe.py", file, "--plot", plot)
    assert done.returncode == 0, done.stderr
    english, silence, german = done.stdout.splitlines()
    assert words(english) == words("0:00 en" + published_whisper(ENGLISH)[2])
    assert silence == "0:20 [no speech]"
    assert words(german) == words("0:40 de" + published_whisper(GERMAN)[2])
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "cannot read sound.wav as sound"),
        (b"Dear diary, " * 9, "Format not recognised"),
        pytest.param(saved([], 8000), "no samples", marks=pytest.mark.download),
        pytest.param(saved([0.0], 4), "rate of 4 Hz", marks=pytest.mark.download),
        pytest.param(saved([np.nan], 8000, "FLOAT"), "NaN", marks=pytest.mark.download),
    ],
    ids=["missing", "empty", "text", "header", "rate", "nan"],
)
def test_transcribe_says_what_is_wrong_with_a_file(content, cause, transcribed, capsys):
    with pytest.raises(SystemExit):
        transcribed(content)
    assert cause in capsys.readouterr().err
