# The three papers' studies at full size. docs/reproduction.md explains them.
#   snakemake --cores N --configfile config/papers.yaml               everything, and results/claims.tsv
#   snakemake grasp --cores N --configfile config/papers.yaml         one paper, or one study by its name
#   snakemake snapshot --cores N --configfile config/papers.yaml      also refresh results/reference
# None of the papers winsorises, so every study turns that off.
seed: 1
studies:
  grasp-nhanes:
    title: Five-year death in NHANES
    data:
      download: nhanes
      # With access to UK Biobank, export the same variables and outcome, and add:
      # external: {uk_biobank: uk_biobank.csv}
    split: {kind: holdout, test_size: 0.2, inner_folds: 5}
    preprocess: {max_missing: 0.1, winsorise: 0}
    methods:
      - &grasp {name: grasp, consensus: all}
      - &lasso {name: lasso, consensus: all}
      - &shap {name: shap, consensus: all}
      - &afs {name: afs, consensus: all}
      - {name: grasp_paper, consensus: all}
      - {name: grasp, weights: flat, consensus: all, label: grasp_flat}
      - {name: lasso_matched, consensus: all}
    models:
      - {name: logistic, trials: 30}
      - {name: random_forest, trials: 30}
      - {name: xgboost, trials: 30}
    calibrate: true
    diagnostics: {variable: ldh}

  grasp-nhanes-survival:
    title: Time to death in NHANES
    data: {download: nhanes, outcome: {time: months, event: dead}}
    split: {kind: holdout, test_size: 0.2, inner_folds: 5}
    preprocess: {max_missing: 0.1, winsorise: 0}
    methods: [*grasp, *lasso, *shap, *afs]
    models: [cox]
    horizon: 60
    diagnostics: {enabled: false}

  # Equal tuning compares exclusive_lasso with the rivals. The paper's mixed tuning compares
  # exclusive_lasso_c, which alone is tuned on concordance.
  exclusive_lasso-scenario1-5: &simulation
    data: {simulate: {design: exclusive_lasso, scenario: 1, signals: 5, replicates: 100}}
    split: {kind: replicate}
    preprocess: {winsorise: 0}
    methods:
      - exclusive_lasso
      - &concordance {name: exclusive_lasso, tune: concordance, label: exclusive_lasso_c}
      - elastic_net
      - group_lasso
      - ipf_lasso
      - {name: exclusive_lasso, prune: ebic, label: exclusive_lasso_pruned}
      - {name: lasso, prune: ebic, label: lasso_pruned}
    models: [own]
  exclusive_lasso-scenario1-10:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 1, signals: 10, replicates: 100}}
  exclusive_lasso-scenario1-20:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 1, signals: 20, replicates: 100}}
  exclusive_lasso-scenario2-5:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 2, signals: 5, replicates: 100}}
  exclusive_lasso-scenario2-10:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 2, signals: 10, replicates: 100}}
  exclusive_lasso-scenario2-20:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 2, signals: 20, replicates: 100}}
  exclusive_lasso-scenario3-5:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 3, signals: 5, replicates: 100}}
  exclusive_lasso-scenario3-10:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 3, signals: 10, replicates: 100}}
  exclusive_lasso-scenario3-20:
    <<: *simulation
    data: {simulate: {design: exclusive_lasso, scenario: 3, signals: 20, replicates: 100}}

  exclusive_lasso-bladder:
    title: Progression or death in bladder cancer (GSE5479, standing in for GSE31684)
    data: {download: bladder}
    split: {kind: subsample, test_size: 0.3, repeats: 100}
    preprocess: {winsorise: 0}
    methods: [exclusive_lasso, *concordance, elastic_net, group_lasso, ipf_lasso, lasso]
    models: [own]
    horizon: 60

  # Glioma has one source of variability, IS across sites. Its features are published z-scored, so
  # they have no coefficient of variation.
  varfs-glioma: &varfs
    within_sites: false  # The paper pools its sites.
    title: IDH mutation from MRI radiomics (standing in for the paper's cohorts)
    data: {download: glioma}
    split: {kind: kfold, folds: 10, repeats: 10}
    preprocess: {winsorise: 0}
    methods:
      - &all_sources {name: varfs, n_features: 5}
      - &printed {name: varfs_paper}
      - &screened_mrmr {name: mrmr, n_features: 5, screen: true, label: screened_mrmr}
      - &screened_lasso {name: lasso, n_features: 5, screen: true, label: screened_lasso}
      - &screened_wilcoxon {name: wilcoxon, n_features: 5, screen: true, label: screened_wilcoxon}
      - &plain {name: lasso, n_features: 5}
    models:
      - {name: random_forest, n_estimators: 50, max_depth: 50}
      - lda

  varfs-glioma-sites:
    <<: *varfs
    title: IDH mutation at a held-out site (standing in for the paper's cohorts)
    split: {kind: site}

  varfs-ispy2:
    <<: *varfs
    title: Complete response from breast MRI radiomics (standing in for the paper's cohorts)
    data: {download: ispy2}
    methods:
      - *all_sources
      - *printed
      - *screened_mrmr
      - *screened_lasso
      - *screened_wilcoxon
      - *plain
      - {<<: *all_sources, sources: [interobserver], label: varfs_single}
      - {<<: *screened_mrmr, sources: [interobserver], label: screened_mrmr_single}
      - {<<: *screened_lasso, sources: [interobserver], label: screened_lasso_single}
      - {<<: *screened_wilcoxon, sources: [interobserver], label: screened_wilcoxon_single}

  # The same features in another organ, so this shows the route from repeated rows to an ICC
  # more than it measures breast MRI. Features that the repeats lack are left out.
  varfs-ispy2-retest:
    <<: *varfs
    title: Complete response, with ICCs from prostate test-retest scans
    data:
      download: ispy2
      exclude: ["*_gldm_*", "*_ngtdm_*", "*_MCC", "*_SumAverage", "*_MeshVolume",
                "*_Flatness", "*_LeastAxisLength"]
      variability:
        retest: {measure: icc, download: prostate_retest, where: {segmentedStructure: WholeGland}}
    methods:
      - {<<: *all_sources, sources: [retest]}
      - {<<: *screened_lasso, sources: [retest]}
      - *plain
    diagnostics: {enabled: false}

  varfs-simulated:
    <<: *varfs
    title: Simulated multi-site radiomics
    data: {simulate: {design: radiomics}}
    methods:
      - *all_sources
      - *printed
      - *screened_mrmr
      - *screened_lasso
      - *screened_wilcoxon
      - *plain
      - {<<: *all_sources, sources: [site], label: varfs_single}
      - {<<: *screened_mrmr, sources: [site], label: screened_mrmr_single}
      - {<<: *screened_lasso, sources: [site], label: screened_lasso_single}
      - {<<: *screened_wilcoxon, sources: [site], label: screened_wilcoxon_single}

# Each claim is that `method` leads every rival by more than `bar`. These rules were fixed before
# the studies were run. config/README.md describes the keys.
claims:
  - &grasp_claim
    paper: GRASP
    claim: Selects fewer variables than lasso, SHAP and AFS
    published: 23, against 44, 43 and 59
    data: NHANES 2001-2010, with this project's variable list
    studies: grasp-nhanes
    table: stability
    where: {metric: size}
    method: grasp
    against: [lasso, shap, afs]
    better: lower
  - <<: *grasp_claim
    claim: The printed form selects fewer variables than lasso, SHAP and AFS
    method: grasp_paper
  - <<: *grasp_claim
    claim: Is more stable than lasso, SHAP and AFS, by ASM
    published: 0.593, against 0.382, 0.398 and 0.258
    where: {metric: asm}
    better: higher
  - <<: *grasp_claim
    claim: Is more stable by Nogueira's index too, which does not reward small sets
    published: not reported
    where: {metric: nogueira}
    better: higher
  - <<: *grasp_claim
    claim: Is less redundant than lasso, SHAP and AFS, by mean VIF
    published: 2.9, against collinear, collinear and 8.2
    table: redundancy
    where: {metric: mean_vif}
  - &grasp_auc
    <<: *grasp_claim
    claim: Predicts as well as the larger sets (AUC within 0.01, for every model)
    published: comparable or better accuracy, F1 and MCC
    table: comparisons
    where: {metric: auc, cohort: test}
    better: higher
    bar: -0.01
  - <<: *grasp_auc
    claim: Predicts as well in an external cohort (AUC within 0.01, for every model)
    data: NHANES 2011-2014, standing in for UK Biobank
    where: {metric: auc, cohort: later_cycles}
  - <<: *grasp_auc
    claim: SHAP weights predict better than flat weights or lasso at the same size (logistic AUC)
    published: not reported
    where: {metric: auc, cohort: test, model: logistic}
    against: [grasp_flat, lasso_matched]
    bar: 0

  - &exclusive_claim
    paper: Exclusive Lasso
    claim: Has the best selection F1 in all nine settings, when it alone is tuned on concordance
    published: 0.43 to 0.76, against at most 0.45
    data: The paper's simulation
    studies: exclusive_lasso-scenario*
    table: recovery
    where: {metric: f1}
    method: exclusive_lasso_c
    against: [elastic_net, group_lasso, ipf_lasso]
  - <<: *exclusive_claim
    claim: Has the best selection F1 in all nine settings, when all are tuned alike
    published: not reported
    method: exclusive_lasso
  - <<: *exclusive_claim
    claim: Has the lowest FDR in all nine settings, when it alone is tuned on concordance
    published: 0.38 to 0.72, against at least 0.70
    where: {metric: fdr}
    better: lower
  - &exclusive_ibs
    <<: *exclusive_claim
    claim: Has the lowest IBS in all nine settings, when it alone is tuned on concordance
    published: 0.42 to 0.44, against 0.44 to 0.68
    table: comparisons
    where: {metric: ibs}
    better: lower
  - &exclusive_bladder
    <<: *exclusive_ibs
    claim: Has the lowest IBS to 60 months in bladder cancer
    published: lowest, by a small margin
    data: GSE5479, standing in for GSE31684
    studies: exclusive_lasso-bladder
    method: exclusive_lasso
  - <<: *exclusive_bladder
    claim: Selects more clinical variables than elastic net, IPF-Lasso and lasso
    published: always at least one; the others mostly none
    table: group_counts
    where: {group: clinical}
    column: selected
    against: [elastic_net, ipf_lasso, lasso]
    better: higher

  - &varfs_claim
    paper: VaRFS
    claim: Has a higher AUC than screened mRMR, lasso and Wilcoxon
    published: higher in all five cohorts
    data: Glioma in cross-validation, a stand-in
    studies: varfs-glioma
    where: {metric: auc, cohort: test, model: random_forest}
    method: varfs
    against: [screened_mrmr, screened_lasso, screened_wilcoxon]
  - <<: *varfs_claim
    data: Glioma at held-out sites, a stand-in
    studies: varfs-glioma-sites
  - &varfs_ispy2
    <<: *varfs_claim
    data: I-SPY2, a stand-in
    studies: varfs-ispy2
  - &varfs_simulated
    <<: *varfs_claim
    data: Simulated radiomics, at a new site
    studies: varfs-simulated
    where: {metric: auc, cohort: new_site, model: random_forest}
  - <<: *varfs_claim
    claim: &margin Leads screened mRMR, lasso and Wilcoxon by 8% (taken as 0.05 AUC)
    published: 8 to 10%
    bar: 0.05
  - {<<: *varfs_ispy2, claim: *margin, published: 8 to 10%, bar: 0.05}
  - <<: *varfs_claim
    claim: &as_printed The printed form has a higher AUC than screened mRMR, lasso and Wilcoxon
    method: varfs_paper
  - {<<: *varfs_ispy2, claim: *as_printed, method: varfs_paper}
  - <<: *varfs_simulated
    claim: &several Several sources of variability give a higher AUC than one
    against: [varfs_single]
  - {<<: *varfs_ispy2, claim: *several, against: [varfs_single]}
  - <<: *varfs_claim
    claim: The accelerated algorithm has the lower objective after 100 iterations
    published: lower in all five cohorts
    data: Glioma, a stand-in
    table: convergence
    where: {sources: all, iteration: 100}
    column: objective
    by: algorithm
    method: accelerated
    against: [plain]
    better: lower
