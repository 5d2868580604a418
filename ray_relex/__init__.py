"""Relation extraction from about ten labelled sentences per relation."""

from typing import TYPE_CHECKING, Any

from ray_relex.errors import InputError

if TYPE_CHECKING:
    from ray_relex.model.extractor import Extractor

__all__ = ["Extractor", "InputError"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `relex --help` and the data commands should not pay.
    if name == "Extractor":
        from ray_relex.model.extractor import Extractor

        return Extractor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
