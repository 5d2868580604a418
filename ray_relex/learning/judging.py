"""Which questions are worth a judge's time, and what its answers say of each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ray_relex.data.definitions import Definition, fitting
from ray_relex.data.labels import Labels
from ray_relex.data.schema import pairs_of
from ray_relex.learning.calibration import fit_temperature, logits_of
from ray_relex.storage import digest

_RESERVED_SHARE = 0.25
_SUREST_ANSWER = 6.0
_WEIGHT = 1.5  # Against the teacher's logits, which are surer than they should be.
_LEAD = 0.51


@dataclass(frozen=True)
class Verdicts:
    """A judge's `answers` [rows, definitions, 2]: the log-odds that a row states a definition, as it is and turned.

    A question that was not asked has NaN, and only those that `fit` the row's types ever are. `classes` [definitions]
    numbers their relations.
    """

    answers: np.ndarray
    fit: np.ndarray
    classes: np.ndarray
    labels: Labels

    @classmethod
    def none(cls, table: pa.Table, definitions: Sequence[Definition], labels: Labels) -> Verdicts:
        fit = fitting(table, definitions)
        return cls(np.full(fit.shape, np.nan, np.float32), fit, labels.numbers(d.relation for d in definitions), labels)

    def __getitem__(self, rows: np.ndarray | slice) -> Verdicts:
        return replace(self, answers=self.answers[rows], fit=self.fit[rows])

    @property
    def asked(self) -> int:
        return int((~np.isnan(self.answers)).sum())

    def on_some(self, count: int, pairs: pa.Table) -> np.ndarray:
        """A mask of at most `count` questions: all those on some of these rows, chosen whatever their order."""
        order = np.argsort(np.array([digest(pair) for pair in pairs_of(pairs)]))
        chosen = np.isin(np.arange(len(order)), order[self.fit[order].sum((1, 2)).cumsum() <= count])
        return np.asarray(self.fit & chosen[:, None, None])

    def by_class(self) -> np.ndarray:
        """[rows, classes]: a relation takes its best answer, or NaN."""
        best = np.full((len(self.labels), len(self.answers)), np.nan, np.float32)
        np.fmax.at(best, self.classes, np.fmax.reduce(self.answers, axis=2).T)
        return best.T

    def evidence(self) -> np.ndarray:
        """[rows, classes], to add to a teacher's logits. What was not asked counts for nothing.

        In a closed set some relation must hold, so each is measured from its own usual answer.
        """
        best = _WEIGHT * np.ma.masked_invalid(self.by_class().clip(-_SUREST_ANSWER, _SUREST_ANSWER))
        return np.asarray((best - best.mean(0) if self.labels.negative is None else best).filled(0), np.float32)

    def rulings(self, taught: np.ndarray) -> np.ndarray:
        """The judge's label of each row, or -1 where it heard nothing that could overrule the `taught` one.

        It chooses among the relations that it was asked about, and no relation.
        """
        evidence, asked, rows = self.evidence(), ~np.isnan(self.by_class()), np.arange(len(taught))
        heard = asked | (np.arange(len(self.labels)) == self.labels.negative)
        best = np.where(heard, evidence, -np.inf).argmax(1)
        ruled = np.where(evidence[rows, best] > evidence[rows, taught], best, taught)
        return np.where(heard[rows, taught] & asked.any(1), ruled, -1)

    def next_questions(self, probabilities: np.ndarray, count: int) -> np.ndarray:
        """A mask of at most `count` new questions, on the relations that come closest to changing a row's label.

        A part is kept for each relation's likeliest rows, since a teacher may know too little of it to be in doubt.
        """
        cost = (self.fit & np.isnan(self.answers)).sum(2) @ np.eye(len(self.labels), dtype=int)[self.classes]
        logits = logits_of(probabilities)
        second, first = np.sort(logits, axis=1)[:, -2:].T[..., None]
        margin = np.where(cost > 0, logits - np.where(logits == first, second, first), -np.inf)
        turn = np.empty_like(cost)
        order = np.argsort(-margin, axis=0, kind="stable")
        np.put_along_axis(turn, order, np.take_along_axis(cost, order, axis=0).cumsum(0), axis=0)
        reserved = turn <= _RESERVED_SHARE * count / len(self.labels.relations)
        order = np.argsort(np.where(reserved, -1, np.abs(margin)), axis=None, kind="stable")
        chosen = np.zeros(cost.size, bool)
        chosen[order[cost.ravel()[order].cumsum() <= count]] = True
        return np.asarray(chosen.reshape(cost.shape)[:, self.classes, None] & self.fit & np.isnan(self.answers))


def with_judge(logits: np.ndarray, verdicts: Verdicts) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities of a teacher and a judge together, and the rows on which the two disagree.

    Such a row is split between their two labels, so that it is ambiguous, with both as its candidates.
    """
    taught, together, rows = logits.argmax(1), logits + verdicts.evidence(), np.arange(len(logits))
    judged = verdicts.rulings(taught)
    disputed = (judged >= 0) & (judged != taught)
    probabilities = np.exp(together - together.max(1, keepdims=True))
    lead = np.where(together[rows, taught] >= together[rows, judged], _LEAD, 1 - _LEAD)[disputed]
    probabilities[disputed] = 0
    probabilities[disputed, taught[disputed]], probabilities[disputed, judged[disputed]] = lead, 1 - lead
    return probabilities / probabilities.sum(1, keepdims=True), disputed


def temperature_by_judge(logits: np.ndarray, verdicts: Verdicts) -> float:
    """With no labels, confidence can at least be the chance that the judge agrees."""
    judged = verdicts.rulings(logits.argmax(1))
    return fit_temperature(logits[judged >= 0], judged[judged >= 0]) if (judged >= 0).any() else 1.0
