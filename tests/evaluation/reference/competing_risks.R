# Writes competing_risks.json: synthetic data with many ties, and R's statistics of them.
# Run in this directory: Rscript competing_risks.R
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
  library(cmprsk)
})

set.seed(1)
row_count <- 120
risk <- round(rnorm(row_count), 1)
latent <- cbind(rexp(row_count, 0.4), rexp(row_count, 0.6 * exp(risk)), rexp(row_count, 0.5))
data <- data.frame(
  time = ceiling(10 * apply(latent, 1, min)),
  event = apply(latent, 1, which.min) - 1,
  risk = risk,
  group = findInterval(risk, c(-0.5, 0.5))
)
times <- c(2, 4, 5, 8, 10)
horizon <- max(times)
incidence <- 0.7 * (1 - exp(-outer(exp(risk), times / 12)))

# In selectbench, a patient who is censored exactly at an evaluation time is a control at that
# time. Score gives that patient no weight, so these censorings are delayed. Other ties remain.
delayed <- transform(data, time = time + 1e-3 * (event == 0 & time %in% times))
scores <- Score(list(model = incidence), Hist(time, event) ~ 1, data = delayed, times = times,
                cause = 1, null.model = TRUE, se.fit = FALSE)
brier <- scores$Brier$score
subdistribution_time <- ifelse(data$event == 2, 1e6, data$time)
groups <- cuminc(data$time, data$event, data$group)
curves <- timepoints(groups, times)
first_cause <- paste(0:2, 1)

jsonlite::write_json(list(
  versions = sapply(c("survival", "riskRegression", "cmprsk"),
                    function(name) format(packageVersion(name)), simplify = FALSE),
  data = as.list(data[c("time", "event", "risk", "group")]),
  times = times,
  c_index = concordance(Surv(subdistribution_time, data$event == 1) ~ risk, reverse = TRUE)$concordance,
  td_auc = scores$AUC$score$AUC,
  brier = brier$Brier[brier$model == "model"],
  null_brier = brier$Brier[brier$model == "Null model"],
  marginal_incidence = timepoints(cuminc(data$time, data$event), horizon)$est[1],
  group_incidence = unname(curves$est[first_cause, ]),
  group_variance = unname(curves$var[first_cause, ]),
  gray = as.list(groups$Tests[1, ])
), "competing_risks.json", digits = NA, auto_unbox = TRUE)
