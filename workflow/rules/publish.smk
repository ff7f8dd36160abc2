rule figures:
    """Draw every figure that the tables have data for."""
    input:
        tables=rules.tables.output.tables,
        diagnostics=rules.diagnose.output.diagnostics,
        description=rules.describe.output.description,
        final_fit=rules.finalise.output.final_fit,
    output:
        figures=report(
            shared_directory("results/{study}/figures"),
            patterns=["{figure}.png"],
            caption="../report/figure.rst",
            category="{study}",
            subcategory="Figures",
            labels={"figure": "{figure}"},
        ),
    log:
        **get_logs("results/{study}", "figures"),
    group:
        "summarise"
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        mem_mb=estimate_memory("figures"),
        runtime=estimate_runtime("figures"),
    params:
        captions=read_captions,
        code=describe_code("figures"),
    script:
        "../scripts/run_figures.py"


rule report:
    """Write a study's page, workbook and LaTeX tables."""
    input:
        tables=rules.tables.output.tables,
        description=rules.describe.output.description,
        figures=rules.figures.output.figures,
        model=rules.finalise.output.model,
        final_fit=rules.finalise.output.final_fit,
    output:
        page=report(
            "results/{study}/report.html",
            caption="../report/page.rst",
            category="{study}",
            subcategory="Report",
        ),
        workbook=report(
            "results/{study}/tables.xlsx",
            caption="../report/workbook.rst",
            category="{study}",
            subcategory="Report",
        ),
        latex="results/{study}/tables.tex",
        summary="results/{study}/summary.json",
    log:
        **get_logs("results/{study}", "report"),
    group:
        "summarise"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=estimate_memory("report"),
        runtime=estimate_runtime("report"),
    params:
        name=get_planned("name"),
        study=get_settings(without=[]),
        config_seed=get_planned("config_seed"),
        code=describe_code("report"),
    script:
        "../scripts/run_report.py"


rule index:
    """Link the reports of this config's studies, and of those that other configs left."""
    input:
        reports=collect_study_files("results/{study}/report.html"),
        summaries=collect_study_files("results/{study}/summary.json"),
        overview=get_overview,
        claims=get_claims,
        leaderboard=get_leaderboard,
    output:
        page="results/index.html",
    log:
        **get_logs("results", "index"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        other_results=hash_other_results,
        code=describe_code("index"),
    script:
        "../scripts/run_index.py"
