usage:
  mandatory-flags:
    desc: Install the selectbench package in the environment that runs Snakemake.
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
