"""Each case beside its peer. Run `python -m benchmarks --help`."""
