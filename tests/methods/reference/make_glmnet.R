# Writes glmnet.csv (synthetic data) and glmnet.json. Run it in this directory.
library(glmnet)
set.seed(1)
n <- 120
X <- matrix(rnorm(n * 12), n) + 0.4 * rnorm(n)
risk <- drop(X[, c(1, 2, 5, 9)] %*% c(0.9, -0.6, 0.7, -0.5))
data <- data.frame(
  binary = rbinom(n, 1, plogis(risk)), continuous = round(risk + rnorm(n), 4),
  event = rbinom(n, 1, 0.7), time = rank(rexp(n, exp(risk))), fold = rep(0:4, n / 5), round(X, 3)
)
write.csv(data, "glmnet.csv", row.names = FALSE)

standardise <- function(x) (x - mean(x)) / sqrt(mean((x - mean(x))^2))
X <- apply(data[, -(1:5)], 2, standardise)
outcomes <- list(
  binary = list(family = "binomial", y = as.matrix(data$binary)),
  continuous = list(family = "gaussian", y = as.matrix(standardise(data$continuous))),
  survival = list(family = "cox", y = cbind(time = data$time, status = data$event))
)
lambda <- 0.06
glmnet.control(fdev = 0, epsnr = 1e-12)

fit_lasso <- function(outcome, rows, columns, offset) {
  fit <- glmnet(X[rows, columns], outcome$y[rows, ], outcome$family, offset = offset[rows],
                lambda = lambda, standardize = FALSE, thresh = 1e-16)
  list(coef = as.numeric(fit$beta), intercept = sum(fit$a0))
}

fit_priority_lasso <- function(outcome, cv_offset) {
  offset <- numeric(n)
  coef <- c()
  for (columns in list(1:3, 4:7, 8:12)) {
    fit <- fit_lasso(outcome, 1:n, columns, offset)
    coef <- c(coef, fit$coef)
    prediction <- numeric(n)
    for (rows in split(1:n, data$fold)) {
      if (cv_offset) fit <- fit_lasso(outcome, -rows, columns, offset)
      prediction[rows] <- X[rows, columns] %*% fit$coef + fit$intercept
    }
    offset <- offset + prediction
  }
  coef
}

compute_expected <- function(outcome) {
  x <- X
  y <- drop(outcome$y)
  arguments <- list(x = x, y = y, family = outcome$family, relax = TRUE, standardize = FALSE,
                    thresh = 1e-16)
  relaxed <- do.call(glmnet, c(arguments, list(lambda = c(2 * lambda, lambda))))
  top <- max(glmnet(x, y, outcome$family, standardize = FALSE)$lambda)
  grid <- top * 10^seq(-0.01, -1.5, length.out = 15)
  cv <- do.call(cv.glmnet, c(arguments, list(lambda = grid, foldid = data$fold + 1)))
  list(
    relaxed = lapply(c(0, 0.5, 1), function(gamma) {
      coef <- tail(as.numeric(coef(relaxed, s = lambda, gamma = gamma)), ncol(X))
      list(gamma = gamma, coef = coef)
    }),
    grid = grid, lambda_min = cv$relaxed$lambda.min, gamma_min = cv$relaxed$gamma.min,
    deviance = do.call(pmin, lapply(cv$relaxed$statlist, function(curve) curve$cvm)),
    priority = fit_priority_lasso(outcome, FALSE),
    priority_cv_offset = fit_priority_lasso(outcome, TRUE)
  )
}

expected <- c(list(glmnet = format(packageVersion("glmnet")), lambda = lambda),
              lapply(outcomes, compute_expected))
jsonlite::write_json(expected, "glmnet.json", auto_unbox = TRUE, digits = 9)
