"""Writing so that a crash or a full disk leaves the old state or the new, never a part."""

import os
from contextlib import suppress
from pathlib import Path
from uuid import uuid4


def write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        error.filename = str(path)  # a failed write names no file by itself
        raise


def sync_names(folder: Path) -> None:
    """Make new and renamed entries outlast a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.part")
    try:
        write_durably(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Those that killed writers of `path` left behind."""
    for draft in path.parent.glob(f".{path.name}.*.part"):
        draft.unlink()
