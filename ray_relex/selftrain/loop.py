"""Self-training with ambiguous data (Yu et al. 2022), from the seeds to the model that a run ends with."""

from dataclasses import replace

from ray_relex.pipeline.run import Outcome
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.outcome import describe
from ray_relex.selftrain.reader import Reader
from ray_relex.selftrain.rounds import Round
from ray_relex.selftrain.selection import seeds_to_hold_out, select, why_no_student
from ray_relex.selftrain.teachers import teacher_for, teacher_of


def read_inputs(reader: Reader) -> Inputs:
    return teacher_for(reader.blueprint.method, bool(reader.sources.distant), bool(reader.sources.definitions)).read(
        reader
    )


def train_models(job: Job, until: float = 1.0) -> list[Trained]:
    """The teacher, then each round's student. With `until`, the last student pauses at that share of its steps."""
    teacher = teacher_of(job)
    models = [teacher.fit(job)]
    rounds = 0 if why_no_student(job) else job.settings.rounds if job.inputs.corpus else 1
    for number in range(1, rounds + 1):
        this_round, pool = Round(job, teacher, number, taught_by=models[-1]), None
        if job.inputs.corpus:  # Without one, the student learns many seeds alone.
            labelled = this_round.label_corpus()
            pool = this_round.classify(labelled)  # Into confident, ambiguous and hard rows.
        models.append(this_round.train_student(pool, until if number == rounds else 1.0))
    return models


def self_train(job: Job, judge_on_dev: bool = True, for_use: bool = True) -> Outcome:
    """A model that is only scored, and is not `for_use`, is neither tried in int8 nor reviewed."""
    compared = replace(job, held_out=seeds_to_hold_out(job, judge_on_dev))
    models = train_models(compared)
    choice = select(compared, models, judge_on_dev)
    if compared.held_out:  # A teacher is quick to fit again, to all the seeds.
        models[0] = teacher_of(job).fit(job)
    return describe(job, models, choice, judge_on_dev, for_use)  # Only now is the test set looked at.
