# Restricts the radiomics suite to the 25 cohorts on which the defaults were developed:
#   snakemake --cores N --configfile config/leaderboard.yaml config/leaderboard-development.yaml

studies:
  radiomics:
    data:
      download:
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
