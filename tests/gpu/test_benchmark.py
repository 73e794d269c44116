import re
import subprocess
import sys

import pytest

# Stands in for a bare GPU server: importing any of these fails.
LAUNCH = """
import runpy, sys
sys.modules.update(dict.fromkeys(["IPython", "ipywidgets", "matplotlib", "pooch", "pywt"]))
runpy.run_module("benchmarks.gpu", run_name="__main__")
"""


@pytest.mark.slow
def test_the_benchmark_prints_both_tables_without_the_course_packages(pytestconfig):
    options = "scan models --device cpu --toy --backends triton portable reference"
    command = [sys.executable, "-X", "utf8", "-c", LAUNCH, *options.split()]
    output = subprocess.check_output(command, cwd=pytestconfig.rootpath, encoding="utf-8")
    assert "Without triton: needs a cuda device" in output
    assert re.search(r"\| picture \| 8 \| 9, 4, 2 \| [\d.]+ \| [\d.]+ \| [\d.]+× \|", output)
    assert re.search("(portable|reference) is the fastest .* The default here is numba", output)
    assert re.search(r"\| 1 \| bfloat16 \| [\d.]+ \| [\d.]+ \|", output)
