"""The works that a report may cite. A work that only one method cites is in its module."""

BOOTSTRAP_BIAS_CORRECTION = (
    "Tsamardinos I, Greasidou E, Borboudakis G. Bootstrapping the out-of-sample predictions for "
    "efficient and accurate cross-validation. Mach Learn 2018;107:1895-1922."
)
CORRECTED_T_TEST = (
    "Nadeau C, Bengio Y. Inference for the generalization error. Mach Learn 2003;52:239-281."
)
COX = "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220."
DECISION_CURVE = (
    "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction "
    "models. Med Decis Making 2006;26:565-574."
)
DELONG = (
    "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated "
    "receiver operating characteristic curves: a nonparametric approach. Biometrics "
    "1988;44:837-845."
)
VALIDATION_SAMPLE_SIZE = (
    "Collins GS, Ogundimu EO, Altman DG. Sample size considerations for the external validation "
    "of a multivariable prognostic model: a resampling study. Stat Med 2016;35:214-226."
)
EVENTS_PER_VARIABLE = (
    "Peduzzi P, Concato J, Kemper E, Holford TR, Feinstein AR. A simulation study of the number "
    "of events per variable in logistic regression analysis. J Clin Epidemiol 1996;49:1373-1379."
)
EXTRA_TREES = "Geurts P, Ernst D, Wehenkel L. Extremely randomized trees. Mach Learn 2006;63:3-42."
CAUSE_SPECIFIC_COX = (
    "Benichou J, Gail MH. Estimates of absolute cause-specific risk in cohort studies. Biometrics "
    "1990;46:813-826."
)
COMPETING_RISKS_FOREST = (
    "Ishwaran H, Gerds TA, Kogalur UB, Moore RD, Gange SJ, Lau BM. Random survival forests for "
    "competing risks. Biostatistics 2014;15:757-773."
)
FINE_GRAY = (
    "Fine JP, Gray RJ. A proportional hazards model for the subdistribution of a competing risk. "
    "J Am Stat Assoc 1999;94:496-509."
)
POINTS = (
    "Sullivan LM, Massaro JM, D'Agostino RB. Presentation of multivariate data for clinical use: "
    "the Framingham Study risk score functions. Stat Med 2004;23:1631-1660."
)
SPLINES = (
    "Durrleman S, Simon R. Flexible regression models with cubic splines. Stat Med 1989;8:551-561."
)
RANDOM_FOREST = "Breiman L. Random forests. Mach Learn 2001;45:5-32."
HARRELL = (
    "Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in developing models, "
    "evaluating assumptions and adequacy, and measuring and reducing errors. Stat Med "
    "1996;15:361-387."
)
HOLM = "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat 1979;6:65-70."
IBS = (
    "Graf E, Schmoor C, Sauerbrei W, Schumacher M. Assessment and comparison of prognostic "
    "classification schemes for survival data. Stat Med 1999;18:2529-2545."
)
NOGUEIRA = (
    "Nogueira S, Sechidis K, Brown G. On the stability of feature selection algorithms. J Mach "
    "Learn Res 2018;18(174):1-54."
)
OPTUNA = (
    "Akiba T, Sano S, Yanase T, Ohta T, Koyama M. Optuna: a next-generation hyperparameter "
    "optimization framework. Proc 25th ACM SIGKDD 2019:2623-2631."
)
SHAP = (
    "Lundberg SM, Lee SI. A unified approach to interpreting model predictions. Adv Neural Inf "
    "Process Syst 2017;30."
)
SNAKEMAKE = (
    "Mölder F, Jablonski KP, Letcher B, et al. Sustainable data analysis with Snakemake. F1000Res"
    " 2021;10:33."
)
SURVIVAL_FOREST = (
    "Ishwaran H, Kogalur UB, Blackstone EH, Lauer MS. Random survival forests. Ann Appl Stat "
    "2008;2:841-860."
)
TRIPOD = (
    "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting "
    "clinical prediction models that use regression or machine learning methods. BMJ "
    "2024;385:e078378."
)
UNO = (
    "Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ. On the C-statistics for evaluating overall "
    "adequacy of risk prediction procedures with censored survival data. Stat Med "
    "2011;30:1105-1117."
)
XGBOOST = (
    "Chen T, Guestrin C. XGBoost: a scalable tree boosting system. Proc 22nd ACM SIGKDD "
    "2016:785-794."
)
