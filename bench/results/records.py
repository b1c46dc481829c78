"""What is stored about a dataset and a run. What was not measured is None, never zero."""

from typing import Any, Literal

from pydantic import BaseModel

from ..study.specs import Limits, Plan

FORMAT = 1

Status = Literal[
    "ok", "error", "timeout", "out_of_memory", "gpu_out_of_memory", "unavailable", "skipped"
]
LIMIT_STATUSES = ("timeout", "out_of_memory", "gpu_out_of_memory")

# What an imputation dataset offers to score, besides its matrices.
Feature = Literal[
    "signal",  # something to recover, which a slide of genes without any pattern lacks
    "dropped",  # entries that corruption set to zero
    "independent",  # genes that are correlated only through their means
    "flat",  # genes known to have no pattern
    "mark",  # spots inside and outside a pattern
    "labels",
    "markers",
]


class Hardware(BaseModel):
    cpu: str
    cores: int
    memory_gib: int
    system: str
    gpu: str | None

    def __str__(self) -> str:
        parts = [self.cpu, f"{self.cores} cores", f"{self.memory_gib} GiB", self.gpu]
        return ", ".join(part for part in parts if part)


class Manifest(BaseModel):
    """`study.json`: the study last run in a folder."""

    tissuebench_format: int = FORMAT
    versions: dict[str, str]
    hardware: Hardware
    other_shards: list[str] = []  # ids of the runs that this folder was not asked to do
    plan: Plan


class DatasetRecord(BaseModel):
    digest: str  # of the data themselves
    n_spots: int
    n_genes: int
    classes: dict[str, int]  # each column of true labels, the headline one first
    matrices: list[str]  # each true expression matrix, the headline one first
    spot_total: float | None  # what scoring normalises spots to; None where totals are signal
    has: list[Feature] = []
    held_out_ratio: float = 0  # of held-out molecules to those of the input


class Stage(BaseModel):
    name: str
    wall_s: float
    cpu_s: float | None
    peak_rss_mib: float


class Cost(BaseModel):
    wall_s: float | None = None
    cpu_s: float | None = None
    setup_s: float | None = None
    peak_rss_mib: float | None = None
    baseline_rss_mib: float | None = None
    gpu_allocated_mib: float | None = None
    gpu_reserved_mib: float | None = None
    gpu_process_mib: float | None = None
    stages: list[Stage] = []


class RunRecord(BaseModel):
    status: Status
    message: str = ""
    # Says nothing of the method itself (it never started), so the next invocation tries again.
    provisional: bool = False
    data: DatasetRecord | None = None
    cost: Cost = Cost()
    limits: Limits = Limits()
    hardware: Hardware | None = None
    threads: int | None = None
    cores: list[int] = []
    jobs: int | None = None
    notes: dict[str, Any] = {}
    versions: dict[str, str] = {}
    sources: dict[str, str] = {}


class Scored(BaseModel):
    """A run's scores against one truth, through one clusterer. None: undefined on these data."""

    values: dict[str, float | None] = {}
    n_clusters: int | None = None
    resolution: float | None = None
    clustering: Stage | None = None


class Scores(BaseModel):
    code: str  # of the scoring code, so that a mended metric is computed again
    groups: dict[str, Scored] = {}
    error: str = ""
