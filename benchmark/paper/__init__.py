"""The paper's studies: the runs that each needs, and what is measured on them.

The command line reads these defaults, so nothing is imported here.
"""

PARTS = ("benchmark", "seeds", "ablation", "consistency", "diagnostics", "efficiency")
EXTRA_SEEDS = (4096, 8192)
FORCE_WEIGHTS = (0.01, 0.05, 0.2, 1.0)
SMOOTHNESS_WEIGHTS = (0.05,)
