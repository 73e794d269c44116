"""scripts/gpu_check.py: what it does around its steps, which need a GPU."""

import json
import os
import runpy
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from cracklib.cli import build_parser

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the script is for Linux")
script = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/gpu_check.py")))


def test_the_limits_fit_in_half_an_hour_and_the_commands_parse(tmp_path):
    steps = script.plan_steps(tmp_path, tmp_path, toy=False).values()
    assert max(step.seconds for step in steps) + 2 * script.GRACE_SECONDS < 600
    assert sum((step.seconds + script.GRACE_SECONDS) * step.attempts for step in steps) <= 1800
    ours = [command[2:] for step in steps for command in step.commands if command[1] == "cracklib"]
    assert len([build_parser().parse_args(list(map(str, command))) for command in ours]) == 3


@pytest.mark.slow
def test_a_step_out_of_time_is_tried_again_and_a_failure_stops_only_what_needs_it(tmp_path):
    slow_at_first = (
        f"import pathlib, time; mark = pathlib.Path({str(tmp_path / 'mark')!r})\n"
        "if not mark.exists(): mark.touch(); print('half way'); time.sleep(600)"
    )
    steps = {
        "broken": script.Step("", 60, [["-c", "1 / 0"], ["-c", "print('went on')"]]),
        "dependent": script.Step("", 60, [["-c", "print('went on')"]], needs="broken"),
        "slow": script.Step("", 4, [["-c", slow_at_first]], attempts=3),
    }
    assert not script.run_steps(steps, {}, tmp_path, tmp_path)
    records = map(json.loads, (tmp_path / "steps.jsonl").read_text().splitlines())
    assert [record["outcome"] for record in records] == ["failed", "out of time", "passed"]
    report = (tmp_path / "report.txt").read_text()
    assert "ZeroDivisionError" in report and "half way" in report and "went on" not in report


def test_a_package_is_set_to_build_for_one_card(tmp_path):
    (tmp_path / "setup.py").write_text("cc_flag = ['every card']\nflags = ['-std=c++17'] + cc_flag")
    with tarfile.open(tmp_path / "kernels-1.0.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "setup.py", "kernels-1.0/setup.py")
    folder = script.unpack_for_one_card(tmp_path / "kernels-1.0.tar.gz", tmp_path, (9, 0))
    flags = runpy.run_path(str(folder / "setup.py"))["flags"]
    assert flags == ["-std=c++20", "-gencode", "arch=compute_90,code=sm_90"]
