"""Named cohorts and simulators, and the loading of a study's data from any source."""
