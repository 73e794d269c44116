"""Showing the package's own code inside a lesson."""

import inspect
import textwrap
from typing import Any

from IPython.display import Markdown


def show_source(thing: Any) -> Markdown:
    """A function, method or class as highlighted code, under the name of its file."""
    file = thing.__module__.replace(".", "/")
    return Markdown(f"`{file}.py`\n\n````python\n{textwrap.dedent(inspect.getsource(thing))}````")
