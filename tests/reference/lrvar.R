# Prints lrvar.csv, the values that tests/test_long_run_cov.py compares with:
#     Rscript tests/reference/lrvar.R > tests/reference/lrvar.csv
library(sandwich)

# The same series as `reference_series` in the test, from a generator both languages can run.
n <- 3000
state <- 1
shocks <- matrix(0, n, 3)
for (t in 1:n) for (j in 1:3) {
  state <- (state * 16807) %% 2147483647
  shocks[t, j] <- state / 2147483647 - 0.5
}
x <- shocks
for (t in 3:n) {
  x[t, 1] <- 0.9 * x[t - 1, 1] + shocks[t, 1] - 0.4 * shocks[t - 1, 1]
  x[t, 2] <- 0.3 * x[t - 1, 1] - 0.5 * x[t - 1, 2] + shocks[t, 2]
  x[t, 3] <- shocks[t, 3] + 0.8 * shocks[t - 2, 3] + 0.5 * shocks[t, 1]
}
x <- x %*% diag(c(1, 7, 0.2)) + 10

kernels <- c(quadratic_spectral = "Quadratic Spectral", bartlett = "Bartlett", parzen = "Parzen")
rules <- list(andrews = bwAndrews, newey_west = bwNeweyWest, "6.5" = 6.5)
cat("rows,columns,kernel,bandwidth,prewhiten,lower_triangle\n")
for (shape in list(c(n, 3), c(150, 1))) for (k in names(kernels)) for (r in names(rules)) {
  for (p in 0:2) {
    part <- x[1:shape[1], 1:shape[2]]
    v <- if (k == "bartlett" && r == "newey_west") {
      lrvar(part, type = "Newey-West", prewhite = p, adjust = FALSE)
    } else {
      lrvar(part, prewhite = p, adjust = FALSE, kernel = kernels[[k]], bw = rules[[r]])
    }
    v <- as.matrix(v) * shape[1]
    values <- paste(sprintf("%.11g", v[upper.tri(v, diag = TRUE)]), collapse = " ")
    cat(paste(shape[1], shape[2], k, r, p, values, sep = ","), "\n", sep = "")
  }
}
