"""What the classifiers share: data sets, splits, model files, scores and plots."""
