"""Settings out of range are refused, and secrets stay out of messages and of workers' hands."""

import pickle
from dataclasses import asdict

import pytest

from ray_relex import InputError
from ray_relex.config.loading import load_settings
from ray_relex.config.settings import Settings, Tracking
from ray_relex.errors import redacted
from ray_relex.selftrain.blueprint import Blueprint


def numbers(section, prefix=""):
    for name, value in section.items():
        if isinstance(value, dict):
            yield from numbers(value, f"{prefix}{name}.")
        elif type(value) in (int, float):
            yield prefix + name


@pytest.mark.parametrize("value", [-1, float("nan"), float("inf"), True])
def test_no_number_may_be_negative_endless_or_true(value):
    unset = ["threshold", "max_candidates", "no_relation_share", "cluster.workers", "cluster.actors"]
    for name in [*numbers(asdict(Settings())), *unset]:
        with pytest.raises(InputError, match=name.rpartition(".")[2]):
            load_settings(None, {name: value})


def test_no_share_may_be_a_percentage():
    shares = [name for name in numbers(asdict(Settings())) if name.endswith(("share", "confidence"))]
    assert "extract.min_confidence" in shares
    for name in shares:
        with pytest.raises(InputError, match=name):
            load_settings(None, {name: 50})


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("s3://key:h4sh9@bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://key:hu/sh@bucket/a.csv", "s3://bucket/a.csv"),
        ("postgresql://db/runs?user=me&password=h4sh9&x=1", "postgresql://db/runs?user=me&password=***&x=1"),
        ("/home/me@work/a.csv", "/home/me@work/a.csv"),
    ],
)
def test_an_address_is_shown_without_its_secrets(address, shown):
    assert redacted(f"Cannot open {address} now") == f"Cannot open {shown} now"


def test_an_error_about_an_address_shows_no_secret(relex, tmp_path):
    status, output, errors = relex("convert", "nosuch://key:h4sh9@bucket/a.csv?token=h4sh9", tmp_path / "a.csv")
    assert status == 2
    assert "bucket/a.csv" in errors
    assert "h4sh9" not in output + errors


def test_what_travels_to_workers_has_no_tracking_uri(encoder):
    settings = Settings(encoder=encoder, tracking=Tracking(uri="postgresql://me:h4sh9@db/runs"))
    assert b"h4sh9" not in pickle.dumps(Blueprint.of(settings))
