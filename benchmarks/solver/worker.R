# Time glmnet. worker.py describes the protocol.
suppressPackageStartupMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1, mxitnr = 10000)

read_doubles <- function(...) readBin(file.path(...), "double", file.size(file.path(...)) / 8)
get_cpu_seconds <- function() sum(proc.time()[1:2])

fit_glmnet <- function(X, y, family, lambdas, tol) {
  suppressWarnings(glmnet(
    X, y, family, lambda = lambdas, standardize = FALSE, thresh = tol, maxit = 1e9,
    cox.ties = "breslow", type.multinomial = "grouped"
  ))
}

measure_fit <- function(problem_directory, X, y, family, tol) {
  lambdas <- read_doubles(problem_directory, "lambdas")
  seconds <- c()
  while (length(seconds) < 7 && sum(seconds) < 0.8) {
    start <- get_cpu_seconds()
    model <- fit_glmnet(X, y, family, lambdas, tol)
    seconds <- c(seconds, get_cpu_seconds() - start)
  }
  path <- if (family == "multinomial") {
    add_intercept <- function(k) rbind(model$a0[k, ], as.matrix(model$beta[[k]]))
    do.call(rbind, lapply(seq_along(model$beta), add_intercept))
  } else {
    rbind(if (family == "cox") 0 else model$a0, as.matrix(model$beta))
  }
  writeBin(c(min(seconds), path), file.path(problem_directory, "result"))
}

input <- file("stdin", "r")
while (length(problem_directory <- readLines(input, 1))) {
  case <- as.list(read.dcf(file.path(problem_directory, "problem.dcf"))[1, ])
  X <- matrix(read_doubles(case$data, "X"), as.integer(case$n))
  outcomes <- matrix(read_doubles(case$data, "y"), nrow = nrow(X))
  family <- if (case$loss == "logistic") "binomial" else case$loss
  y <- switch(family,
    cox = survival::Surv(outcomes[, 1], outcomes[, 2]),
    binomial = outcomes[, 3],
    multinomial = factor(outcomes[, 5])
  )
  for (warm_up in 1:2) fit_glmnet(X[, 1:10], y, family, c(0.1, 0.05), 1e-4)
  child <- parallel::mcparallel({
    try(measure_fit(problem_directory, X, y, family, as.numeric(case$tol)))
    tools::pskill(Sys.getpid(), tools::SIGKILL)
  }, silent = TRUE)
  cat(child$pid, "\n")
  flush(stdout())
  readLines(input, 1)
  suppressWarnings(parallel::mccollect(child))
}
