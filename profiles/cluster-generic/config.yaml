# For any scheduler with a submit command. These two lines suit PBS; change them for yours.
cluster-generic-submit-cmd: >-
  qsub -V -j oe -o .snakemake -l select=1:ncpus={threads}:mem={resources.mem_mb}mb
  -l walltime=$(({resources.runtime} * 60))
cluster-generic-cancel-cmd: qdel

executor: cluster-generic
jobs: 100
retries: 2        # each with twice the memory and time
latency-wait: 60
group-components:
  evaluate: 4
