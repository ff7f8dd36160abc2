rule overview:
    """Draw the figures that span studies."""
    input:
        tables=collect_study_files("results/{study}/tables/{table}.tsv", table=SUMMARY_TABLES),
        diagnostics=collect_study_files("results/{study}/diagnostics"),
    output:
        overview=report(
            shared_directory("results/overview"),
            patterns=["{figure}.png"],
            caption="../report/figure.rst",
            category="Across studies",
            labels={"figure": "{figure}"},
        ),
    log:
        **get_logs("results", "overview"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        names=list_study_names(in_suite=False),
        captions=read_captions,
        code=describe_code("overview"),
    script:
        "../scripts/run_overview.py"


rule leaderboard:
    """Rank the pipelines over the cohorts of each suite."""
    input:
        tables=collect_leaderboard_tables,
    output:
        leaderboard="results/leaderboard.tsv",
        details=shared_directory("results/leaderboard"),
    log:
        **get_logs("results", "leaderboard"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        studies=get_suite_settings,
        benchmarks=list_select_benchmarks,
        code=describe_code("leaderboard"),
    script:
        "../scripts/run_leaderboard.py"


rule claims:
    """Judge the papers' claims by the results of their studies."""
    input:
        tables=collect_study_files("results/{study}/tables/{table}.tsv", None, table=SUMMARY_TABLES),
        diagnostics=collect_study_files("results/{study}/diagnostics", None),
    output:
        claims="results/claims.tsv",
    log:
        **get_logs("results", "claims"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        names=list_study_names(in_suite=None),
        statements=list_claims,
        code=describe_code("claims"),
    script:
        "../scripts/run_claims.py"


rule snapshot:
    """Refresh results/reference. That is no output, so that a failed run cannot delete it."""
    input:
        page=rules.index.output.page,
        reports=collect_study_files("results/{study}/report.html"),
        claims=get_claims,
        leaderboard=get_leaderboard,
    log:
        **get_logs("results", "snapshot"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        code=describe_code("snapshot"),
    script:
        "../scripts/run_snapshot.py"
