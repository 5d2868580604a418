"""Self-training with ambiguous data (Yu et al. 2022), from the seeds to the model that a run ends with."""

from ray_relex.pipeline.run import Outcome
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.outcome import describe
from ray_relex.selftrain.reader import Reader
from ray_relex.selftrain.rounds import Round
from ray_relex.selftrain.selection import select, why_no_student
from ray_relex.selftrain.teachers import teacher_for


def read_inputs(reader: Reader) -> Inputs:
    return teacher_for(reader.blueprint.method, bool(reader.sources.distant)).read(reader)


def train_models(job: Job, until: float = 1.0) -> list[Trained]:
    """The teacher, then each round's student. With `until`, the last student pauses at that share of its steps."""
    teacher = teacher_for(job.blueprint.method, job.inputs.has_distant_rows)
    models = [teacher.fit(job)]
    rounds = 0 if why_no_student(job) else job.settings.rounds
    for number in range(1, rounds + 1):
        this_round = Round(job, teacher, number, taught_by=models[-1])
        labelled = this_round.label_corpus()
        pool = this_round.classify(labelled)  # Into confident, ambiguous and hard rows.
        models.append(this_round.train_student(pool, until if number == rounds else 1.0))
    return models


def self_train(job: Job, judge_on_dev: bool = True, for_use: bool = True) -> Outcome:
    """A model that is only scored, and is not `for_use`, is neither tried in int8 nor reviewed."""
    models = train_models(job)
    choice = select(job, models, train_models, judge_on_dev)
    return describe(job, models, choice, judge_on_dev, for_use)  # Only now is the test set looked at.
