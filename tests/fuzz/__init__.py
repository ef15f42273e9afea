"""A mutation fuzzer for the loader, `configure` and execution: `python -m tests.fuzz --help`."""
