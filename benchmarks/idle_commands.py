"""How long commands take with nothing to do, as a multiple of importing pandas.

Run it in a folder where `mmd3 run` has finished: python PATH/benchmarks/idle_commands.py
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

TARGETS = {"gate": 4, "export metrics": 4, "run": 7}
REPEATS = 7


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode not in (0, 3, 4):
        sys.exit(ended.stderr)
    return time.perf_counter() - started


def main() -> None:
    mmd3 = str(Path(sys.executable).with_name("mmd3"))
    commands = {name: [mmd3, *name.split()] for name in TARGETS}
    commands["pandas"] = [sys.executable, "-c", "import pandas"]
    seconds(commands["run"])
    rounds = [{name: seconds(one) for name, one in commands.items()} for _ in range(REPEATS)]
    usual = {name: median(one[name] for one in rounds) for name in commands}
    print(f"import pandas: {usual['pandas']:.2f} s")
    for name, target in TARGETS.items():
        times = usual[name] / usual["pandas"]
        print(f"mmd3 {name}: {usual[name]:.2f} s, {times:.1f} times (target: under {target})")


if __name__ == "__main__":
    main()
