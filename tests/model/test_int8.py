"""Inference in int8, and the check that allows it."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import new_network, read_json, records, table_of

from ray_relex import Extractor
from ray_relex.data.labels import Labels
from ray_relex.data.schema import to_table
from ray_relex.learning import quantization
from ray_relex.model import int8
from ray_relex.model.hardware import uses_int8
from ray_relex.model.network import Network
from ray_relex.storage import Location

CPU = torch.device("cpu")
needs_vnni = pytest.mark.skipif(not uses_int8(CPU, "auto"), reason="this CPU has no int8 products")


def rounded(encoder, method, table):
    network = new_network(encoder, method)
    with int8.watching(network.encoder.model.encoder.layer) as ranges:
        network.run(table)
    return network.for_inference(CPU, "auto", ranges)


@needs_vnni
@pytest.mark.parametrize("method", ["auto", "supervised"])
def test_int8_stays_close_to_fp32_on_unseen_rows_in_any_batch(encoder, files, method):
    table = to_table(records(files["unlabeled"]))
    network, unseen = rounded(encoder, method, table[:200]), table[200:]
    exact, found = (one.run(unseen, pooled=True) for one in (new_network(encoder, method), network))
    assert 0 < np.abs(found - exact).mean() < 0.03 * np.abs(exact).mean()
    alone = np.concatenate([network.run(unseen[row : row + 1], pooled=True) for row in range(20)])
    assert np.abs(alone - found[:20]).mean() < 0.002 * np.abs(exact).mean()


@needs_vnni
def test_entities_that_have_no_tokens_are_still_labelled(encoder, files):
    network = rounded(encoder, "auto", to_table(records(files["labeled"])))
    assert network.run(table_of("so <e1>\ufffd</e1><e2>\ufffd</e2> on")).sum() == pytest.approx(1)


@needs_vnni
@pytest.mark.parametrize("needed", [0.9, 1.1])
def test_a_model_gets_int8_only_where_its_labels_agree(train, relex, files, tmp_path, monkeypatch, needed):
    monkeypatch.setattr(quantization, "NEEDED_AGREEMENT", needed)
    train(tmp_path, "--method", "frozen")
    results, model, used = read_json(tmp_path / "metrics.json"), tmp_path / "model", needed < 1
    assert results["int8"]["used"] == used
    assert (model / int8.FILE_NAME).exists() == used
    assert results["int8"]["rows"] >= quantization.LEAST_COMPARED
    assert ("sampled labels" in results["int8"].get("reason", "")) != used
    assert Extractor.load(model, "cpu")._network.encoder.rounded == used
    assert not Network.load(Location.of(model)).for_inference(CPU, "fp32").encoder.rounded
    scores = json.loads(relex("evaluate", "--model", model, "--input", files["test"], "--json")[1])
    assert scores["calibration_error"] == pytest.approx(results["test"]["calibration_error"], abs=1e-5)


@needs_vnni
@pytest.mark.parametrize(("rows", "reason"), [(3, "has only 3 rows"), (400, "found a relation in 0 of 334 sampled")])
def test_int8_is_not_judged_on_a_handful_of_rows(encoder, files, tmp_path, rows, reason):
    network, ranges = new_network(encoder), tmp_path / "ranges"
    network.card = replace(network.card, labels=Labels(("a", "b", "none"), ("none",)))
    network.head.linear.bias.data[2] = 100
    network.save(Location.of(tmp_path / "model"))
    table = to_table(records(files["unlabeled"]))[:rows]
    check = quantization.check_int8(Location.of(tmp_path / "model"), table, Location.of(ranges))
    assert reason in check.pop("reason")
    assert check == {"used": False}
    assert not ranges.exists()


def test_torchs_private_int8_operators_keep_their_schemas():
    assert str(torch.ops.onednn.qlinear_prepack.default._schema) == (
        "onednn::qlinear_prepack(Tensor weight, int[]? x_shape) -> Tensor"
    )
    assert str(torch.ops.onednn.qlinear_pointwise.default._schema) == (
        "onednn::qlinear_pointwise(Tensor qx, float x_scale, int x_zero_point, Tensor qw, Tensor w_scale, "
        "Tensor w_zero_point, Tensor? bias, float output_scale, int output_zero_point, ScalarType? output_dtype, "
        "str post_op_name, Scalar?[] post_op_args, str post_op_algorithm) -> Tensor"
    )
