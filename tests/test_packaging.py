"""The wheel, as someone outside the checkout gets it."""

import filecmp
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
INSTALLED_AS = {
    "mmd3_assets": "mmd3_assets",
    "checks": "mmd3_assets/checks",
    "examples": "mmd3_assets/examples",
    "resources": "mmd3_assets/resources",
}


def test_the_wheel_holds_every_file_under_one_name(tmp_path):
    source = tmp_path / "source"
    for folder in INSTALLED_AS:
        from_trying_examples = (".*", "audit", "report.html") if folder == "examples" else ()
        leftovers = shutil.ignore_patterns("__pycache__", *from_trying_examples)
        shutil.copytree(ROOT / folder, source / folder, ignore=leftovers)
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in INSTALLED_AS.items()
        for path in (source / folder).rglob("*.*")
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name for name in names if ".dist-info/" not in name} == expected

    zipfile.ZipFile(wheel).extractall(tmp_path / "installed")
    init = [sys.executable, "-m", "mmd3_assets", "init", "--example", "assistant"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    subprocess.run(init, cwd=tmp_path, env=environment, check=True)
    assert filecmp.cmp(tmp_path / "assistant/chats.jsonl", ROOT / "examples/assistant/chats.jsonl")
