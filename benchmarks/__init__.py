"""raybench beside its baselines, measured in the same run: `python -m benchmarks --help`."""
