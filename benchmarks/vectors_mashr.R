# mashr as its vignettes recommend: canonical and data-driven covariances.
# Rscript vectors_mashr.R FOLDER reads x, se, correlation, new_x and new_se from CSV files there,
# and writes the posterior means, then the seconds taken and the mean held-out log likelihood.
suppressMessages(library(mashr))
folder <- commandArgs(TRUE)[1]
path <- function(name) file.path(folder, paste0(name, ".csv"))
read <- function(name) unname(as.matrix(read.csv(path(name), header = FALSE)))
write <- function(x, name) write.table(x, path(name), sep = ",", row.names = FALSE, col.names = FALSE)

correlation <- read("correlation")
data <- mash_set_data(read("x"), read("se"), V = correlation)
seconds <- system.time({
  strong <- get_significant_results(mash_1by1(data), 0.05)
  strong <- head(strong, 1000)
  learnt <- if (length(strong) > 20) cov_ed(data, cov_pca(data, min(5, ncol(data$Bhat)), strong), strong)
  fit <- mash(data, c(learnt, cov_canonical(data)), verbose = FALSE)
})[["elapsed"]]
write(get_pm(fit), "means")

prior <- get_fitted_g(fit)
new <- mash_set_data(read("new_x"), read("new_se"), V = correlation)
write(c(seconds, mean(mash_compute_vloglik(prior, new))), "scores")
