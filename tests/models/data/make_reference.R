# Simulate the data of test_r_reference.py, and fit it with cmprsk, riskRegression, survival and rms.
# Run in this directory: Rscript make_reference.R
suppressPackageStartupMessages({
  library(cmprsk)
  library(jsonlite)
  library(prodlim)
  library(riskRegression)
  library(rms)
  library(survival)
})
set.seed(1)
n <- 200
data <- data.frame(
  age = round(rnorm(n, 60, 10), 2),
  marker = round(rlnorm(n), 3),
  stage = sample(c("I", "II", "III"), n, replace = TRUE, prob = c(0.5, 0.3, 0.2))
)
eta <- with(data, 0.6 * log(marker) + 0.5 * (stage == "III"))
latent_times <- cbind(runif(n, 0, 3), rexp(n, 0.6 * exp(eta)), rexp(n, 0.5 * exp((data$age - 60) / 20)))
data$event <- apply(latent_times, 1, which.min) - 1
data$time <- round(apply(latent_times, 1, min), 6)
data$tied_time <- ceiling(8 * data$time) # Every kind of tie: event, competing event and censoring.
data$case <- rbinom(n, 1, plogis(eta))
write.csv(data, "data.csv", row.names = FALSE)
X <- model.matrix(~ age + marker + stage, data)[, -1]
rows <- 1:6

# Each row of a result is an estimate and the bounds of its 95% interval.
tabulate_ratios <- function(coef, covariance) {
  exp(unname(coef + outer(sqrt(diag(covariance)), qnorm(c(0.5, 0.025, 0.975)))))
}
evaluate_steps <- function(step_times, values, times) {
  t(unname(rbind(0, as.matrix(values))[findInterval(times, step_times) + 1, , drop = FALSE]))
}
# The first cause's incidence as a product of matrix exponentials, one for each observed time.
integrate_hazards <- function(models, observed_times, times) {
  jumps <- lapply(models, function(model) {
    hazard <- predictCox(model, observed_times, data[rows, ], type = "cumhazard")$cumhazard
    diff(rbind(0, t(hazard)))
  })
  incidence <- sapply(rows, function(row) {
    transitions <- Map(function(first, second) {
      as.matrix(Matrix::expm(Matrix::Matrix(rbind(c(-first - second, first, second), 0, 0))))
    }, jumps[[1]][, row], jumps[[2]][, row])
    sapply(Reduce(`%*%`, transitions, accumulate = TRUE), function(product) product[1, 2])
  })
  evaluate_steps(observed_times, incidence, times)
}
fit_competing_risks <- function(time, times) {
  data$time <- time
  fine_gray <- crr(time, data$event, X, gtol = 1e-13, maxiter = 100)
  curves <- predict(fine_gray, X[rows, ])
  causes <- CSC(Hist(time, event) ~ age + marker + stage, data, eps = 1e-11)
  list(
    times = times,
    aalen_johansen = unname(timepoints(cuminc(time, data$event), times)$est[1, ]),
    fine_gray = list(
      ratios = tabulate_ratios(fine_gray$coef, fine_gray$var),
      incidence = evaluate_steps(curves[, 1], curves[, -1], times)
    ),
    cause_specific_cox = list(
      ratios = unname(lapply(causes$models, function(model) tabulate_ratios(coef(model), vcov(model)))),
      cumulative_hazard = unname(lapply(causes$models, function(model) {
        predictCox(model, times, data[rows, ], type = "cumhazard")$cumhazard
      })),
      product_limit_incidence = predictRisk(causes, data[rows, ], times, cause = 1),
      mean_product_limit_incidence = colMeans(predictRisk(causes, data, times, cause = 1)),
      incidence = integrate_hazards(causes$models, sort(unique(time)), times)
    )
  )
}

fit_splines <- function() {
  formula <- ~ rcs(age, 4) + rcs(marker, 4) + stage
  logistic <- glm(update(formula, case ~ .), binomial, data, epsilon = 1e-13)
  cox <- coxph(update(formula, Surv(tied_time, event == 1) ~ .), data, eps = 1e-11)
  terms <- rcs(data$marker, 4)
  knots <- attr(terms, "parms")
  quartiles <- quantile(data$marker, c(0.25, 0.75))
  contrast <- diff(rcspline.eval(quartiles, knots, inclx = TRUE)) / diff(quartiles)
  index <- grep("marker", names(coef(logistic)))
  covariance <- solve(crossprod(model.matrix(logistic) * sqrt(fitted(logistic) * (1 - fitted(logistic)))))
  list(
    knots = knots,
    logistic_coef = unname(coef(logistic)),
    cox_coef = unname(coef(cox)),
    probability = unname(fitted(logistic)[rows]),
    interquartile_ratio = tabulate_ratios(
      drop(contrast %*% coef(logistic)[index]), contrast %*% covariance[index, index] %*% t(contrast)
    )
  )
}

packages <- c("cmprsk", "riskRegression", "rms", "survival")
reference <- list(
  versions = sapply(packages, function(name) as.character(packageVersion(name)), simplify = FALSE),
  time = fit_competing_risks(data$time, c(0.25, 0.5, 1)),
  tied_time = fit_competing_risks(data$tied_time, c(2, 4, 8)),
  splines = fit_splines()
)
write_json(reference, "reference.json", digits = I(11), auto_unbox = TRUE, pretty = TRUE)
