"""SemEval-2010 Task 8 (Hendrickx et al. 2010): a numbered, quoted sentence, then its label and a comment."""

import re
from collections.abc import Iterable, Iterator

from ray_relex.data.formats.raw import Raw

SENTENCE = re.compile(r'\s*(\d+)\s+"(.*)"\s*')
_LABEL = re.compile(r"[\w:-]+(\(e[12], ?e[12]\))?")


def read(lines: Iterable[str]) -> Iterator[Raw]:
    row: Raw | None = None
    for number, line in enumerate((line.strip() for line in lines), 1):
        if not line or line.startswith("Comment"):
            continue
        if row and "relation" not in row.values and _LABEL.fullmatch(line):
            row.values["relation"] = line.replace(" ", "")
            continue
        if row:
            yield row
        if match := SENTENCE.fullmatch(line):
            row = Raw(f"line {number}", {"id": match[1], "text": match[2]})
        else:
            row = None
            yield Raw(f"line {number}", line, 'expected a number, a tab and a "quoted sentence"')
    if row:
        yield row
