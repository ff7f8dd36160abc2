rule diagnose:
    """Fit what only figures need, such as SHAP values and coefficient paths."""
    input:
        cohort=rules.load.output.cohort,
        plan=rules.split.output.plan,
        selections=collect_job_files("results/{study}/work/select/{method}/{batch}.pkl"),
    output:
        diagnostics=shared_directory("results/{study}/diagnostics"),
    log:
        **get_logs("results/{study}", "diagnose"),
    group:
        "summarise"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("diagnose"),
        runtime=estimate_runtime("diagnose"),
    params:
        labels=list_labels,
        study=get_settings(without=["bootstrap", "recommend", "suite", "title"]),
        seed=get_planned("seed"),
        code=describe_code("diagnose"),
    script:
        "../scripts/run_diagnose.py"


rule tables:
    """Compare the methods, recommend one, and write the result tables."""
    input:
        cohort=rules.load.output.cohort,
        plan=rules.split.output.plan,
        evaluations=collect_job_files("results/{study}/work/evaluate/{method}.pkl"),
        diagnostics=rules.diagnose.output.diagnostics,
    output:
        tables=[f"results/{{study}}/tables/{name}.tsv" for name in TABLES],
    log:
        **get_logs("results/{study}", "tables"),
    group:
        "summarise"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("tables"),
        runtime=estimate_runtime("tables"),
    params:
        labels=list_labels,
        recommend=get_setting("recommend"),
        code=describe_code("tables"),
    script:
        "../scripts/run_tables.py"


rule finalise:
    """Refit the recommended pipeline on all development rows, and save it."""
    input:
        cohort=rules.load.output.cohort,
        plan=rules.split.output.plan,
        selections=collect_job_files("results/{study}/work/select/{method}/{batch}.pkl"),
        recommendation="results/{study}/tables/recommendation.tsv",
    output:
        model=shared_directory("results/{study}/model"),
        final_fit="results/{study}/work/final_fit.pkl",
    log:
        **get_logs("results/{study}", "finalise"),
    group:
        "summarise"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("finalise"),
        runtime=estimate_runtime("finalise"),
    params:
        labels=list_labels,
        training=get_training,
        seed=get_planned("seed"),
        code=describe_code("finalise"),
    script:
        "../scripts/run_finalise.py"
