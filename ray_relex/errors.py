"""Errors that the user can act on."""

import re
from importlib.util import find_spec

_USER_INFO = re.compile(r"(?<=://)(?:[^\s/:@]*:\S*|[^\s/@]+)@")
_SECRET_PARAMETER = re.compile(r"(?i)([?&;][\w.-]*(?:pass|pwd|secret|token|key|sig|credential)[\w.-]*=)[^\s&'\"]+")


def redacted(text: object) -> str:
    """The text without the passwords and keys of any address in it."""
    return _SECRET_PARAMETER.sub(r"\1***", _USER_INFO.sub("", str(text)))


class _RedactedError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class InputError(_RedactedError, ValueError):
    """Wrong data or settings. The message names the place, the cause and the fix."""


class RowError(InputError):
    """A fault in one row. The reader that catches it adds the file and line."""


class StoppedError(_RedactedError, RuntimeError):
    """A fault outside the program, such as a lost worker or server. What was finished is kept."""


def last_line(error: BaseException) -> str:
    """An error from another process ends with its cause, after a traceback."""
    return redacted((str(error).strip() or repr(error)).splitlines()[-1])


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f'This needs the "{extra}" extra. In the checkout, run: pip install ".[{extra}]"')
