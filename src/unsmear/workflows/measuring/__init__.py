"""From a data set and its variations to histograms, covariances and verdicts."""
