"""TACRED and Re-TACRED (Zhang et al. 2017): token positions with inclusive ends."""

from collections.abc import Mapping
from typing import Any

from ray_relex.data.formats.raw import join_tokens, others

_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_RENAMED = {"subj_type": "head_type", "obj_type": "tail_type", "docid": "doc_id"}


def matches(row: Mapping[str, Any]) -> bool:
    return "subj_start" in row and "token" in row


def to_native(row: Mapping[str, Any]) -> dict[str, Any]:
    pair = join_tokens(
        [_BRACKETS.get(token, token) for token in row["token"]],
        range(row["subj_start"], row["subj_end"] + 1),
        range(row["obj_start"], row["obj_end"] + 1),
    )
    rest = others(row, "token", "subj_start", "subj_end", "obj_start", "obj_end")
    return {**{_RENAMED.get(name, name): value for name, value in rest.items()}, **pair}
