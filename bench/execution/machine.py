"""The machine: what it is, and how its cores and memory are shared among jobs."""

import os
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

from ..errors import InputError
from ..results.records import Hardware
from .gpu import gpu_name

MEMORY_SHARE = 0.85
REPORTED_PACKAGES = (
    "tissuebench anndata igraph numpy pandas scanpy scikit-learn scipy torch torch-geometric"
)


@dataclass(frozen=True)
class Slot:
    """One job's share of the machine."""

    cores: tuple[int, ...]
    threads: int
    memory: int
    jobs: int


def slots(jobs: int, threads: int | None = None) -> list[Slot]:
    """Split the usable cores into `jobs` disjoint sets."""
    from joblib import cpu_count  # knows of affinity and of containers' CPU quotas

    usable = cpu_count()
    if jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    if jobs * (threads or 1) > usable:
        raise InputError(
            f"{jobs} job(s) of {threads or 1} thread(s) need {jobs * (threads or 1)} cores of "
            f"their own, and {usable} are usable"
        )
    threads = threads or usable // jobs
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    share = len(cores) // jobs
    memory = int(MEMORY_SHARE * usable_memory() / jobs)
    return [
        Slot(tuple(cores[job * share : (job + 1) * share]), threads, memory, jobs)
        for job in range(jobs)
    ]


def usable_memory() -> int:
    """Free memory, or less if a container or a scheduler says so."""
    limits = [psutil.virtual_memory().available]
    groups = Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else []:
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for level in (group, *group.parents):
            for file in (f"{level}/memory.max", f"memory/{level}/memory.limit_in_bytes"):
                limit = Path("/sys/fs/cgroup", file)
                if os.access(limit, os.R_OK) and (text := limit.read_text().strip()).isdigit():
                    limits.append(int(text))
    return int(min(limits))


def kernel_oom_kills() -> int:
    counters = Path("/proc/vmstat")
    lines = counters.read_text().splitlines() if counters.exists() else []
    return sum(int(line.split()[1]) for line in lines if line.startswith("oom_kill "))


@cache
def hardware(device: str) -> Hardware:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return Hardware(
        cpu=models[0] if models else platform.processor() or platform.machine(),
        cores=os.cpu_count() or 1,
        memory_gib=round(psutil.virtual_memory().total / 2**30),
        system=f"{platform.system()} {platform.machine()}",
        gpu=gpu_name() if device == "cuda" else None,
    )


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in REPORTED_PACKAGES.split():
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
