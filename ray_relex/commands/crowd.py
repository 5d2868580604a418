"""`relex crowd create`, `export` and `retrain`."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ray_relex.commands.train import train
from ray_relex.config.loading import changed, read_settings, stored
from ray_relex.config.settings import Settings
from ray_relex.crowd import exchange, items, label_studio, people
from ray_relex.crowd.definitions import meanings_of
from ray_relex.crowd.results import Results
from ray_relex.crowd.store import FILE_NAME, Facts, Store, state
from ray_relex.crowd.turns import Comparison, end_turn, turn_folder
from ray_relex.data.checks import Check
from ray_relex.data.definitions import read_definitions
from ray_relex.data.files import ending
from ray_relex.data.labels import Labels, labels_in
from ray_relex.data.reading import read_table
from ray_relex.data.schema import LABEL_COLUMNS, Record, to_records, to_table, without
from ray_relex.data.writing import check_replaceable, write_tables
from ray_relex.distributed.job import lasting
from ray_relex.errors import InputError, RowError
from ray_relex.model.card import Card
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.ingest import check_types, ingest
from ray_relex.pipeline.output import open_output
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run import Finished
from ray_relex.pipeline.run_folder import STATE_FILE, STORE_FILE, RunFolder, copy_model
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.pipeline.stored_features import probabilities_through, share_work
from ray_relex.storage import Location

MAX_ITEMS = 1_000_000
_POOL, _CACHE = "pool.parquet", "cache"


def create(
    model: str,
    pool: Source,
    definitions: str | None,
    gold: str | None,
    out: str,
    settings: Settings,
    progress: Progress,
) -> Store:
    """The campaign is made in a hidden folder, and appears whole or not at all."""
    place, folder = Location.of(model), _on_this_disk(out)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{out} already holds files; name a new folder")
    card = Card.read(place)
    labels = card.labels
    if labels.negative is None:  # Annotators can always say that there is no relation.
        labels = Labels((*labels.names, "no_relation"), (*labels.no_relation, "no_relation"))
    given = definitions and read_definitions(Location.of(definitions), labels.no_relation, settings.encoding, labels)
    meanings = meanings_of(given or card.definitions, labels, definitions or "The model")
    examples = to_records(read_table(Location.of(gold), [labels.check], settings.encoding)) if gold else []
    facts = Facts(labels, meanings, settings.crowd, settings.seed, _trained_with(place, card) | {"model": str(place)})
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".relex-") as scratch:
        checks: list[Check] = [_OneEach(), PairTokenizer.load(place, card).check]
        rows = ingest(
            Stages(Location.of(scratch), progress=progress), "Read the input", pool, checks, None, settings.corpus
        )
        check_types(rows, card.known_types, "the input")
        draft = Path(scratch, "campaign")
        draft.mkdir(0o700)
        write_tables((without(table, LABEL_COLUMNS) for table in rows.tables()), Location.of(draft / _POOL))
        with closing(Store.create(draft / FILE_NAME, facts, people.new_token())) as store:
            items.add_pool(store, (row for table in rows.tables() for row in to_records(without(table, LABEL_COLUMNS))))
            if examples:
                items.add_gold(store, examples)
            items.assign_first(store, _view_of_pool(store, place, settings, progress))
        draft.replace(folder)
    return Store.open(folder)


def retrain(
    store: Store, given: dict[str, list[str] | None], changes: dict[str, Any], progress: Progress
) -> tuple[Finished, Comparison]:
    """Learn the first model's data and the votes. Unless the new model is worse, mine new sets with it.

    `given` sources and `changes` of settings replace the first model's. All turns share one run's folder, which starts
    with the features of the first model's run, so that the corpus is not encoded again.
    """
    folder, first = Location.of(store.file.parent), store.facts.trained_with
    places = first["sources"] | {name: some for name, some in given.items() if some}
    if not places.keys() & {"labeled", "distant", "definitions"}:
        raise InputError("The model did not come with its run, so its data is unknown; pass --labeled or --distant")
    settings = changed(
        Settings(), stored(first["settings"]) | changes | {"no_relation": store.facts.labels.no_relation}
    )
    try:
        lock = FileLock((folder / ".retrain.lock").path, blocking=False).acquire()
    except Timeout:
        raise InputError(f"{folder} is being retrained already; wait for that to end") from None
    with lock:
        with store.reading() as database:
            turn = state(database)["turn"] + 1
        votes = [row for row in Results.of(store).records() if labels_in(row) and not row["drawn_at_random"]]
        if not votes:
            raise InputError("There are no votes to learn from yet; collect some with `relex crowd serve`")
        kept = folder / turn_folder(turn)
        write_tables([to_table(votes)], kept / "labels.jsonl")
        sources = {name: Source.of(some, settings.encoding) for name, some in places.items()}
        labeled = Source.joined(sources.pop("labeled", None), Source.of(kept / "labels.jsonl"))
        if not (folder / "run" / STORE_FILE).exists():  # Beside the campaign, where the first model's run may be too.
            settings = changed(settings, {"tracking.uri": RunFolder(folder).tracking_uri(settings.tracking)})
        if "model" in first:
            share_work(RunFolder(Location.of(first["model"]).parent), RunFolder(folder / "run"))
        finished = train(Sources(labeled, **sources), settings, str(folder / "run"), True, progress)
        copy_model(finished.run.model, Card.read(finished.run.model), kept / "model")
        for name in ("metrics.json", "report.html", STATE_FILE):
            (finished.run.place / name).copy_to(kept / name)
        probabilities = _view_of_pool(store, kept / "model", settings, progress)
        return finished, end_turn(store, probabilities, usable=not finished.results["failure"])


def export(store: Store, what: str, out: str, limit: int | None, overwrite: bool) -> int | None:
    """Returns the number of rows written, if they are rows. A `limit` keeps the surest labels, or the first rows."""
    target = lasting(out)
    if what == "label-studio-config":
        check_replaceable(target, overwrite)
        target.write_text(label_studio.interface(store.facts))
        return None
    if what == "label-studio":
        if ending(target) != "json":
            raise InputError(f"Label Studio reads tasks as JSON; end {target.name} in .json")
        tasks = [label_studio.task_of(row) for row in exchange.task_rows(store, limit)]
        check_replaceable(target, overwrite)
        target.write_json(tasks)
        return len(tasks)
    if what == "labels":
        rows = [row for row in Results.of(store).records() if labels_in(row)]
        rows = sorted(rows, key=lambda row: -row["confidence"])[:limit] if limit else rows
    else:
        rows = list((exchange.vote_rows if what == "votes" else exchange.task_rows)(store, limit))
    if not rows:
        raise InputError(f"The campaign has no {what} to export; `relex crowd status` shows its progress")
    with open_output(
        [target], [Location.of(store.file.parent / _POOL)], Settings(), overwrite, Progress(), False
    ) as output:
        return output.write(target, lambda _: [to_table(rows)], [len(rows)])


class _OneEach:
    """Votes from elsewhere name their items by id."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._rows = 0

    def __call__(self, record: Record) -> None:
        self._rows += 1
        if self._rows > MAX_ITEMS:
            raise RowError(f"a campaign holds at most {MAX_ITEMS:,} items; give it a sample of the pool")
        if record.get("id") in self._ids:
            raise RowError(f"the id {record['id']!r} is also an earlier row's; make the ids unique, or leave them out")
        self._ids.update(filter(None, [record.get("id")]))


def _view_of_pool(store: Store, model: Location, settings: Settings, progress: Progress) -> np.ndarray:
    """The model's probabilities [items, the campaign's labels]."""
    folder, labels = Location.of(store.file.parent), store.facts.labels
    found = probabilities_through(folder / _CACHE, model, Source.of(folder / _POOL), settings, progress)
    probabilities = np.zeros((len(found), len(labels)), np.float32)
    probabilities[:, labels.numbers(Card.read(model).labels.names)] = found
    return probabilities


def _trained_with(model: Location, card: Card) -> dict[str, Any]:
    run = RunFolder(model.parent)
    if run.model == model and "sources" in run.state:
        return {"sources": run.state["sources"], "settings": read_settings(run.place / "config.yaml")}
    known = {"encoder": card.encoder, "closed_set": card.closed_set}
    return {"sources": {}, "settings": known}


def _on_this_disk(out: str) -> Path:
    if not (place := lasting(out)).is_local:
        raise InputError(f"A campaign is an SQLite file, so cannot be kept at {place}; name a folder on this machine")
    return Path(place.path)
