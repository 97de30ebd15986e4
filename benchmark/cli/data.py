"""`bench data show` and `bench data fetch`."""

import shutil
import sys
from pathlib import Path

from .. import defaults
from .options import DATA, PROTOCOL, Assignments, Numbers

SHOWN_EPISODES = 3


def show(
    data: str = DATA,
    *,
    protocol: str = PROTOCOL,
    set: Assignments = (),
    horizons: Numbers = defaults.HORIZONS,
    png: Path | None = None,
) -> None:
    """Show a data set as training would see it, or print a description for files that lack one.

    Parameters
    ----------
    data
        `simulated`, a fetched data set's name, a path, or `loader.py:function`.
    protocol
        It decides the history and the split. Give `auto` to see the folds of a plain `bench run`.
    horizons
        The horizons to count windows for.
    png
        Also draw a few episodes into this image.
    """
    from ...protocols.dataset import Dataset
    from ...protocols.errors import InputError
    from ...protocols.settings import check_horizons, load_protocol, parse_overrides
    from ...protocols.sources import Undescribed, load_data, overview

    settings = load_protocol(protocol, parse_overrides(list(set)))
    check_horizons(*horizons)
    if png and png.suffix.lower() != ".png":
        raise InputError(f"{png}: --png must end in .png.")
    try:
        episodes = load_data(data)
    except Undescribed:
        from ...protocols.sources.starter import starter

        print(starter(Path(data).expanduser()))
        print("Save this as a .yaml file, edit it, and show that file.", file=sys.stderr)
        return

    print(overview.summary(episodes), end="\n\n")
    shown = episodes.items[:: -(-len(episodes.items) // SHOWN_EPISODES)]
    for episode in shown:
        print(
            overview.sketch(episodes.info, episode, shutil.get_terminal_size().columns), end="\n\n"
        )
    if png:
        overview.draw(episodes.info, shown, png)
    # Last, so that data which cannot be split can still be looked at.
    dataset = Dataset.of(episodes, settings)
    for fold, split in enumerate(dataset.splits):
        title = f"Fold {fold}. " if dataset.splits[1:] else ""
        print(title + overview.partitions(episodes, split, dataset.history, horizons))


def fetch(name: str = "flapping-wing") -> None:
    """Download a published data set into the user's cache, for `--data NAME`.

    Parameters
    ----------
    name
        `flapping-wing`, `flapping-wing-5khz`, `osu-airfoils`,
        `pneumatic-friction`, `double-pendulum`, `silverbox` or `wiener-hammerstein`.
    """
    from ...protocols.sources.catalogue.cache import download
    from ...protocols.sources.catalogue.entry import entries

    name = name.casefold()
    print(f"{name} is in {download(name, progress=sys.stderr.isatty())}")
    print(f"Use it with --data {name}, and cite {entries()[name].credit}.")
