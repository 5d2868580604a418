"""Settings from a YAML file and from the command line, validated."""

import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, is_dataclass
from typing import Any, get_args, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from ray_relex.config.settings import Settings
from ray_relex.errors import InputError
from ray_relex.storage import Location

_PAPER_NAMES = {"T": "threshold", "N": "max_candidates"}
_RETIRED = ("distill.seed_epochs",)
_ADAPTER = TypeAdapter(Settings)


class _StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(file: Location) -> dict[str, Any]:
    try:
        with file.open() as stream:
            tree = yaml.load(stream.read(), _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{file}, line {line}: {error.problem}; correct the YAML") from None
    except yaml.YAMLError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except OSError:
        raise InputError(f"Cannot read {file}; check the path") from None
    if not isinstance(tree, dict | None):
        raise InputError(f"{file} must hold `name: value` lines, with a space after each colon")
    return tree or {}


def dotted(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Sections become dotted names, and the paper's T and N take their settings' names."""
    flat: dict[str, Any] = {}
    for written, value in tree.items():
        name = prefix + str(written)
        if is_dataclass(getattr(Settings, name, None)) and isinstance(value, Mapping | None):
            entries = dotted(value or {}, f"{name}.")
        else:
            entries = {_PAPER_NAMES.get(name, name): value}
        if twice := flat.keys() & entries.keys():
            raise InputError(f"{twice.pop()} is set twice; keep one")
        flat |= entries
    return flat


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        try:
            if not equals:
                raise yaml.YAMLError
            given = dotted({name.strip(): yaml.safe_load(value)})
        except yaml.YAMLError:
            raise InputError(f"--set {assignment} is not of the form name=value, such as rounds=2") from None
        if twice := [name for name, value in given.items() if changes.get(name, value) != value]:
            raise InputError(f"--set gives {twice[0]} twice; keep one")
        changes |= given
    return changes


def changed(settings: Settings, changes: Mapping[str, Any], source: str = "") -> Settings:
    """The settings with these dotted names set. `source` says where they were written."""
    tree = asdict(settings)
    for name, value in changes.items():
        section, _, key = name.rpartition(".")
        known = getattr(Settings, section, None) if section else Settings
        names = [field.name for field in fields(known)] if is_dataclass(known) else list(tree)
        if not is_dataclass(known) or key not in names:
            raise InputError(f"{source}there is no setting {name!r}; use one of {', '.join(names)}")
        kind = get_type_hints(known if isinstance(known, type) else type(known))[key]
        if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
            raise InputError(f"{source}{name} is {value!r}; give a number")
        (tree[section] if section else tree)[key] = value
    try:
        checked = _ADAPTER.validate_python(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        name += "".join(f" ({letter})" for letter, setting in _PAPER_NAMES.items() if setting == name)
        raise InputError(f"{source}{name} is {problem['input']!r}. {problem['msg']}") from None
    try:
        io.TextIOWrapper(io.BytesIO(), checked.encoding)
    except LookupError:
        raise InputError(f"{source}encoding is {checked.encoding!r}; give one such as cp1252 or utf-16") from None
    return checked


def stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted settings as a run or a campaign of any release stored them, without those that are no longer."""
    return {name: value for name, value in settings.items() if name not in _RETIRED}


def read_settings(file: Location) -> dict[str, Any]:
    return stored(dotted(read_yaml(file)))


def load_settings(file: str | None, changes: Mapping[str, Any], base: Settings | None = None) -> Settings:
    settings = base or Settings()
    if file:
        settings = changed(settings, read_settings(Location.of(file)), f"{file}: ")
    return changed(settings, changes)


def model_settings(settings: Settings) -> dict[str, Any]:
    """Those that say what to learn, rather than where."""
    tree: dict[str, Any] = json.loads(json.dumps(asdict(settings)))
    del tree["cluster"], tree["tracking"], tree["extract"], tree["crowd"], tree["distill"], tree["encoding"]
    del tree["corpus"]["block_rows"], tree["corpus"]["max_bad_share"], tree["judge"]["parallel"]
    return tree


def write_settings(settings: Settings, file: Location) -> None:
    """Without the tracking URI, which may hold a password."""
    tree = _ADAPTER.dump_python(settings, mode="json", exclude={"tracking": {"uri"}})
    file.write_text(yaml.safe_dump(tree, sort_keys=False, allow_unicode=True))
