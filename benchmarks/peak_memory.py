"""A benchmark's peak memory. Standard library only, as lm-eval's environment imports it too."""

import re
import resource
import sys
from pathlib import Path


def peak_bytes() -> int:
    """The peak resident size of this process alone."""
    if sys.platform == "linux":
        # Here ru_maxrss starts from the parent's peak, so a child would be charged with it.
        (kilobytes,) = re.findall(r"VmHWM:\s+(\d+) kB", Path("/proc/self/status").read_text())
        return int(kilobytes) * 1024
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
