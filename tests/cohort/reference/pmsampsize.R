# Writes pmsampsize.tsv: Rscript pmsampsize.R > pmsampsize.tsv (pmsampsize 1.1.3).
# `value` is the prevalence, the fraction of rows with an event, or the coefficient of variation.
library(pmsampsize)
cases <- expand.grid(
  parameters = c(1, 3, 24, 2000), value = c(0.0312, 0.174, 0.62), r_squared = c(0.15, 0.55),
  type = c("binary", "survival", "continuous"), stringsAsFactors = FALSE
)
compute_size <- function(parameters, value, r_squared, type) {
  arguments <- switch(type,
    binary = list("b", nagrsquared = r_squared, prevalence = value),
    survival = list("s", nagrsquared = r_squared, rate = value / 2, meanfup = 2, timepoint = 1),
    continuous = list("c", rsquared = r_squared, intercept = 10, sd = 10 * value)
  )
  capture.output(result <- do.call(pmsampsize, c(arguments, parameters = parameters)))
  result$sample_size
}
cases$size <- do.call(mapply, c(compute_size, cases))
write.table(cases, sep = "\t", quote = FALSE, row.names = FALSE)
