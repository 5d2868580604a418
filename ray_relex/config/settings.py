"""The settings tree. `config.loading` enforces the types and the bounds given here."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

MethodName = Literal[
    "auto",
    "frozen",
    "supervised",
    "self_training",
    "hard_pseudo",
    "soft_pseudo",
    "neg_hard",
    "pos_partial",
    "neg_partial",
]
Precision = Literal["auto", "fp32", "bf16"]

PAPER_ENCODER = "google-bert/bert-base-uncased"
SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
PAPER_THRESHOLD = 0.95
PAPER_MAX_CANDIDATES = 5
# For processes of our own. Once torch is imported, each full garbage collection takes a quarter of a second.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def bounded(default: Any, **bounds: float) -> Any:
    return field(default=default, metadata=bounds)


class Section:
    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class Training(Section):
    """Fine-tuning on the machine-labelled pool. Defaults are the paper's."""

    pool_epochs: int = bounded(20, ge=1)
    max_pool_steps: int | None = bounded(None, ge=1)
    batch_size: int = bounded(32, ge=1)
    learning_rate: float = bounded(5e-5, gt=0, lt=1)
    linear_decay: bool = False
    frozen_share: float = bounded(0.0, ge=0, lt=1)
    masked_share: float = bounded(0.0, ge=0, lt=1)


@dataclass(frozen=True)
class PaperTraining(Training):
    """The paper's Equation 1 has no hidden layer, but its code has one, and keeps the epoch that is `best_on_dev`."""

    seed_epochs: int = bounded(20, ge=1)
    hidden_layer: bool = True
    best_on_dev: bool = False


@dataclass(frozen=True)
class StudentTraining(Training):
    """A student that starts as a copy of its teacher needs a short schedule, and noise to learn anything new."""

    pool_epochs: int = bounded(1, ge=1)
    max_pool_steps: int | None = bounded(2000, ge=1)
    seed_epochs: int | None = bounded(None, ge=1)
    learning_rate: float = bounded(6e-5, gt=0, lt=1)
    linear_decay: bool = True
    frozen_share: float = bounded(0.5, ge=0, lt=1)
    masked_share: float = bounded(0.15, ge=0, lt=1)
    negative_loss: bool = True


@dataclass(frozen=True)
class Distill(Training):
    """A small encoder has far to go, and each step is cheap. It keeps its lowest `layers`, and trains them all."""

    encoder: str = SMALL_ENCODER
    layers: int = bounded(3, ge=1)
    pool_epochs: int = bounded(5, ge=1)
    max_pool_steps: int | None = bounded(10_000, ge=1)
    learning_rate: float = bounded(3e-4, gt=0, lt=1)
    linear_decay: bool = True
    frozen_share: float = bounded(0.01, ge=0, lt=1)
    negative_loss: bool = False


@dataclass(frozen=True)
class Teacher(Section):
    steps: int = bounded(5, ge=0, le=50)
    counterexamples: bool = True


@dataclass(frozen=True)
class Judging(Section):
    """With a `url`, `model` names a language model at that OpenAI-compatible address, and not an entailment model."""

    model: str = bounded(JUDGE, min_length=1)
    url: str | None = None
    questions: int = bounded(4000, ge=0, le=1_000_000)
    parallel: int = bounded(8, ge=1, le=256)


@dataclass(frozen=True)
class Corpus(Section):
    sample: int = bounded(6000, ge=1, le=50_000)
    block_rows: int = bounded(8192, ge=1)
    max_bad_share: float = bounded(0.01, ge=0, le=1)
    max_student_rows: int = bounded(1_000_000, ge=1)
    label_all: bool = False


@dataclass(frozen=True)
class Distant(Section):
    training: Literal["at_least_one", "every_row"] = "at_least_one"
    max_rows: int = bounded(10_000, ge=1, le=50_000)


@dataclass(frozen=True)
class Extract(Section):
    """`types` renames entity types, and a type renamed to nothing is left out."""

    language: str = bounded("en", min_length=2)
    lines: bool = False
    text_column: str = bounded("text", min_length=1)
    ignore_case: bool = False
    types: dict[str, str | None] = field(default_factory=dict)
    type_pairs: tuple[tuple[str, str], ...] = ()
    max_pairs: int = bounded(200, ge=2)
    symmetric: tuple[str, ...] = ()
    min_confidence: float = bounded(0.0, ge=0, le=1)
    evidence: int = bounded(5, ge=1)


@dataclass(frozen=True)
class Crowd(Section):
    """A campaign keeps the values that it was made with."""

    instruction_share: float = bounded(0.1, gt=0, le=0.4)
    quiz_share: float = bounded(0.1, gt=0, le=0.4)
    random_share: float = bounded(0.1, ge=0, le=0.5)
    order: Literal["doubt", "random"] = "doubt"
    examples: int = bounded(2, ge=1)
    questions: int = bounded(10, ge=1)
    pass_mark: float = bounded(0.7, ge=0, le=1)
    attempts: int = bounded(3, ge=1)
    check_share: float = bounded(0.05, ge=0, le=0.5)
    votes: int = bounded(5, ge=1)
    stop_early: bool = True
    threshold: float = bounded(0.7, gt=0, lt=1)


@dataclass(frozen=True)
class Cluster(Section):
    ray: bool = True
    address: str | None = None
    gpu: bool | None = None
    workers: int | None = bounded(None, ge=1)
    actors: int | None = bounded(None, ge=1)
    checkpoint_seconds: float = bounded(300.0, ge=0)
    wait_seconds: float = bounded(1800.0, gt=0, le=10**6)


@dataclass(frozen=True)
class Tracking(Section):
    uri: str | None = None
    experiment: str = bounded("ray-relex", min_length=1)


@dataclass(frozen=True)
class Settings(Section):
    method: MethodName = "auto"
    encoder: str = "FacebookAI/roberta-base"
    seed: int = bounded(1, ge=0, lt=2**32)
    closed_set: bool = False
    no_relation: tuple[str, ...] = ("no_relation", "NA", "Other", "none")
    no_relation_share: float | None = bounded(None, ge=0, lt=1)
    threshold: float | None = bounded(None, gt=0, lt=1)
    max_candidates: int | None = bounded(None, ge=1)
    rounds: int = bounded(1, ge=1)
    max_tokens: int = bounded(256, ge=16)
    precision: Precision = "auto"
    encoding: str = "utf-8"
    teacher: Teacher = Teacher()
    judge: Judging = Judging()
    student: StudentTraining = StudentTraining()
    paper: PaperTraining = PaperTraining()
    distill: Distill = Distill()
    corpus: Corpus = Corpus()
    distant: Distant = Distant()
    extract: Extract = Extract()
    crowd: Crowd = Crowd()
    cluster: Cluster = Cluster()
    tracking: Tracking = Tracking()
