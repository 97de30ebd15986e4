"""Which groups each fold tests: equal shares of them, or those with one value of a tag."""

from collections import Counter
from collections.abc import Mapping, Sequence

from .episodes import DataInfo
from .errors import InputError, unknown
from .groups import Ids, chunks

Tags = Mapping[str, Mapping[str, str]]  # as `tags[tag][episode]`


def balanced_folds(groups: Sequence[Ids], count: int, tags: Tags) -> list[list[Ids]]:
    """Folds of equal size. Each group goes to the one that has the fewest of its tags' values."""
    equal = list(map(list, chunks(groups, count)))
    if not tags:
        return equal
    folds: list[list[Ids]] = [[] for _ in equal]
    seen = [Counter[tuple[str, str | None]]() for _ in equal]
    # The tag with the fewest values is spread first, unless it has just one.
    coarsest = min(tags.values(), key=lambda values: (len(set(values.values())) - 1) or len(values))
    for group in sorted(groups, key=lambda group: coarsest.get(group[0], "")):
        conditions = [(tag, values.get(group[0])) for tag, values in tags.items()]
        *_, fold = min(
            (sum(seen[fold][each] for each in conditions), len(folds[fold]), fold)
            for fold in range(count)
            if len(folds[fold]) < len(equal[fold])
        )
        folds[fold].append(group)
        seen[fold].update(conditions)
    return folds


def held_out_folds(groups: Sequence[Ids], tag: str, info: DataInfo) -> list[list[Ids]]:
    """A fold for each value of the tag, in the order in which the episodes bring them."""
    if tag not in info.tags:
        raise InputError(f"{info.name}: --hold-out: {unknown('tag', tag, info.tags)}")
    if any(each.tag == tag and each.value is not None for each in info.context):
        raise InputError(
            f"{info.name}: the text tag '{tag}' is a context channel, and a model cannot use a "
            "value that it never saw. Remove it from `context` to hold it out."
        )
    refusal, values = f"{info.name}: cannot hold out '{tag}'", info.tags[tag]
    by_value: dict[str, list[Ids]] = {value: [] for value in values.values()}
    for group in groups:
        value, *others = {values.get(id, "") for id in group}
        if others or not value:
            cause = "must stay together but differ in it" if others else "has no value for it"
            raise InputError(f"{refusal}: {', '.join(group[:4])} {cause}.")
        by_value[value].append(group)
    folds = list(filter(None, by_value.values()))
    if len(folds) < 2:
        raise InputError(f"{refusal}: every episode has the same value.")
    return folds
