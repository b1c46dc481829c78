"""Download an atlas into a cache."""

import hashlib
from pathlib import Path

import h5py
import pooch

from ..errors import SimulationError

# The full Human Lung Cell Atlas on CELLxGENE: about 20 GB, CC BY 4.0.
ATLASES = {
    "hlca": "https://datasets.cellxgene.cziscience.com/cd9ac225-682a-4f39-b0de-29caeb532bec.h5ad"
}


def fetch(name: str, *, cache: Path | None = None, url: str | None = None) -> Path:
    """Return the cached atlas, after downloading it if need be; `url` names a mirror."""
    if name not in ATLASES:
        raise SimulationError(f"unknown atlas {name!r}; choose from: {', '.join(ATLASES)}")
    url = url or ATLASES[name]
    # The address is part of the name, so one mirror's file is never taken for another's.
    file_name = f"{name}-{hashlib.sha256(url.encode()).hexdigest()[:8]}.h5ad"
    folder = cache or pooch.os_cache("tissuebench")
    try:
        return Path(pooch.retrieve(url, None, file_name, folder, downloader=_download))
    except OSError as error:
        raise SimulationError(f"cannot download {url}: {error}") from error


def _download(url: str, partial: str, owner: object) -> None:
    """pooch moves `partial` into the cache only if this returns."""
    pooch.HTTPDownloader(progressbar=True, chunk_size=2**20, timeout=60)(url, partial, owner)
    # No checksum is published, but HDF5 records its own length and will not open when cut short.
    try:
        h5py.File(partial).close()
    except OSError as error:
        raise SimulationError(f"{url} did not send a whole h5ad file; nothing was kept") from error
