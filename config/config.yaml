# The default run: four real cohorts that come with SurvSet, and two small simulations.
# Your own config replaces these studies. README.md in this folder lists every key.
seed: 1
studies:
  rhc:
    title: Death within 30 days of admission to intensive care
    data: {builtin: rhc}
    split: {kind: holdout, test_size: 0.2}
    methods:
      - {name: grasp, consensus: all}
      - {name: lasso, consensus: all}
      - all_features
    models: [logistic, random_forest]
    calibrate: true

  gse4335:
    title: Breast cancer survival from clinical variables and gene expression
    data: {builtin: gse4335, exclude: [num_grade]}  # the same grade as fac_grade
    split: {kind: subsample, test_size: 0.3, repeats: 20}
    preprocess: {most_variable: 5000}
    methods: [exclusive_lasso, lasso, all_features]

  dataOvarian1:
    title: Ovarian cancer survival at a study that the model has not seen
    data: {builtin: dataOvarian1}
    split: {kind: site}
    methods:
      - {name: varfs, n_features: 5}
      - {name: lasso, n_features: 5}
      - all_features

  follic:
    title: Treatment failure in follicular lymphoma, with death as a competing risk
    data: {builtin: follic}
    horizon: 10
    methods: [lasso, all_features]
    models: [fine_gray, cause_specific_cox]

  simulated-groups:
    title: The Exclusive Lasso paper's simulation, in a few replicates
    data: {simulate: {design: exclusive_lasso, scenario: 1, signals: 5, replicates: 5}}
    split: {kind: replicate}
    methods:
      - exclusive_lasso
      - lasso
      - {name: exclusive_lasso, prune: ebic, label: exclusive_lasso_pruned}
    models: [own]

  simulated-radiomics:
    title: Simulated radiomics, with features that fail at a new site
    data: {simulate: {design: radiomics}}
    methods:
      - {name: varfs, n_features: 5}
      - {name: lasso, n_features: 5}
      - {name: mrmr, n_features: 5, screen: true, label: screened_mrmr}
    models: [random_forest]
