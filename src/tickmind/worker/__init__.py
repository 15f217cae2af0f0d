"""Where a model runs: a child process, threads, or the caller's own stack."""
