import os
import tempfile
from pathlib import Path

import pytest
from helpers import TINY, overridden, write_jsonl
from hypothesis import settings

# Ray probes cloud metadata addresses unless its home has this file. Models stay in the user's cache.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
HOME = tempfile.TemporaryDirectory(prefix="relex-test-home-")
Path(HOME.name, "ray_bootstrap_config.yaml").write_text("{}\n")
os.environ |= {"HOME": HOME.name, "MLFLOW_DISABLE_TELEMETRY": "true"}
for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "RELEX_DEMO_OUT"):
    os.environ.pop(name, None)

NO_RAY = ("--set", "cluster.ray=false")

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("RELEX_TEST_DATA"):
        pytest.skip("RELEX_TEST_DATA is not set")
    return Path(os.environ["RELEX_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The tiny BERT in a folder, so that the tests ask the model hub once."""
    from transformers import AutoModel, AutoTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    AutoModel.from_pretrained(TINY).save_pretrained(folder)
    AutoTokenizer.from_pretrained(TINY).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    from ray_relex.demo.corpus import sample_corpus

    folder, corpus = tmp_path_factory.mktemp("data"), sample_corpus()
    parts = {
        "labeled": corpus["labeled"],
        "unlabeled": corpus["unlabeled"][:400],
        "dev": corpus["test"][::3],
        "test": corpus["test"][1::3],
    }
    return {name: write_jsonl(folder / f"{name}.jsonl", rows) for name, rows in parts.items()}


@pytest.fixture
def relex(capsys):
    """Runs the command in this process; returns its status, output and errors."""
    from ray_relex.cli.app import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def train(relex, files, encoder):
    """`relex train` without Ray, on the sample corpus. A file given as None is left out."""

    def run(out, *options, **given):
        chosen = {name: files[name] for name in ("labeled", "unlabeled", "test")} | given
        inputs = [part for name, file in chosen.items() if file for part in (f"--{name}", file)]
        return relex("train", *overridden([*inputs, "--encoder", encoder, "--out", out], *options), *NO_RAY)

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory, files, encoder):
    """The folder of a finished `auto` run."""
    from ray_relex.commands.train import train
    from ray_relex.config.settings import Cluster, Corpus, Settings
    from ray_relex.pipeline.progress import Progress
    from ray_relex.pipeline.sources import Source, Sources

    out = tmp_path_factory.mktemp("run")
    sources = Sources(**{name: Source.of(str(files[name])) for name in ("labeled", "unlabeled", "test")})
    chosen = Settings(encoder=encoder, precision="fp32", cluster=Cluster(ray=False), corpus=Corpus(sample=300))
    train(sources, chosen, str(out), False, Progress())
    return out


@pytest.fixture(scope="session")
def head():
    """A local Ray head with two CPUs, as a user would start it."""
    from ray_head import started_head

    with started_head() as started:
        yield started
