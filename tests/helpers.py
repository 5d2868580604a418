import json
from pathlib import Path

TINY = "google/bert_uncased_L-2_H-128_A-2"
ROOT = Path(__file__).parents[1]


def write_jsonl(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def read_jsonl(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def read_json(file):
    return json.loads(file.read_text())


def records(file):
    from ray_relex.data.reading import read_table
    from ray_relex.data.schema import to_records
    from ray_relex.storage import Location

    return to_records(read_table(Location.of(file)))


def entities(record):
    return tuple(record["text"][record[f"{name}_start"] : record[f"{name}_end"]] for name in ("head", "tail"))


def table_of(*tagged):
    from ray_relex.data.records import to_record
    from ray_relex.data.schema import to_table

    return to_table([to_record({"text": row} if isinstance(row, str) else row) for row in tagged])


def new_network(encoder, method="auto", classes=3, **settings):
    import torch

    from ray_relex.config.settings import Settings
    from ray_relex.data.labels import Labels
    from ray_relex.model.network import Network
    from ray_relex.selftrain.blueprint import Blueprint

    torch.manual_seed(0)
    blueprint = Blueprint.of(Settings(method=method, encoder=str(encoder), **settings))
    card = blueprint.card(Labels(tuple("abcdefgh"[:classes]), ()))
    return Network.pretrained(card, blueprint.pretrained.tokenizer).eval()


def stages(run, kind):
    """The summaries of a run's finished stages of one kind."""
    return {file.parent: read_json(file) for file in sorted(run.glob(f"stages/{kind}-*/done.json"))}


def mlflow_runs(run, store=None):
    """The run and its children. Runs beside it are in the same store."""
    from ray_relex.reporting.tracking import open_client

    client = open_client(f"sqlite:///{store or run.parent}/mlflow.db")
    parent = client.get_run(read_json(run / "run.json")["mlflow_run_id"])
    query = f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'"
    return client, [parent, *client.search_runs([parent.info.experiment_id], query)]


def overridden(options, *changes):
    """The options, each with its one value, without those that the changes give again, and then the changes."""
    pairs = zip(options[::2], options[1::2], strict=True)
    return [*(part for pair in pairs if pair[0] == "--set" or pair[0] not in changes for part in pair), *changes]


def documents(file, own_spans=False, encoding="utf-8"):
    from ray_relex.data.findings import Findings
    from ray_relex.extraction.documents import documents_of

    found = list(documents_of(file, file, "text", own_spans, encoding, findings := Findings()))
    findings.warn()
    return found
