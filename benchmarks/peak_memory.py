"""Peak memory. As a program: of `mmd3 run` in a new home, with the arguments that it is given."""

import re
import resource
import sys
import tempfile
from pathlib import Path


def peak_bytes() -> int:
    """The peak resident size of this process alone."""
    if sys.platform == "linux":
        # Here ru_maxrss starts from the parent's peak, so a child would be charged with it.
        (kilobytes,) = re.findall(r"VmHWM:\s+(\d+) kB", Path("/proc/self/status").read_text())
        return int(kilobytes) * 1024
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure_run(arguments: list[str]) -> None:
    from mmd3_assets.cli.main import main

    with tempfile.TemporaryDirectory() as home:
        sys.argv = ["mmd3", "run", *arguments, "--home", home]
        try:
            main()
        finally:
            print(f"Peak memory: {peak_bytes() / 1e9:.2f} GB")


if __name__ == "__main__":
    measure_run(sys.argv[1:])
