# The methods on 50 radiomics, 20 survival, 3 multiclass and 2 competing-risk cohorts.
# See docs/leaderboard.md.
#   snakemake --cores N --configfile config/leaderboard.yaml

defaults:
  split: {folds: 5, repeats: 3}
  bootstrap: 0 # The leaderboard's intervals are over cohorts.
  diagnostics: {enabled: false}
  within_sites: false # Published benchmarks pool a cohort's sites.
  methods:
    - projection
    - lasso
    - relaxed_lasso
    - elastic_net
    - grasp
    - forest_importance
    - mrmr
    - wilcoxon
    - all_features
  models: [own, cox]

studies:
  survival:
    suite: survival
    data:
      builtin:
        [DBCD, AML_Bull, NSBCD, dataOvarian1, whas500, smarto, pbc, Pbc3, GBSG2, rott2, flchain,
         colon, TRACE, grace]

  # These cohorts declare groups of variables, so the methods that need groups apply too.
  survival-grouped:
    suite: survival
    data:
      builtin: [nki70, gse1992, gse4335, wpbc, phpl04K8a, rhc]
      outcome: {time: time, event: event} # rhc has a binary outcome by default.
    methods:
      [projection, lasso, relaxed_lasso, elastic_net, grasp, forest_importance, mrmr,
       wilcoxon, all_features, exclusive_lasso, group_lasso, sparse_group_lasso, ipf_lasso,
       priority_lasso]

  multiclass:
    suite: multiclass
    models: [own, logistic]
    data:
      download: [khan, sorlie, christensen]

  competing-bladder:
    suite: competing_risks
    models: [own, fine_gray]
    data:
      download: bladder
      outcome: {time: time, event: status, positive: 1, competing: [2]}

  competing-follic:
    suite: competing_risks
    models: [own, fine_gray]
    data: {builtin: follic}

  radiomics:
    suite: radiomics
    split: {assignment: sklearn} # the published folds
    methods:
      [projection, lasso, relaxed_lasso, elastic_net, grasp, boruta, forest_importance, mrmr,
       wilcoxon, all_features]
    models: [own, logistic]
    data:
      download:
        # Development cohorts
        - radmlbench/Arita2018
        - radmlbench/C4KC-KiTS
        - radmlbench/Dai2023
        - radmlbench/Dong2022
        - radmlbench/Granata2021
        - radmlbench/HCC-TACE-Seg
        - radmlbench/Head-Neck-PET-CT
        - radmlbench/Hosny2018A
        - radmlbench/Hosny2018C
        - radmlbench/Hunter2023
        - radmlbench/ISPY1
        - radmlbench/LGG-1p19qDeletion
        - radmlbench/Li2020
        - radmlbench/Meningioma-SEG-CLASS
        - radmlbench/OcanaTienda2023
        - radmlbench/Prostate-MRI-US-Biopsy
        - radmlbench/QIN-HEADNECK
        - radmlbench/Sasaki2019
        - radmlbench/Veeraraghavan2020
        - radmlbench/WORC-Desmoid
        - radmlbench/WORC-Lipo
        - radmlbench/WORC-Melanoma
        - radmlbench/Zhang2023
        - radmlbench/Zhang2024A
        - radmlbench/Zhang2024B
        # Validation cohorts
        - radmlbench/Ahn2021
        - radmlbench/BraTS-2021
        - radmlbench/Brancato2023
        - radmlbench/Colorectal-Liver-Metastases
        - radmlbench/Deng2023
        - radmlbench/Fusco2022
        - radmlbench/Granata2024
        - radmlbench/HNSCC
        - radmlbench/Head-Neck-Radiomics-HN1
        - radmlbench/Hosny2018B
        - radmlbench/Huang2023
        - radmlbench/Keek2020
        - radmlbench/LNDb
        - radmlbench/Lu2019
        - radmlbench/NSCLC-Radiogenomics
        - radmlbench/PI-CAI
        - radmlbench/Petrillo2023
        - radmlbench/Ramella2018
        - radmlbench/Song2020
        - radmlbench/UCSF-PDGM
        - radmlbench/UPENN-GBM
        - radmlbench/WORC-CRLM
        - radmlbench/WORC-GIST
        - radmlbench/WORC-Liver
        - radmlbench/Wang2024
