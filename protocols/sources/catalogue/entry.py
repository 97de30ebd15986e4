"""What the catalogue says about a data set."""

from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import Field

from ...schema import Frozen
from ...yaml_files import read_yaml

HOST = "https://raw.githubusercontent.com"


class Suggested(Frozen):
    history: int
    horizons: tuple[int, ...]
    tasks: tuple[str, ...]


class Entry(Frozen):
    credit: str
    source: str  # the GitHub repository, commit and folder
    files: dict[str, str]  # git blob ids, by name in the cache
    paths: dict[str, str] = Field(default_factory=dict)  # from `source`, where that is not the name
    reader: Literal["wing", "tables", "osu", "benchmark"]
    suggested: Suggested | None = None
    rate_hz: float | None = None

    # For tables: a data description, and a regular expression that finds tags in the ids.
    description: dict[str, Any] = Field(default_factory=dict)
    tags: str = ""

    # For a benchmark, whose files join into one recording: its input and its output, the samples
    # of each partition's episodes, and the outputs that the official free run is given.
    signals: tuple[str, ...] = ()
    ranges: dict[str, dict[str, tuple[int, int]]] = Field(default_factory=dict)
    free_run_start: int | None = None

    def url(self, file: str) -> str:
        return f"{HOST}/{quote(self.source)}/{quote(self.paths.get(file, file))}"


@cache
def entries() -> dict[str, Entry]:
    listed = read_yaml(Path(__file__).with_name("entries.yaml"), typed=False)
    return {name: Entry.model_validate(entry) for name, entry in listed.items()}
