"""`bench data simulate`."""

from pathlib import Path


def simulate(
    *,
    kinematics: Path | None = None,
    rate_hz: float | None = None,
    out: Path = Path("simulated.npz"),
) -> None:
    """Write simulated wing loads to a file that `bench run --data` reads.

    Parameters
    ----------
    kinematics
        A file of stroke, deviation and pitch in radians. Without it: the built-in episodes.
    rate_hz
        The sampling rate of --kinematics. Without it: the file's `rate_hz`, or else 25.
    out
        The .npz file to create. An existing file is never overwritten.
    """
    from ...protocols.errors import InputError
    from ...protocols.simulator.dataset import RATE_HZ, simulated_episodes
    from ...protocols.simulator.export import recorded_loads, save
    from ...protocols.sources import read_kinematics

    if out.suffix != ".npz":
        raise InputError(f"{out}: --out must end in .npz.")
    if out.exists():
        raise InputError(f"{out} already exists. Remove it or choose another --out.")

    if kinematics is None:
        if rate_hz not in (None, RATE_HZ):
            raise InputError(f"--rate-hz needs --kinematics: the built-in rate is {RATE_HZ:g} Hz.")
        episodes, rate = simulated_episodes().items, RATE_HZ
        motions, loads = [each.kinematics for each in episodes], [each.loads for each in episodes]
    else:
        motions = read_kinematics(kinematics)
        rate = _rate(kinematics, rate_hz, RATE_HZ)
        loads = recorded_loads(motions, rate, str(kinematics))

    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        save(out, motions, loads, rate)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error}") from None
    print(f"{out}: {len(motions)} episodes at {rate:g} Hz, with simulated loads")


def _rate(path: Path, given: float | None, default: float) -> float:
    import numpy as np

    from ...protocols.errors import InputError
    from ...protocols.sources.formats.array_files import read_arrays

    rate = read_arrays(path, ["rate_hz"]).get("rate_hz", default) if given is None else given
    match np.ravel(rate).tolist():
        case [int() | float() as value] if 0 < value < np.inf:
            return float(value)
    origin = f"{path}: 'rate_hz'" if given is None else "--rate-hz"
    raise InputError(f"{origin} must be one positive number (got {rate}).")
