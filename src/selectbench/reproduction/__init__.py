"""Published claims, judged by the results of a run."""
