"""Pairs that look like finds and are not, made from the seeds and the teacher's surest finds.

Few corpora hold a negated statement, and some hold each pair one way only, so nothing else tells the teacher of these.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import torch

from ray_relex.data.schema import OFFSETS, Record, pairs_of
from ray_relex.data.symmetry import turned
from ray_relex.learning.no_relation import margins
from ray_relex.learning.ridge import fit_ridge
from ray_relex.model.heads import SpanHead
from ray_relex.model.network import Network

_TURNED, _NEGATED, _UNCHANGED = 400, 80, 1600
_PENALTY = 0.3
_CLEARANCE = 3.0
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|has|have|had|will)\b")
_VERB = re.compile(r" (?=(?:[a-z]{2,}ed|[a-z]{2,}s|won|left|led|wrote|made|met|shot|built|sold|bought|became) )")
_NEGATION = re.compile(r"(?i)\b(?:not|never|no|nor)\b|n['\u2019]t\b")
_MOST_CHARACTERS_BETWEEN = 60


@torch.no_grad()
def reject_counterexamples(
    network: Network, table: pa.Table, pooled: np.ndarray, logits: torch.Tensor, given: np.ndarray, seed: int
) -> torch.Tensor:
    """Raise the head's score of no relation on counterexamples, by weights that leave these rows' own as they are.

    `logits` are the rows', and `given` has the labels of those that come first and are seeds. Returns the logits
    as they are then.
    """
    head, card, negative = network.head, network.card, network.card.labels.negative
    assert isinstance(head, SpanHead) and negative is not None
    margin, relation = (part.numpy() for part in margins(logits, negative))
    margin[: len(given)], relation[: len(given)] = np.where((given == negative) | (given < 0), -1, np.inf), given
    random = np.random.default_rng([seed, 9])
    found = _surest(margin, relation, random)
    one_way = found[~np.isin(relation[found], card.labels.numbers(card.symmetric))][:_TURNED]
    related = set(pairs_of(table.take(found)))
    one_way = one_way[[pair not in related for pair in pairs_of(turned(table.take(one_way)))]]
    made = []
    if len(one_way) and not card.labels.hold_direction:
        made.append((turned(table.take(one_way)), head.turned(torch.from_numpy(pooled[one_way])).numpy()))
    if denials := [row for record in table.take(found).to_pylist() for row in negated(record)][:_NEGATED]:
        denied = pa.Table.from_pylist(denials, table.schema)
        made.append((denied, network.run(denied, pooled=True)))
    if not made:
        return logits
    wrong = [margins(torch.from_numpy(network.logits(*some)), negative)[0] + _CLEARANCE for some in made]
    unchanged = np.union1d(found[:_TURNED], random.permutation(len(table))[:_UNCHANGED])
    features = head.features(torch.from_numpy(np.concatenate([pooled[unchanged], *(some for _, some in made)])))
    targets = torch.cat([torch.zeros(len(unchanged)), *wrong]).clamp(min=0)
    needed = (targets > 0) | (torch.arange(len(targets)) < len(unchanged))
    ridge = fit_ridge(features[needed], targets[needed, None], torch.ones(int(needed.sum())), _PENALTY)
    head.linear.weight[negative] += ridge.weight[:, 0].to(network.device)
    head.linear.bias[negative] += float(ridge.bias)
    raised = torch.cat([ridge.scores(head.features(some)) for some in torch.from_numpy(pooled).split(_UNCHANGED)])
    return logits.index_add(1, torch.tensor([negative]), raised)


def negated(record: Record) -> Iterator[Record]:
    """The English sentence with "not" or "never" at its verb, if a short stretch between the entities has one."""
    text = record["text"]
    start, end = min(record["head_end"], record["tail_end"]), max(record["head_start"], record["tail_start"])
    if end - start > _MOST_CHARACTERS_BETWEEN or _NEGATION.search(text):
        return
    if found := _AUXILIARY.search(text, start, end):
        at, word = found.end(), " not"
    elif found := _VERB.match(text, start, end):
        at, word = found.start(), " never"
    else:
        return
    moved = {name: record[name] + len(word) for name in OFFSETS if record[name] > at}
    yield record | moved | {"text": text[:at] + word + text[at:]}


def _surest(margin: np.ndarray, relation: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The surer half of each relation's rows. Relations take turns, each with its seeds first."""
    rows, turns = list[int](), list[int]()
    for label in np.unique(relation[margin > 0]):
        own = random.permutation(np.flatnonzero((relation == label) & (margin > 0)))
        own = own[margin[own] >= np.sort(margin[own])[len(own) // 2]]
        rows += own[np.argsort(np.isfinite(margin[own]), kind="stable")].tolist()
        turns += range(len(own))
    return np.array(rows, int)[np.argsort(turns, kind="stable")]
