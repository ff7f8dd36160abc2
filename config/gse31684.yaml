# The Exclusive Lasso paper's bladder cancer study, on GEO series GSE31684 (Riester et al. 2012).
# Download GSE31684_series_matrix.txt.gz from GEO into this folder, then:
#
#     selectbench check config/gse31684.yaml      # expect 93 rows, 65 events and 54,675 probes
#     snakemake --cores 2 --configfile config/gse31684.yaml
#
# This config is tested on a generated file of that layout. It has not been run on the real one.
seed: 1
studies:
  gse31684:
    title: Bladder cancer after cystectomy (GSE31684)
    data:
      path: GSE31684_series_matrix.txt.gz
      id: geo_accession
      # Death of disease or of another cause.
      outcome: {time: survival.months, event: last known status, positive: [DOD, DOC]}
      # The names of the nomogram and pack-year fields are unconfirmed, hence the globs. The
      # series' other sample fields, of which some record the outcome, stay out.
      include: [age at rc, rc_stage, "*nomogram*", "*pack*", "*_at"]
      types: {rc_stage: categorical}
      groups:
        clinical: [age at rc, rc_stage, "*nomogram*", "*pack*"]
        genes: ["*_at"]
    preprocess: {most_variable: 5000}
    split: {kind: subsample, repeats: 100, test_size: 0.3}
    horizon: 60
    methods: [exclusive_lasso, elastic_net, group_lasso, ipf_lasso]
    models: [own, cox]
