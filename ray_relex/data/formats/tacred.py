"""TACRED and Re-TACRED (Zhang et al. 2017): token positions with inclusive ends."""

from collections.abc import Iterator, Mapping
from typing import Any

from ray_relex.data.findings import ONE_TOKEN, OVERRUN, TOKEN_SPANS
from ray_relex.data.formats.raw import Remark, others
from ray_relex.data.formats.tokens import Tokens
from ray_relex.errors import RowError

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_RENAMED = {"subj_type": "head_type", "obj_type": "tail_type", "docid": "doc_id"}


def matches(row: Mapping[str, Any]) -> bool:
    return "subj_start" in row and "token" in row


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    if any(type(row.get(name)) is int for name in ("relation", "subj_type", "obj_type")):
        raise RowError(
            "the labels are numbers, as in Hugging Face's copy of TACRED, whose ends are exclusive; write the labels' "
            "names and take 1 from subj_end and obj_end, or give the original files"
        )
    tokens = [_BRACKETS.get(token, token) for token in row["token"]]
    spans = [(row[f"{entity}_start"], row[f"{entity}_end"] + 1) for entity in ("subj", "obj")]
    pair = Tokens([tokens]).pair(*spans)
    for start, end in spans:
        yield Remark(TOKEN_SPANS)
        if end - start == 1:
            yield Remark(ONE_TOKEN)
        elif tokens[end - 2][:1].isupper() and not (tokens[end - 1][:1].isupper() or tokens[end - 1][:1].isdigit()):
            yield Remark(OVERRUN)
    rest = others(row, "token", "subj_start", "subj_end", "obj_start", "obj_end")
    yield {**{_RENAMED.get(name, name): value for name, value in rest.items()}, **pair}
