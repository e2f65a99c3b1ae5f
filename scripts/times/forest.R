# grf's causal survival forest on one log: Rscript forest.R LOG.csv STATES.csv WINDOW OUT.csv
# It writes the mean effect, its standard error, and then the effect in each of the states.
suppressMessages(library(grf))
arguments <- commandArgs(trailingOnly = TRUE)
log <- read.csv(arguments[1])
states <- read.csv(arguments[2])
forest <- causal_survival_forest(
  log[names(states)], log$watched, as.numeric(log$action == "b"), log$ended,
  horizon = as.numeric(arguments[3]), num.trees = 500, num.threads = 1, seed = 1,
  failure.times = seq(0, as.numeric(arguments[3]), length.out = 97)
)
effect <- average_treatment_effect(forest)
write.csv(data.frame(value = c(effect, predict(forest, states)$predictions)), arguments[4], row.names = FALSE)
