"""Errors that the user can act on."""

from importlib.util import find_spec


class InputError(ValueError):
    """Wrong data or settings. The message names the place, the cause and the fix."""


class RowError(InputError):
    """A fault in one row. The reader that catches it adds the file and line."""


class StoppedError(RuntimeError):
    """A fault outside the program, such as a lost worker or server. What was finished is kept."""


def last_line(error: BaseException) -> str:
    """An error from another process ends with its cause, after a traceback."""
    return (str(error).strip() or repr(error)).splitlines()[-1]


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f'This needs the "{extra}" extra. In the checkout, run: pip install ".[{extra}]"')
