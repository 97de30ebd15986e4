"""What a tuned protocol remembers, so that it is never tested on the episodes that chose it."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .episodes import Episode, Episodes, Split
from .groups import recording_of
from .settings import Tuned


def remember(
    episodes: Episodes, splits: Sequence[Split], models: Sequence[dict[str, Any]] = ()
) -> Tuned:
    """`models` are the settings that each fold chose, if there are several folds."""
    fold_of: dict[str, int | None] = dict.fromkeys(
        id for split in splits for id in (*split.train, *split.validation)
    )
    fold_of |= {id: fold for fold, split in enumerate(splits) for id in split.test}
    recordings: dict[str, int | None] = {}
    contents = {}
    for each in (each for each in episodes.items if each.id in fold_of):
        fold = contents[_content(each)] = fold_of[each.id]
        if recordings.setdefault(recording_of(each), fold) != fold:
            recordings[recording_of(each)] = None
    return Tuned(
        data=episodes.info.name,
        folds=len(splits),
        recordings=recordings,
        contents=contents,
        models=tuple(models),
    )


def allowed_folds(tuned: Tuned | None, episodes: Episodes) -> dict[str, int | None]:
    """For each episode that the tuning met, the one fold that may test it, or None.

    It is known by its samples, or else by its name in a data set of the same name.
    """
    if not tuned:
        return {}
    by_name = tuned.recordings if tuned.data == episodes.info.name else {}
    allowed = {}
    for each in episodes.items:
        if (content := _content(each)) in tuned.contents:
            allowed[each.id] = tuned.contents[content]
        elif recording_of(each) in by_name:
            allowed[each.id] = by_name[recording_of(each)]
    return allowed


def _content(episode: Episode) -> str:
    samples = np.hstack([episode.kinematics, episode.loads], dtype="<f8")
    return hashlib.sha256(samples.tobytes()).hexdigest()[:12]
