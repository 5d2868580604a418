"""The closed-form teacher, with a judge that reads the definitions. Each teaches the other where to look."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from ray_relex.data.definitions import Definition
from ray_relex.data.schema import TYPED_PAIR, Record
from ray_relex.distributed.work import Advance, Summary
from ray_relex.judges.answers import Answers
from ray_relex.judges.protocol import Question
from ray_relex.learning.judging import Verdicts
from ray_relex.learning.review import by_definition
from ray_relex.learning.teacher import draft_teacher
from ray_relex.pipeline.judging import Hearing, open_judge
from ray_relex.pipeline.run_folder import RunFolder
from ray_relex.selftrain.defined import read_defined
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.reader import Reader
from ray_relex.selftrain.teachers.closed_form import ClosedFormTeacher, teacher_inputs
from ray_relex.storage import Location, digest

_ROUNDS = 2
_SHARE_ON_SEEDS = 0.15
_CONTEXT_CHARACTERS = 400
_ARRAY = "array.npy"


class JudgedTeacher(ClosedFormTeacher):
    def read(self, reader: Reader) -> Inputs:
        open_judge(reader.blueprint.settings)  # A wrong name or address is found before the corpus is read.
        return read_defined(reader)

    def fit(self, job: Job) -> Trained:
        """The questions follow from all the seeds, so that the folds of a search share them."""
        inputs, whole, budget = job.inputs, replace(job, held_out=()), job.settings.judge.questions
        assert inputs.corpus
        pool, hearing = pa.concat_tables(job.sample()[0].tables(TYPED_PAIR)), _hearing(job)
        vouched = np.flatnonzero(inputs.known.vouched)
        seeds = pa.concat_tables([pool[:0], *inputs.seeds.take(vouched, TYPED_PAIR)])
        table = pa.concat_tables([pool, seeds])
        verdicts, new = Verdicts.none(table, inputs.definitions, inputs.labels), 0
        for number in range(1, _ROUNDS + 1):
            taught = _draft(whole, verdicts[: len(pool)] if number > 1 else None, number)
            wanted = np.zeros_like(verdicts.fit)
            if number == 1:  # These answers only show the user where a definition and the seeds clash.
                wanted[len(pool) :] = verdicts[len(pool) :].on_some(int(_SHARE_ON_SEEDS * budget), pairs=seeds)
            count = (budget - verdicts.asked - int(wanted.sum())) // (1 + _ROUNDS - number)
            wanted[: len(pool)] = verdicts[: len(pool)].next_questions(taught, count)
            verdicts, paid = _ask(job, hearing, table, verdicts, wanted, number)
            new += paid
        trained = self.fit_with(job, verdicts[: len(pool)])
        gold = inputs.known.as_given()[vouched]
        shown = by_definition(inputs.definitions, pool, verdicts[: len(pool)], seeds, verdicts[len(pool) :], gold)
        judge = {"model": job.settings.judge.model, "questions": verdicts.asked, "new_questions": new}
        fits = inputs.corpus.manifest["fits"]
        found = {"definitions": [one | {"fits": count} for one, count in zip(shown, fits, strict=True)]}
        return replace(trained, findings=trained.findings | {"judge": judge | found})


def _hearing(job: Job) -> Hearing:
    judge, budget = open_judge(job.settings), job.settings.judge.questions

    def announce(rate: float) -> None:
        job.shared.progress.note(
            f"The judge will be asked at most {budget:,} questions (judge.questions). One worker answers {rate:,.1f} a "
            f"second, so expect up to {max(1, round(budget / rate / 60)):,} min",
            always=True,
        )

    cache = Answers(RunFolder(job.shared.folder.parent).answers / digest(judge.key))
    return Hearing(judge, cache, job.shared.engine, announce)


def _draft(job: Job, verdicts: Verdicts | None, number: int) -> np.ndarray:
    settings, (key, load) = job.settings, teacher_inputs(job, verdicts)

    def work(folder: Location) -> Summary:
        (folder / _ARRAY).write_array(draft_teacher(*load(), settings))
        return {}

    return (
        job.shared.compute("draft", f"Choose the questions, round {number}", key, work).folder / _ARRAY
    ).read_array()


def _ask(
    job: Job, hearing: Hearing, table: pa.Table, verdicts: Verdicts, wanted: np.ndarray, number: int
) -> tuple[Verdicts, int]:
    """With the `wanted` answers, and how many of them the judge had never given."""
    question = partial(_question, table.to_pylist(), job.inputs.definitions)
    questions = [question(*at) for at in np.argwhere(wanted).tolist()]

    def work(folder: Location, advance: Advance) -> Summary:
        answers, new = hearing(questions, advance)
        (folder / _ARRAY).write_array(answers)
        return {"metrics": {"questions": len(questions), "new": new}}

    stage = job.shared.run("answers", f"Ask the judge, round {number}", [hearing.judge.key, questions], work)
    answers = verdicts.answers.copy()
    answers[wanted] = (stage.folder / _ARRAY).read_array()
    return replace(verdicts, answers=answers), stage.summary["metrics"]["new"]


def _question(records: Sequence[Record], definitions: Sequence[Definition], row: int, at: int, turned: int) -> Question:
    """Of a long text, the judge reads only what is near the entities."""
    record = records[row]
    text, spans = record["text"], sorted((record[f"{name}_start"], record[f"{name}_end"]) for name in ("head", "tail"))
    (start, stop), (resume, end) = ((max(0, a - _CONTEXT_CHARACTERS), b + _CONTEXT_CHARACTERS) for a, b in spans)
    sentence = text[start : max(stop, end)] if resume <= stop else f"{text[start:stop]} ... {text[resume:end]}"
    return Question(" ".join(sentence.split()), definitions[at].statement(record, bool(turned)))
