import subprocess
import sys

from benchmarks import peak_memory

MEGABYTE = 10**6


def test_a_child_is_charged_with_its_own_peak_and_not_its_parents():
    held = b"x" * (300 * MEGABYTE)
    child = (
        "import runpy, sys\n"
        f"len(b'x' * {100 * MEGABYTE})\n"
        "print(runpy.run_path(sys.argv[1])['peak_bytes']())"
    )
    reported = int(subprocess.check_output([sys.executable, "-c", child, peak_memory.__file__]))
    assert 100 * MEGABYTE < reported < len(held) < peak_memory.peak_bytes()
