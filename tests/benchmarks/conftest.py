import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BEFORE = os.environ.get("TISSUEBENCH_TEST_BEFORE") or "0b7a541"
USAGE = """
import json, re, time
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps({"peak_bytes": peak, "cpu_s": round(time.process_time(), 1)}))
"""


@pytest.fixture
def report(benchmark):
    """Record figures other than time. They print with -s."""

    def record(**figures):
        benchmark.extra_info.update(figures)
        print(f"\n{benchmark.name}: {figures}")

    return record


@pytest.fixture(scope="session")
def trees(tmp_path_factory):
    """The commit to compare with and the working tree, each with bytecode, as an install has."""
    folder = tmp_path_factory.mktemp("trees")
    before, now = folder / "before/tissuebench", folder / "now/tissuebench"
    archive = subprocess.run(["git", "archive", BEFORE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(f"cannot compare with {BEFORE}: {archive.stderr.decode()}", pytrace=False)
    before.mkdir(parents=True)
    subprocess.run(["tar", "x"], cwd=before, input=archive.stdout, check=True)
    for part in ("bench", "methods", "simulators"):
        shutil.copytree(ROOT / part, now / part, ignore=shutil.ignore_patterns("__pycache__"))
        subprocess.run([sys.executable, "-m", "compileall", "-q", before / part, now / part])
    return before.parent, now.parent


@pytest.fixture
def peak_of_fresh_process(benchmark, report):
    if sys.platform != "linux":
        pytest.skip("reads peak memory from /proc")

    def peak(code):
        command = [sys.executable, "-c", f"from tissuebench import simulators\n{code}\n{USAGE}"]
        usage = json.loads(benchmark.pedantic(subprocess.check_output, (command,)))
        report(peak_gib=round(usage["peak_bytes"] / 2**30, 2), cpu_s=usage["cpu_s"])
        return usage["peak_bytes"]

    return peak
