"""The user's cache of published files: downloading into it, and checking what it holds."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import InputError, unknown
from .entry import entries


def download(name: str, progress: bool = False) -> Path:
    """Download what the cache lacks or holds damaged, and return the folder."""
    import pooch

    if name not in entries():
        raise InputError(unknown("data set", name, entries()))
    folder, entry = cache_folder(name), entries()[name]
    get = pooch.HTTPDownloader(progressbar=progress, timeout=30)

    def verified(file: str, url: str, target: str, _: Any) -> None:
        """Pooch moves the file into the cache only if this returns."""
        get(url, target, None)
        if not is_published(Path(target), name, file):
            raise InputError(
                f"{url}: not the published file (git blob id {entry.files[file]}); discarded"
            )

    pooch.get_logger().setLevel("WARNING")
    for file in _lacking(name):
        try:
            (folder / file).unlink(missing_ok=True)
            pooch.retrieve(entry.url(file), None, file, folder, downloader=partial(verified, file))
        except OSError as error:
            urls = "".join(f"\n  {each} from {entry.url(each)}" for each in _lacking(name))
            raise InputError(
                f"could not download {file} ({type(error).__name__}). "
                f"Get these by hand and put them in {folder}:{urls}"
            ) from error
    return folder


def fetched(name: str) -> list[Path]:
    """A data set's verified files. Nothing is downloaded unasked."""
    folder, entry = cache_folder(name), entries()[name]
    if lacking := _lacking(name):
        path = folder / lacking[0]
        state = "is not the published file" if path.exists() else "is missing"
        others = f" ({len(lacking)} files are needed in all)" if lacking[1:] else ""
        raise InputError(
            f"{path} {state}{others}: run `bench data fetch {name}`, or get it by hand from "
            f"{entry.url(path.name)}"
        )
    return [folder / file for file in entry.files]


def is_published(path: Path, name: str, file: str) -> bool:
    return path.is_file() and blob_id(path) == entries()[name].files[file]


def blob_id(path: Path) -> str:
    start = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest()


def cache_folder(name: str) -> Path:
    import pooch

    return Path(pooch.create(pooch.os_cache("flapbench"), "", env="FLAPBENCH_CACHE").abspath) / name


def _lacking(name: str) -> list[str]:
    folder = cache_folder(name)
    return [file for file in entries()[name].files if not is_published(folder / file, name, file)]
