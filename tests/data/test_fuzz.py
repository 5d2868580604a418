"""Every reader, on damaged files: it gives valid rows or an error that names the file, and never crashes."""

import io
import json
import random
from collections import Counter

import openpyxl
import pytest
from helpers import documents, entities, records

from ray_relex import InputError
from ray_relex.config.settings import Extract, Settings
from ray_relex.data import files
from ray_relex.data.labels import OneSpelling
from ray_relex.data.reading import read_table
from ray_relex.extraction.dictionary import Dictionary, read_dictionary
from ray_relex.extraction.documents import sentence_tables
from ray_relex.extraction.fact_table import read_facts
from ray_relex.storage import Location

TEXT, TOKENS = "Ada founded Acme. It grew.", ["Ada", "founded", "Acme", "."]
OFFSETS = {"head_start": 0, "head_end": 3, "tail_start": 12, "tail_end": 16}
REGIONS = [
    {"id": key, "type": "labels", "value": {"start": start, "end": end, "text": TEXT[start:end], "labels": ["X"]}}
    for key, start, end in (("a", 0, 3), ("b", 12, 16))
]
LINK = {"type": "relation", "from_id": "a", "to_id": "b", "labels": ["f"], "direction": "right"}


def rows_of(file):
    assert all(all(entities(row)) for row in records(file))


def documents_of(file):
    place = Location.of(file)
    list(sentence_tables(documents(place, own_spans=True), Extract(), Counter()))


def dictionary_of(file):
    Dictionary(read_dictionary(Location.of(file)), False)([TEXT])


def facts_of(file):
    read_facts(Location.of(file), Settings.no_relation)


def workbook():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for cells in (["text", *OFFSETS], [TEXT, *OFFSETS.values()]):
        book.active.append(cells)
    book.save(content)
    return content.getvalue()


def as_html(region):
    value = region["value"]
    moved = {"start": "/p[1]", "globalOffsets": {"start": value["start"], "end": value["end"]}, "text": value["text"]}
    return region | {"type": "hypertextlabels", "value": moved | {"hypertextlabels": ["X"]}}


ADA, ACME = {"start": 0, "end": 3, "label": "P"}, {"start": 12, "end": 16, "text": "Acme"}
SAMPLES = {
    "book.xlsx": (rows_of, workbook()),
    "html.jsonl": (rows_of, {"task": {"data": {"html": f"<p>{TEXT}</p>"}}, "result": [*map(as_html, REGIONS), LINK]}),
    "prodigy.jsonl": (
        rows_of,
        {"text": TEXT, "spans": [ADA], "relations": [{"head_span": ADA, "child_span": ACME, "label": "f"}]},
    ),
    "dygie.jsonl": (
        rows_of,
        {"doc_key": "d", "sentences": [TOKENS], "ner": [[[0, 0, "P"]]], "relations": [[[0, 0, 2, 2, "f"]]]},
    ),
    "docred.json": (
        rows_of,
        [
            {
                "title": "t",
                "sents": [TOKENS],
                "vertexSet": [[{"sent_id": 0, "pos": [at, at + 1], "name": TOKENS[at]}] for at in (0, 2)],
                "labels": [{"h": 0, "t": 1, "r": "f"}],
            }
        ],
    ),
    "native.jsonl": (rows_of, {"text": TEXT, **OFFSETS, "relation_set": ["f"], "id": 1, "mine": {"a": [1]}}),
    "words.json": (rows_of, [{"text": TEXT, "head": "Ada", "tail": "Acme", "head_type": "P"}]),
    "tagged.csv": (rows_of, 'text,relation\n"<e1>Ada</e1>, he said, founded <e2>Acme</e2>.",f\n'),
    "offsets.tsv": (rows_of, "\t".join(["text", *OFFSETS]) + f"\n{TEXT}\t0\t3\t12\t16\n"),
    "semeval.txt": (rows_of, '1\t"<e1>Ada</e1> founded <e2>Acme</e2>."\nFounded(e1,e2)\nComment:\n\n'),
    "gids.tsv": (rows_of, "/m/1\t/m/2\tAda\tAcme\tf\tAda founded Acme . ###END###\n"),
    "brat.ann": (rows_of, "T1\tP 0 3\tAda\nT2\tO 12 14;14 16\tAc me\nR1\tf Arg1:T1 Arg2:T2\n*\tEq T1 T2\nE1\tx:T1\n"),
    "tacred.json": (rows_of, [{"token": TOKENS, "subj_start": 0, "subj_end": 0, "obj_start": 2, "obj_end": 2}]),
    "opennre.jsonl": (rows_of, {"token": TOKENS, "h": {"pos": [0, 1], "id": "Q"}, "t": {"pos": [2, 3]}}),
    "fewrel.json": (rows_of, {"f": [{"tokens": TOKENS, "h": ["ada", "Q1", [[0]]], "t": ["acme", "Q2", [[2]]]}]}),
    "spert.json": (
        rows_of,
        [
            {
                "tokens": TOKENS,
                "entities": [{"start": 0, "end": 1, "type": "P"}, {"start": 2, "end": 3}],
                "relations": [{"head": 0, "tail": 1, "type": "f"}],
            }
        ],
    ),
    "doccano.jsonl": (
        rows_of,
        {
            "text": TEXT,
            "entities": [
                {"id": 1, "start_offset": 0, "end_offset": 3},
                {"id": 2, "start_offset": 12, "end_offset": 16},
            ],
            "relations": [{"from_id": 1, "to_id": 2, "type": "f"}],
        },
    ),
    "studio.json": (rows_of, [{"id": 1, "data": {"text": TEXT}, "annotations": [{"result": [*REGIONS, LINK]}]}]),
    "documents.jsonl": (documents_of, {"id": "d", "text": TEXT, "entities": [{"start": 0, "end": 3}, [12, 16, "O"]]}),
    "names.csv": (dictionary_of, "name,aliases,type,id\nAda,A. L.|Lovelace,P,Q1\n"),
    "names.jsonl": (dictionary_of, {"name": "Ada", "aliases": ["A. L."], "type": "P", "id": 1}),
    "facts.csv": (facts_of, "head,relation,tail,head_id\nAda,f,Acme,Q1\n"),
    "facts.jsonl": (facts_of, {"head": "Ada", "relation": "f", "tail": "Acme", "tail_id": 2}),
}
ODD_VALUES = [None, True, -1, 0, 2, 1.5, 10**30, float("nan"), float("inf"), "", " ", "7", "\ud800", "\0", "😀"]
ODD_VALUES += [[], {}, [[]], [None], {"a": 1}, ["x", 1], [1, 2], "[1]", "[" * 2000]
ODD_BYTES = [bytes([byte]) for byte in b'",\t\n\r\0\xff\\[]{}:; -19<'] + [b"\xef\xbb\xbf", b"9" * 5000, b"<e1>", b""]


def with_odd_value(value, draw):
    if not (isinstance(value, dict | list) and value) or draw.random() < 0.1:
        return draw.choice(ODD_VALUES)
    copy, key = value.copy(), draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if draw.random() < 0.15:
        del copy[key]
    else:
        copy[key] = with_odd_value(value[key], draw)
    return copy


def written(sample):
    if isinstance(sample, bytes):
        return sample
    return (sample if isinstance(sample, str) else json.dumps(sample) + "\n").encode(errors="surrogatepass")


def damaged(sample, draw):
    if not isinstance(sample, str | bytes) and draw.random() < 0.7:
        return written(sample) * isinstance(sample, dict) * draw.randint(0, 1) + written(with_odd_value(sample, draw))
    content = written(sample)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(content) + 1)
        content = content[:at] + draw.choice(ODD_BYTES) + content[at + draw.choice([0, 0, 1, 3, 10]) :]
    return content


@pytest.mark.parametrize("tries", [150, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused(tmp_path, name, tries):
    (read, sample), file, draw, refused = SAMPLES[name], tmp_path / name, random.Random(tries), 0
    (tmp_path / "brat.txt").write_text(TEXT)
    file.write_bytes(written(sample))
    read(file)
    for _ in range(tries):
        file.write_bytes(damaged(sample, draw))
        try:
            read(file)
        except InputError as error:
            assert str(file) in str(error)
            refused += 1
        except Exception as error:
            pytest.fail(f"{error!r:.200} on {file.read_bytes()!r:.600}")
    assert 0 < refused < tries


def test_an_endless_line_is_refused_but_a_long_json_list_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROW_CHARACTERS", 500)
    row = {"text": TEXT, **OFFSETS}
    (tmp_path / "rows.jsonl").write_bytes(written(row) + written(row | {"mine": "x" * 500}))
    with pytest.raises(InputError, match="line 2 is over 500 characters"):
        records(tmp_path / "rows.jsonl")
    (tmp_path / "rows.json").write_bytes(written([row] * 20))
    assert len(records(tmp_path / "rows.json")) == 20


@pytest.mark.parametrize(
    ("labels", "message"),
    [(map(str, range(1001)), "line 1001: .* limit of 1,000 labels"), (["x" * 201], "line 1: .* over 200 characters")],
)
def test_labels_past_their_limits_are_refused(tmp_path, labels, message):
    rows = ({"text": TEXT, **OFFSETS, "relation": label} for label in labels)
    (tmp_path / "rows.jsonl").write_bytes(b"".join(map(written, rows)))
    with pytest.raises(InputError, match=message):
        read_table(Location.of(tmp_path / "rows.jsonl"), [OneSpelling(())])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gids.tsv", "/m/1\t/m/2\ta\tb\tf\t" + "a b " * 20_000),
        ("fewrel.json", {"f": [{"tokens": TOKENS, "h": ["a", "Q", [[0]] * 20_000], "t": ["b", "Q", [[2]] * 20_000]}]}),
        ("documents.jsonl", {"text": "x " * 99, "entities": [[2 * a, 2 * b] for b in range(99) for a in range(b)]}),
    ],
    ids=["gids", "fewrel", "documents"],
)
def test_a_sentence_with_too_many_entities_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(written(content))
    with pytest.raises(InputError, match="entities and the limit is"):
        SAMPLES[name][0](tmp_path / name)
