"""Errors that the user can fix."""

from importlib.util import find_spec


class InputError(ValueError):
    """Wrong data or settings. The message names the place, the cause and the fix."""


class RowError(InputError):
    """A fault in one row. The reader that catches it adds the file and line."""


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f'This needs the "{extra}" extra. In the checkout, run: pip install ".[{extra}]"')
