# snakemake --profile profiles/slurm
# Add what your site needs, such as: --default-resources slurm_account=NAME slurm_partition=NAME
executor: slurm
jobs: 100
retries: 2        # each with twice the memory and time
latency-wait: 60
group-components:
  evaluate: 4
