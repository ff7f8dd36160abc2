# Simulate the data of test_r_reference.py, and fit it with glmnet, cmprsk and survival.
# Run in this directory: Rscript make_reference.R
suppressPackageStartupMessages({
  library(cmprsk)
  library(glmnet)
  library(jsonlite)
})
set.seed(1)
n <- 120
p <- 8
X <- round(matrix(rnorm(n * p), n) + 0.5 * rnorm(n), 2)
X[, 2] <- X[, 2] > 0
scores <- cbind(X[, 1], X[, 2] - X[, 3], -X[, 1] + X[, 4], 0)
class <- max.col(scores - log(-log(matrix(runif(4 * n), n)))) - 1
latent_times <- cbind(rexp(n, 0.6), rexp(n, exp(0.7 * X[, 1] - 0.5 * X[, 3])), rexp(n, 0.7))
event <- apply(latent_times, 1, which.min) - 1
time <- round(apply(latent_times, 1, min), 6)
tied_time <- ceiling(8 * time) # Every kind of tie: event, competing event and censoring.
site <- sample(3, n, replace = TRUE)
write.csv(data.frame(class, event, time, tied_time, site, X), "data.csv", row.names = FALSE)

fit_multinomial <- function(alpha, factors) {
  lambdas <- c(0.15, 0.05, 0.01, 0.001)
  model <- glmnet(
    X, factor(class), "multinomial", type.multinomial = "grouped", alpha = alpha,
    lambda = lambdas, penalty.factor = factors, standardize = FALSE, thresh = 1e-24, maxit = 1e8
  )
  coef <- simplify2array(lapply(model$beta, function(beta) t(as.matrix(beta))))
  list(
    alpha = alpha, factors = factors, lambdas = lambdas, coef = coef,
    intercept = t(as.matrix(model$a0))
  )
}

fit_fine_gray <- function(time_column, columns) {
  model <- crr(get(time_column), event, X[, columns, drop = FALSE], gtol = 1e-8, maxiter = 100)
  stopifnot(model$converged)
  list(
    time_column = time_column, columns = I(columns - 1), coef = I(unname(model$coef)),
    covariance = model$var, loglik = model$loglik, baseline_time = model$uftime,
    baseline_hazard = cumsum(model$bfitj)
  )
}

fit_stratified_cox <- function(ties) {
  model <- coxph(
    Surv(tied_time, event > 0) ~ X + strata(site), ties = ties,
    control = coxph.control(eps = 1e-11)
  )
  list(ties = ties, coef = unname(coef(model)), covariance = model$var, loglik = model$loglik[2])
}

factors <- c(0, 2, 0.5, 1.5, 1, 1, 1, 1) # They sum to p, so glmnet does not rescale them.
reference <- list(
  versions = sapply(
    c("base", "glmnet", "cmprsk", "survival"), function(name) format(packageVersion(name)),
    simplify = FALSE
  ),
  multinomial = list(
    fit_multinomial(1, rep(1, p)), fit_multinomial(0.5, rep(1, p)), fit_multinomial(1, factors)
  ),
  fine_gray = list(
    fit_fine_gray("time", 1:p), fit_fine_gray("tied_time", 1:p), fit_fine_gray("tied_time", 1)
  ),
  stratified_cox = lapply(c("efron", "breslow"), fit_stratified_cox)
)
write_json(reference, "reference.json", digits = 12, auto_unbox = TRUE)
