"""Relation extraction from about ten labelled sentences per relation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ray_relex.errors import InputError

if TYPE_CHECKING:
    from ray_relex.extraction.fact_extractor import FactExtractor
    from ray_relex.model.extractor import Extractor

__all__ = ["Extractor", "FactExtractor", "InputError"]
_MODULES = {"Extractor": "ray_relex.model.extractor", "FactExtractor": "ray_relex.extraction.fact_extractor"}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `relex --help` and the data commands should not pay.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
