"""The pages of runs, sweeps and comparisons, in any domain."""
