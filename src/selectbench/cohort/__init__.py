"""From parsed tables to a cohort: joins, types, outcome, patient IDs and leakage checks."""
