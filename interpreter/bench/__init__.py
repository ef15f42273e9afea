"""Measure speed: of whole calls, of each operator, and beside other runtimes."""

from lucilite.interpreter.bench.measure import Report, bench

__all__ = ["Report", "bench"]
