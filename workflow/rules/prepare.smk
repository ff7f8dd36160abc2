rule load:
    """Read and type a study's tables."""
    input:
        data=declare_inputs(list_data_files),
    output:
        cohort="results/{study}/work/cohort.pkl",
    log:
        **get_logs("results/{study}", "load"),
    group:
        "prepare"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("load"),
        runtime=estimate_runtime("load"),
    params:
        data=get_setting("data"),
        seed=get_planned("seed"),
        checksums=get_checksums(list_data_files),
        checked_cohort=get_checked_cohort,
        code=describe_code("load"),
    script:
        "../scripts/run_load.py"


rule split:
    """Cut the rows into outer splits and inner folds."""
    input:
        cohort=rules.load.output.cohort,
        folds=declare_inputs(list_split_files),
    output:
        plan="results/{study}/work/plan.pkl",
    log:
        **get_logs("results/{study}", "split"),
    group:
        "prepare"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("split"),
        runtime=estimate_runtime("split"),
    params:
        split=get_setting("split"),
        horizon=get_setting("horizon"),
        seed=get_planned("seed"),
        checksums=get_checksums(list_split_files),
        code=describe_code("split"),
    script:
        "../scripts/run_split.py"


rule describe:
    """Summarise the cohort for the report."""
    input:
        cohort=rules.load.output.cohort,
    output:
        description="results/{study}/work/description.pkl",
    log:
        **get_logs("results/{study}", "describe"),
    group:
        "prepare"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("describe"),
        runtime=estimate_runtime("describe"),
    params:
        code=describe_code("describe"),
    script:
        "../scripts/run_describe.py"
