"""One run's folder: written once, and checked whenever it is read."""

import errno
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import from_json, to_json

from ...protocols.errors import InputError
from ...protocols.record import Details, Record, Run
from ...protocols.record.migrations import migrate
from ...protocols.schema import checksum
from ...protocols.writing import write_durably

RECORD, RECORD_CHECKSUM, WEIGHTS = "record.json", "record.sha256", "weights.safetensors"


class DamageError(InputError):
    """A stored file is missing or is not what was written."""


@dataclass(frozen=True, eq=False)
class Finished:
    """A run on its way from a worker to the store."""

    record: Record
    details: Details
    files: Mapping[str, bytes]  # what the model learned, and a plugin's source


def write_run(folder: Path, run: Finished) -> None:
    details = {f"{name}.json": to_json(part) for name, part in run.details if part is not None}
    files = {**run.files, **details}
    checksums = {name: checksum(content) for name, content in files.items()}
    record = to_json(run.record.model_copy(update={"files": checksums}), indent=1)
    files |= {RECORD: record, RECORD_CHECKSUM: f"{checksum(record)}  {RECORD}\n".encode()}
    for name, content in files.items():
        write_durably(folder / name, content)


def read_run(folder: Path) -> Run:
    expected = _read(folder, RECORD_CHECKSUM).decode(errors="replace").partition(" ")[0]
    content = read_checked(folder, RECORD, expected)
    try:
        record = Record.model_validate(migrate("record", from_json(content), folder / RECORD))
        files = {name: read_checked(folder, name, sha) for name, sha in record.files.items()}
        parts = (
            b'"%b":%b' % (name.encode(), files[f"{name}.json"])
            for name in Details.model_fields
            if f"{name}.json" in files
        )
        return Run(folder, record, Details.model_validate_json(b"{%b}" % b",".join(parts)))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamageError(f"{folder / RECORD} is not a run's record") from error


def model_files(run: Run) -> dict[str, bytes]:
    """What the model learned and a plugin's source, checked."""
    details = {f"{name}.json" for name in Details.model_fields}
    return {
        name: read_checked(run.folder, name, expected)
        for name, expected in run.record.files.items()
        if name not in details
    }


def read_checked(folder: Path, name: str, expected: str) -> bytes:
    content = _read(folder, name)
    if checksum(content) != expected:
        raise DamageError(f"{folder / name} does not match its checksum")
    return content


def _read(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except FileNotFoundError:
        raise DamageError(f"{folder / name} is missing") from None
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EISDIR, errno.ENOTDIR):
            raise  # a lack of rights or of memory says nothing about the run
        raise DamageError(f"{folder / name} cannot be read: {error.strerror}") from None
