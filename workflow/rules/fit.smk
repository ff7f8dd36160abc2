rule select:
    """Run one method on the training rows of a batch of splits."""
    input:
        cohort=rules.load.output.cohort,
        plan=rules.split.output.plan,
    output:
        selections="results/{study}/work/select/{method}/{batch}.pkl",
    log:
        **get_logs("results/{study}", "select/{method}/{batch}"),
    group:
        "fit"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("select"),
        runtime=estimate_runtime("select"),
    params:
        method=get_method,
        split_range=get_split_range,
        preprocess=get_setting("preprocess"),
        within_sites=get_setting("within_sites"),
        needs_inner=get_planned("study.needs_inner"),
        seed=get_planned("seed"),
        method_code=hash_method_code,
        code=describe_code("select"),
    script:
        "../scripts/run_select.py"


rule train:
    """Fit every model to those selections, and predict the held-out rows."""
    input:
        cohort=rules.load.output.cohort,
        plan=rules.split.output.plan,
        selections=rules.select.output.selections,
    output:
        fits="results/{study}/work/train/{method}/{batch}.pkl",
    log:
        **get_logs("results/{study}", "train/{method}/{batch}"),
    group:
        "fit"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("train"),
        runtime=estimate_runtime("train"),
    params:
        training=get_training,
        seed=get_planned("seed"),
        plugin_code=hash_model_code,
        code=describe_code("train"),
    script:
        "../scripts/run_train.py"


rule evaluate:
    """Score and bootstrap one method's predictions."""
    input:
        cohort=rules.load.output.cohort,
        plan=rules.split.output.plan,
        selections=collect_job_files("results/{study}/work/select/{method}/{batch}.pkl"),
        fits=collect_job_files("results/{study}/work/train/{method}/{batch}.pkl"),
    output:
        evaluation="results/{study}/work/evaluate/{method}.pkl",
    log:
        **get_logs("results/{study}", "evaluate/{method}"),
    group:
        "evaluate"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("evaluate"),
        runtime=estimate_runtime("evaluate"),
    params:
        preprocess=get_setting("preprocess"),
        within_sites=get_setting("within_sites"),
        bootstrap=get_setting("bootstrap"),
        seed=get_planned("seed"),
        code=describe_code("evaluate"),
    script:
        "../scripts/run_evaluate.py"
