"""An explorer as one web page that needs no kernel: its answers are worked out in advance."""

import base64
import json
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from cracklib.errors import CracklibError
from cracklib.viz.explorers.panels import Panel, jpeg

if TYPE_CHECKING:
    from cracklib.viz.explorers.shell import Explorer

HERE = Path(__file__).parent
MAX_BYTES = 3_000_000
SIDE = 256  # of a stored picture: a map's tokens then fall on JPEG's blocks, and cost little
GRIDS = (16, 12, 10, 8, 6, 4, 2)  # queries along each side; the finest that fits is used


def _answers(explorer: "Explorer", stages: list[Any], queries: list[tuple[int, int]]) -> str:
    """JSON with a frame for each stage and query. A picture that repeats is stored once."""
    pictures: dict[bytes, int] = {}

    def stored(panel: Panel) -> dict[str, Any]:
        picture = (panel.unmarked or panel.image).copy()
        picture.thumbnail((SIDE, SIDE), Image.Resampling.BOX)
        return panel.legend() | {
            "picture": pictures.setdefault(jpeg(picture, 72), len(pictures)),
            "zoom": panel.zoom * picture.width / panel.image.width,
            "markers": panel.markers,
        }

    def frame(stage: Any, query: tuple[int, int]) -> dict[str, Any]:
        values = explorer.values | {"query": query} | ({"stage": stage} if stage else {})
        view = explorer.draw(**values)
        return {
            "panels": list(map(stored, view.panels)),
            "facts": list(view.facts.items()),
            "note": view.note,
        }

    frames = [[frame(stage, query) for query in queries] for stage in stages]
    encoded = [base64.b64encode(picture).decode() for picture in pictures]
    answers = {"stages": stages, "queries": queries, "frames": frames, "pictures": encoded}
    return json.dumps(answers, separators=(",", ":")).replace("<", "\\u003c")  # no </script>


def offline_page(explorer: "Explorer") -> str:
    """HTML of at most MAX_BYTES. Clicks and the stage work; other controls stay as they are now."""
    if "query" not in explorer.controls:
        raise CracklibError("Only an explorer that takes clicks can be saved as a page.")
    now, (height, width) = explorer.values, explorer.picture_size
    stages = list(explorer.controls["stage"].options) if "stage" in now else [None]
    stages = [
        now.get("stage"),
        *(s for s in stages if s != now.get("stage") and _keeps(explorer, s)),
    ]
    page = (HERE / "offline.html").read_text(encoding="utf-8")
    for part in ("screen.css", "screen.js"):
        page = page.replace(f"/* {part} */", (HERE / part).read_text(encoding="utf-8"))

    def queries(count: int) -> list[tuple[int, int]]:
        rows, columns = (
            [int((i + 0.5) * side / count) for i in range(count)] for side in (height, width)
        )
        return [now["query"], *product(rows, columns)]

    one, five = (len(_answers(explorer, stages, queries(count))) for count in (0, 2))
    for count in GRIDS:
        estimate = one + (five - one) / 4 * count**2  # which saves drawing them all
        if estimate < 0.95 * MAX_BYTES:
            filled = page.replace("/* answers */", _answers(explorer, stages, queries(count)))
            if len(filled.encode()) <= MAX_BYTES:
                return filled
    raise CracklibError(f"This explorer's pictures do not fit in {MAX_BYTES:,} bytes.")


def _keeps(explorer: "Explorer", stage: Any) -> bool:
    """Do the chosen block and channel exist at this stage too?"""
    values = explorer.values | {"stage": stage}
    return all(values[name] in offered(values) for name, offered in explorer.choices.items())
