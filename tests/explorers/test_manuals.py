import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["analysis", "explorers"])
def test_the_examples_run(page):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
