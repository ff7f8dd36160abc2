# Writes the synthetic R and SAS samples of this directory. Run it here, with haven and bit64.
library(haven)
days <- c(1.5, NA, 30, 0)
classes <- data.frame(
  id = 1:4,
  reads = bit64::as.integer64(c("8934888144", NA, "-5", "0")),
  age = labelled_spss(c(61, 999, 70, -3), na_values = 999, na_range = c(-Inf, -1)),
  stage = labelled_spss(c(1L, 2L, 9L, 1L), c(early = 1L, late = 2L, x = 9L), na_values = 9L),
  score = labelled(c(3, 99, tagged_na("a"), 5), c(Refused = 99, Absent = tagged_na("a"))),
  sex = labelled(c("f", "m", "f", NA), c(Female = "f", Male = "m")),
  smoker = addNA(factor(c("no", NA, "yes", "no"))),
  grade = ordered(c("II", "I", NA, "I")),
  visit = as.Date(c("2024-01-31", NA, "1960-02-29", "2024-03-01")),
  scan = as.POSIXct(c("2024-01-31 10:30:00", NA, NA, NA), tz = "UTC"),
  hours = as.difftime(days * 24, units = "hours"),
  weeks = as.difftime(c(2, NA, 1, 0), units = "weeks"),
  treated = c(TRUE, NA, FALSE, TRUE),
  protected = I(days),
  named = sort(c(4, 2, 3, 1))
)
classes$scaled <- scale(c(1, 3, NA, 5))
classes$pc <- matrix(1:8, 4, dimnames = list(NULL, c("a", "b")))
classes$outcome <- survival::Surv(c(5, 6, 7, 8), c(1, 0, 0, 1))
classes$nested <- list(1, 2:3, "a", NULL)
saveRDS(classes, "classes.rds")

cohort <- data.frame(age = c(61, 70), died = 0:1, row.names = c("P1", "P2"))
other <- data.frame(x = 1:3)
square <- function(x) x^2
seed <- 1
save(cohort, seed, square, file = "one_frame.RData", compress = "xz")
save(cohort, other, file = "two_frames.RData", compress = "bzip2", version = 2)
saveRDS(as.matrix(cohort), "matrix.rds")
saveRDS(list(1, 2), "list.rds")
suppressWarnings(write_sas(cohort, "cohort.sas7bdat"))
cohort$dose <- structure(c(1, 2), class = "packed_decimal")
saveRDS(cohort, "unknown_class.rds")
