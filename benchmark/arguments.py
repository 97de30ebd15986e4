"""Rules for arguments that the command line and the Python interface share."""


def words(text: str) -> list[str]:
    """A list takes commas or spaces."""
    return text.replace(",", " ").split()


def split_overrides(folds: int | str | None, hold_out: str | None) -> dict[str, object]:
    """`--folds` and `--hold-out` are short for two settings."""
    given = {"split.folds": folds, "split.hold_out": hold_out}
    return {key: value for key, value in given.items() if value is not None}
