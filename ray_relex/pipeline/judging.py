"""Putting questions to a judge, here or on Ray Data. Each block's answers are cached as it ends."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np

from ray_relex.config.settings import JUDGE, Settings
from ray_relex.distributed.engine import Engine
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance
from ray_relex.errors import InputError
from ray_relex.judges.answers import Answers
from ray_relex.judges.protocol import Judge, Question

_BLOCK, _TIMED = 128, 32


def open_judge(settings: Settings) -> Judge:
    """Text leaves the machine only for an address that the user gave."""
    judge = settings.judge
    if judge.url:
        from ray_relex.judges.chat import ChatJudge

        if judge.model == JUDGE:
            raise InputError("--judge-url needs the name of the server's model too; pass it as --judge")
        return ChatJudge.of(judge.url, judge.model, judge.parallel)
    from ray_relex.judges.entailment import EntailmentJudge

    return EntailmentJudge.find(judge.model, settings.cluster.gpu, settings.precision)


@dataclass
class Hearing:
    """Before the first question that costs anything, `announce` is told how many the judge answers in a second."""

    judge: Judge
    cache: Answers
    engine: Engine
    announce: Callable[[float], None] | None

    def __call__(self, questions: Sequence[Question], advance: Advance) -> tuple[np.ndarray, int]:
        """The answers, and how many of them were not in the cache."""
        unknown = {question for question, got in zip(questions, self.cache.of(questions), strict=True) if np.isnan(got)}
        waiting = sorted(unknown, key=lambda question: (len(question.sentence), question))  # For less padding.
        if waiting and self.announce:
            timed = waiting[:: -(-len(waiting) // _TIMED)]
            answers, rate = self.engine.call(partial(_timed, copy(self.judge), timed), wants_gpu=True)
            self.cache.add(timed, answers)
            self.announce(rate)
            self.announce, waiting = None, [question for question in waiting if question not in timed]
        blocks, done = list(batched(waiting, _BLOCK, strict=False)), len(unknown) - len(waiting)
        work = partial(_answer, copy(self.judge), blocks)
        with closing(self.engine.map(work, range(len(blocks)), len(waiting), Work.JUDGE)) as ended:
            for block, answers in ended:
                self.cache.add(blocks[block], answers)
                advance(done := done + len(answers), len(unknown))
        return self.cache.of(questions), len(unknown)


def _answer(judge: Judge, blocks: Sequence[Sequence[Question]], block: int) -> np.ndarray:
    return judge(blocks[block])


def _timed(judge: Judge, questions: Sequence[Question]) -> tuple[np.ndarray, float]:
    """The first question also loads the judge, so it is timed only if it is the only one."""
    answers = []
    for some in filter(None, (questions[:1], questions[1:])):
        started = time.perf_counter()
        answers.append(judge(some))
        rate = len(some) / (time.perf_counter() - started)
    return np.concatenate(answers), rate
