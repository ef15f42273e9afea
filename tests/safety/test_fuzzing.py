import ctypes
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lucilite import ModelError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer's caps are Linux's")


def python(*words):
    root = Path(__file__).parents[2]
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, cwd=root)


@pytest.mark.parametrize("count", [700, pytest.param(5000, marks=pytest.mark.slow)])
def test_mutated_models_run_or_are_refused(count):
    result = python("-m", "tests.fuzz", f"--count={count}", f"--seed={count}", "--cpu-share=0.05")
    assert result.returncode == 0, result.stdout + result.stderr
    outcomes = re.findall(r"([\d,]+)  (.*)", result.stdout)
    counts = {outcome: int(number.replace(",", "")) for number, outcome in outcomes}
    assert sum(counts.values()) == count
    assert min(counts["ran"], counts["refused while planning"]) > count / 5


@pytest.mark.slow
def test_the_supervisor_sees_each_kind_of_defect():
    lines = python("-m", __name__).stdout.splitlines()
    assert lines == ["crash 0", "hang 1", "KeyError 2", "MemoryError 3", "IndexError 4"]


class Faulty:
    def __init__(self, number):
        self.number = number

    def exercise(self):
        yield "running"
        if self.number == 0:
            ctypes.string_at(1, 2)
        while self.number == 1:
            pass
        if self.number == 2:
            raise KeyError
        if self.number == 3:
            bytearray(2**31)
        if self.number == 4:
            try:
                raise IndexError
            except IndexError as error:
                raise ModelError from error
        raise ModelError


if __name__ == "__main__":
    from tests.fuzz import supervisor

    supervisor.PROCESSOR_SECONDS_CAP = 0.2
    for defect, numbers in supervisor.supervise(Faulty, range(6)).defects.items():
        print(re.match(r"\w+", defect)[0], *numbers)
