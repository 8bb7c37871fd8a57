# Prints the CPU seconds of one C5.0 tree, then its answers.
# Arguments: a folder, the repeats, the number of test rows and the number of classes.
# It calls the C library, and takes off the time of a run that reads the rows but cannot split.
suppressMessages(library(C50))
arguments <- commandArgs(TRUE)
sizes <- as.integer(arguments[-1])
text <- function(name) {
  path <- file.path(arguments[1], name)
  readChar(path, file.size(path), useBytes = TRUE)
}
names <- text("names")
rows <- text("train")
fit <- function(min_cases) {
  .C("C50", names, rows, "", FALSE, FALSE, 0L, 1L, FALSE, 0, 1L, 0L, 0.25, min_cases, FALSE, TRUE,
     tree = "", rules = "", output = "", PACKAGE = "C50")$tree
}
seconds <- matrix(0, sizes[1], 2)
for (run in seq_len(sizes[1])) {
  seconds[run, 1] <- sum(system.time(tree <- fit(2L))[1:2])
  seconds[run, 2] <- sum(system.time(fit(1000000L))[1:2])
}
answers <- .C("predictions", text("test"), names, tree, "", "", answers = integer(sizes[2]),
              double(sizes[2] * sizes[3]), 0L, "", PACKAGE = "C50")$answers
cat(min(seconds[, 1]) - min(seconds[, 2]), answers - 1, sep = "\n")
