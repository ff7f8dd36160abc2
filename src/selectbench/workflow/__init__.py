"""Planning a run from its config, and running one of its jobs."""
