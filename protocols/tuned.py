"""What a tuned protocol remembers, so that it is never tested on the episodes that chose it."""

import hashlib
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .episodes import Episode, Episodes, Split
from .groups import recording_of
from .settings import Tuned

# The one fold that may test each, or None.
TestFolds = dict[str, int | None]
NEVER = "never"
# So many digests of each kind fit in a protocol file. An episode left out is never tested.
MAX_DIGESTS = 10_000


def remember(
    episodes: Episodes,
    splits: Sequence[Split],
    models: Sequence[dict[str, Any]] = (),
    earlier: Tuned | None = None,
) -> Tuned:
    """`models` are each fold's settings, and `earlier` is what the protocol remembered before."""
    folds: TestFolds = {id: None for each in splits for id in (*each.train, *each.validation)}
    folds |= {id: fold for fold, split in enumerate(splits) for id in split.test}
    used = [each for each in episodes.items if each.id in folds]
    names: TestFolds = {}
    for each in used:
        if names.setdefault(_name(each), folds[each.id]) != folds[each.id]:
            names[_name(each)] = None
    samples = {_samples(each): folds[each.id] for each in used}
    recordings = len(names)
    if earlier:
        # A fold's number means nothing among another number of folds.
        old = _unpacked(earlier.samples)
        samples = (old if earlier.folds == len(splits) else dict.fromkeys(old)) | samples
        if known := _recognised(earlier, episodes):
            names = _unpacked(earlier.names) | names
            recordings += max(0, earlier.recordings - len(_whole(known, episodes)))
    return Tuned(
        data=episodes.info.name,
        folds=len(splits),
        models=tuple(models),
        recordings=recordings,
        names=_packed(names),
        samples=_packed(samples),
    )


def allowed_folds(tuned: Tuned | None, episodes: Episodes) -> TestFolds:
    """By id, for each episode that the tuning met or may have met."""
    known = _recognised(tuned, episodes) if tuned else {}
    if not tuned or not (known or tuned.data == episodes.info.name):
        return {}
    # While a recording is unaccounted for, any new one may be that, renamed and exported anew.
    if len(_whole(known, episodes)) < tuned.recordings:
        return {each.id: known.get(each.id) for each in episodes.items}
    return known


def _recognised(tuned: Tuned, episodes: Episodes) -> TestFolds:
    """An episode is known by its samples, or else by its name if this is the same data set."""
    names, samples = _unpacked(tuned.names), _unpacked(tuned.samples)
    by_samples = {e.id: samples[key] for e in episodes.items if (key := _samples(e)) in samples}
    named = [each for each in episodes.items if _name(each) in names]
    # Every array numbers its episodes alike, so numbers are no sign of the same data.
    worded = {recording_of(each) for each in named if not recording_of(each).isdecimal()}
    if tuned.data == episodes.info.name or by_samples or 2 * len(worded) > len(names):
        return {each.id: names[_name(each)] for each in named} | by_samples
    return {}


def _whole(known: TestFolds, episodes: Episodes) -> set[str]:
    """The recordings whose episodes are all known."""
    new = {recording_of(each) for each in episodes.items if each.id not in known}
    return {_name(each) for each in episodes.items if recording_of(each) not in new}


def _name(episode: Episode) -> str:
    return _digest(recording_of(episode).encode())


def _samples(episode: Episode) -> str:
    """In float32, so that the same samples in either precision are known."""
    return _digest(np.hstack([episode.kinematics, episode.loads], dtype="<f4").tobytes())


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(content).digest()[:6]).decode()


def _packed(folds: TestFolds) -> dict[str, str]:
    packed: dict[str, list[str]] = {}
    for key in sorted(folds, key=lambda key: (folds[key] is None, key))[:MAX_DIGESTS]:
        packed.setdefault(NEVER if folds[key] is None else str(folds[key]), []).append(key)
    return {fold: " ".join(keys) for fold, keys in sorted(packed.items())}


def _unpacked(packed: Mapping[str, str]) -> TestFolds:
    return {
        key: None if fold == NEVER else int(fold)
        for fold, keys in packed.items()
        for key in keys.split()
    }
