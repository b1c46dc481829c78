# Usage: Rscript pca.R INPUT_FOLDER OUTPUT_CSV COMPONENTS
arguments <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(Matrix::readMM(file.path(arguments[1], "counts.mtx")))  # spots x genes
spots <- read.csv(file.path(arguments[1], "spots.csv"))                     # spot, x, y

logged <- log1p(1e4 * counts / pmax(rowSums(counts), 1))
varying <- apply(logged, 2, sd) > 0
embedding <- prcomp(logged[, varying], scale. = TRUE, rank. = as.integer(arguments[3]))$x

rownames(embedding) <- spots$spot
write.csv(embedding, arguments[2])
