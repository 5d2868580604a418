"""The teachers, one to a file, and the one place that picks among them."""

from ray_relex.learning.methods import Method
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.teachers.closed_form import ClosedFormTeacher
from ray_relex.selftrain.teachers.distant import DistantTeacher
from ray_relex.selftrain.teachers.fine_tuned import FineTunedTeacher
from ray_relex.selftrain.teachers.judged import JudgedTeacher
from ray_relex.selftrain.teachers.protocol import Teacher


def teacher_for(method: Method, has_distant_rows: bool, has_definitions: bool) -> Teacher:
    if method.head == "markers":
        return FineTunedTeacher()
    if has_definitions:
        return JudgedTeacher()
    return DistantTeacher() if has_distant_rows else ClosedFormTeacher()


def teacher_of(job: Job) -> Teacher:
    return teacher_for(job.blueprint.method, job.inputs.has_distant_rows, bool(job.inputs.definitions))
