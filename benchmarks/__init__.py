"""Benchmarks: `make bench`. They need Linux, and borrow the tests' real servers."""
