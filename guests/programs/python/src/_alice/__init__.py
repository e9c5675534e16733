"""Makes componentize-py's CPython into the `python3` command. `snapshot` builds it, and `main` runs it."""
