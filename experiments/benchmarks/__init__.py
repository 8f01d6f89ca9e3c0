"""The benchmarks of the `speed` experiment."""
