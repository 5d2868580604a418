"""The closed-form teacher and its checks."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import read_json, read_jsonl, stages, table_of, write_jsonl
from scipy.special import softmax
from torch.nn.functional import normalize

from ray_relex import Extractor
from ray_relex.data.labels import Labels
from ray_relex.learning import frozen
from ray_relex.learning.bags import without_fold
from ray_relex.learning.calibration import calibration_error, fit_temperature
from ray_relex.learning.frozen import Dataset
from ray_relex.learning.lexical import Words, type_penalties
from ray_relex.learning.metrics import estimate_f1
from ray_relex.learning.no_relation import LONE_PAIR, neighbours
from ray_relex.learning.ridge import fit_ridge, groups_of

FROZEN = ("--method", "frozen", "--set", "precision=fp32")


def clusters(names, pool_sizes, noise, seed_noise=None, entities_per_pair=LONE_PAIR):
    """A dataset of ten seeds a class around random centres, and its pool's true classes."""
    torch.manual_seed(0)
    gold = torch.arange(len(names)).repeat_interleave(10)
    truth = torch.arange(len(names)).repeat_interleave(torch.tensor(pool_sizes))
    classes = torch.cat([gold, truth])
    spread = torch.tensor([seed_noise or noise] * len(gold) + [noise] * len(truth))[:, None]
    features = normalize(torch.randn(len(names), 100)[classes] + spread * torch.randn(len(classes), 100))
    words = Words(torch.randn(len(classes), 5), None, None, None)
    untyped = torch.zeros(len(classes), dtype=torch.long)
    seeds = torch.ones(len(gold)), torch.ones(len(gold), dtype=torch.bool), torch.full_like(gold, -1)
    seeds += (torch.arange(len(classes)),)
    given = Labels(names, ("none",)), gold, features, words, untyped, 2, torch.zeros(len(truth)), *seeds
    return Dataset(*given, lengths=np.full(len(classes), 50), entities_per_pair=entities_per_pair), truth


def test_the_pool_improves_on_the_seeds_alone():
    dataset, truth = clusters(("a", "b", "c", "d"), [1000, 1000, 1000, 1000], noise=3)
    alone, taught = (
        (dataset.fit(torch.arange(40), steps).logits[dataset.pool].argmax(1) == truth).float().mean()
        for steps in (0, 5)
    )
    assert taught > alone + 0.03


@pytest.mark.parametrize("unrelated", [600, 3000])
def test_the_no_relation_share_is_read_off_the_pool_unless_it_is_given(unrelated):
    dataset, truth = clusters(("a", "b", "c", "none"), [200, 200, 200, unrelated], noise=2)
    fitted = dataset.fit(torch.arange(40), 5)
    assert 1 - fitted.shares.related == pytest.approx(unrelated / len(truth), abs=0.15)
    assert (fitted.logits[dataset.pool].argmax(1) == truth).float().mean() > 0.85
    assert replace(dataset, share=0.3).fit(torch.arange(40), 5).shares.related == 0.7


def test_seeds_that_are_clearer_than_any_row_of_the_pool_still_find_its_relations():
    dataset, truth = clusters(("a", "b", "c", "none"), [200, 200, 200, 2400], 3, seed_noise=0.3, entities_per_pair=0.5)
    predicted = dataset.fit(torch.arange(40), 5).logits[dataset.pool].argmax(1)
    assert (predicted == truth)[truth < 3].float().mean() > 0.6
    assert (predicted == truth)[predicted < 3].float().mean() > 0.6


def test_the_order_of_the_seeds_has_no_say(train, files, tmp_path):
    train(tmp_path / "given", *FROZEN)
    train(tmp_path / "turned", *FROZEN, labeled=write_jsonl(tmp_path / "s.jsonl", read_jsonl(files["labeled"])[::-1]))
    given, turned = (
        Extractor.load(tmp_path / name / "model", precision="fp32").predict(read_jsonl(files["test"]))
        for name in ("given", "turned")
    )
    assert [row["predicted_relation"] for row in given] == [row["predicted_relation"] for row in turned]
    assert [row["confidence"] for row in given] == pytest.approx([row["confidence"] for row in turned], abs=1e-3)


def test_a_seed_that_is_also_in_the_pool_does_not_vouch_for_itself():
    dataset, _ = clusters(("a", "b"), [100, 100], noise=30)
    features = torch.cat([dataset.features[:20], dataset.features[:20], dataset.features[40:]])
    fitted = replace(dataset, features=features, twins=torch.arange(20, 40)).fit(torch.arange(20), 5)
    assert torch.equal(fitted.logits[:20], fitted.logits[20:40])
    unaware = replace(dataset, features=features).fit(torch.arange(20), 5)
    lead, vouched = ((one.logits[:20].diff(dim=1)[:, 0] * (2 * dataset.gold - 1)).mean() for one in (fitted, unaware))
    assert lead < vouched - 0.5


@pytest.mark.parametrize("width", [5, 60])
def test_a_group_is_scored_as_by_a_fit_without_it(width):
    torch.manual_seed(0)
    features, targets, weights = torch.randn(30, width), torch.randn(30, 3), torch.rand(30) + 0.1
    groups = groups_of(torch.tensor([7, -1, 3, 7, -1, 7, 2, 3] + [-1] * 22))
    assert [rows.tolist() for rows in groups] == [[2, 7], [0, 3, 5]]
    held_out = fit_ridge(features, targets, weights, 0.5, groups).held_out
    for rows in [*groups, torch.tensor([6])]:
        others = ~torch.isin(torch.arange(30), rows)
        without = fit_ridge(features[others], targets[others], weights[others], 0.5)
        torch.testing.assert_close(held_out[rows], without.scores(features[rows]), atol=1e-3, rtol=0)


@pytest.mark.parametrize(("count", "least", "most"), [(60, 0, 0.75), (600, 0.85, 1)])
def test_many_seeds_teach_which_head_goes_with_which_tail(count, least, most):
    """A pair is related if two of its features have one sign, which no linear model can learn."""
    torch.manual_seed(0)
    features = normalize(torch.randn(count + 500, 6))
    gold = (features[:, 0] * features[:, 1] < 0).long()
    seeds = torch.ones(count), torch.ones(count, dtype=torch.bool), torch.full((count,), -1), torch.arange(count)
    words, untyped = Words(torch.randn(count, 5), None, None, None), torch.zeros(count, dtype=torch.long)
    given = Labels(("a", "none"), ("none",)), gold[:count], features[:count], words, untyped, 2, torch.zeros(0)
    fitted = Dataset(*given, *seeds, np.full(count, 50), LONE_PAIR).fit(torch.arange(count), 0)
    logits = features @ fitted.weight + fitted.bias + (fitted.quadratic(features) if fitted.quadratic else 0)
    assert least < (logits.argmax(1) == gold)[count:].float().mean() < most


def test_a_seeds_turned_copy_is_held_out_with_it():
    sentences, vouched = np.array([0, 1, 1, 0, 1]), np.array([True, True, True, False, False])
    assert without_fold(np.arange(5), np.array([1]), sentences, vouched).tolist() == [0, 2, 3]


def test_one_wrong_label_among_many_does_not_allow_its_types():
    signatures = torch.tensor([2] * 60 + [3] * 39 + [4] + [2] * 9 + [4])
    penalties = type_penalties(signatures, torch.tensor([0] * 100 + [1] * 10), torch.Size([5, 2]))
    assert (penalties[2:] < -2).T.tolist() == [[False, False, True], [False, True, False]]


def test_entities_of_other_pairs_are_counted_between():
    pairs = [("A", "D"), ("B", "C"), ("C", "A")]
    table = table_of(*({"text": "A B C D", "head": head, "tail": tail} for head, tail in pairs))
    assert neighbours(table, np.arange(3))[0].tolist() == [2, 0, 1]
    assert neighbours(table, np.array([1]))[1].tolist() == [4 / 3]


def test_overconfident_logits_are_softened():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(4000, 4))
    gold = (logits + random.gumbel(size=logits.shape)).argmax(1)
    temperature = fit_temperature(3 * logits, gold)
    before, after = (
        calibration_error(softmax(scale * logits, 1).max(1), logits.argmax(1) == gold) for scale in (3, 3 / temperature)
    )
    assert temperature == pytest.approx(3, rel=0.1)
    assert before > 0.15
    assert after < 0.03


def test_the_estimate_is_weighed_to_the_corpus():
    """Recall is 0.8, and a tenth of the unrelated 90% are false hits: 2 * 0.08 / (0.1 + 0.08 + 0.09)."""
    gold, predicted = np.repeat([0, 1], 10), np.repeat([0, 1, 0, 1], [8, 2, 1, 9])
    estimate = estimate_f1(gold, predicted, np.array([0.1, 0.9]), Labels(("a", "none"), ("none",)))
    low, high = estimate["micro_f1_interval"]
    assert estimate["micro_f1"] == pytest.approx(0.16 / 0.27)
    assert low < 0.4 < 0.8 < high


def test_the_stored_head_scores_as_the_fit_did_words_and_types_included(train, files, tmp_path, monkeypatch):
    def typed(name):
        rows = read_jsonl(files[name])
        types = [{"head_type": "xy"[len(row["text"]) % 2], "tail_type": "z"} for row in rows]
        types = [
            kind | {"head_type": "x"} if row.get("relation") == "founded" else kind
            for row, kind in zip(rows, types, strict=True)
        ]
        return write_jsonl(tmp_path / f"{name}.jsonl", [row | kind for row, kind in zip(rows, types, strict=True)])

    def fit_without_leaving_out(*arguments):
        ridge = fit_ridge(*arguments)
        return replace(ridge, held_out=ridge.scores(arguments[0]))

    fit_ridge = frozen.fit_ridge
    monkeypatch.setattr(frozen, "fit_ridge", fit_without_leaving_out)
    monkeypatch.setattr(frozen, "lexical_weight", lambda *arguments: 0.5)
    pool = typed("unlabeled")
    train(tmp_path / "run", *FROZEN, labeled=typed("labeled"), unlabeled=pool, test=None)
    (teacher,) = stages(tmp_path / "run", "teacher")
    model, rows = Extractor.load(tmp_path / "run" / "model", precision="fp32"), pa.Table.from_pylist(read_jsonl(pool))
    confidence, untyped = ([row["confidence"] for row in model.predict(t)] for t in (rows, rows.select(["text"])))
    assert confidence == pytest.approx(np.load(teacher / "sample.npy").max(1), abs=2e-3)
    assert untyped != pytest.approx(confidence, abs=2e-3)


def test_self_training_that_does_harm_is_dropped(train, tmp_path, monkeypatch):
    def harmful(dataset, seeds, steps):
        fitted = fit(dataset, seeds, steps)
        return replace(fitted, logits=fitted.logits.roll(1, 1)) if steps else fitted

    fit = Dataset.fit
    train(tmp_path / "seeds", *FROZEN, "--set", "teacher.steps=0")
    monkeypatch.setattr(Dataset, "fit", harmful)
    _, output, _ = train(tmp_path / "harmed", *FROZEN)
    assert "fitted to the seeds alone" in output
    assert read_json(tmp_path / "harmed" / "metrics.json")["test"] == read_json(tmp_path / "seeds/metrics.json")["test"]


def test_randomly_drawn_rows_give_the_share_and_join_the_seeds(train, files, tmp_path):
    train(tmp_path / "few", *FROZEN, sampled=write_jsonl(tmp_path / "few.jsonl", read_jsonl(files["dev"])[::4]))
    assert read_json(tmp_path / "few" / "metrics.json")["teacher"]["estimate"] is None
    drawn = read_jsonl(files["dev"]) + read_jsonl(files["test"])
    train(tmp_path / "run", *FROZEN, sampled=write_jsonl(tmp_path / "drawn.jsonl", drawn), test=None)
    results, unrelated = read_json(tmp_path / "run" / "metrics.json"), [r["relation"] == "no_relation" for r in drawn]
    assert results["rows"]["labeled"] == 260
    assert results["teacher"]["estimate"]["rows"] == 200
    assert results["teacher"]["no_relation_share"] == pytest.approx(np.mean(unrelated), abs=0.02)
