"""Errors that a user can put right. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CracklibError(ValueError):
    """Bad input, with a message that names the cause."""


def unknown(kind: str, name: object, valid: Iterable[object]) -> CracklibError:
    """The error for a misspelt model, dataset or option: it lists the valid ones."""
    names = [str(choice) for choice in valid]
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return CracklibError(f"Unknown {kind} {str(name)!r}.{hint} Choose from: {', '.join(names)}.")
