notebook: fraud_cvqnn
description: >-
  The fraud notebook's training procedure on its own split. A squared norm below 1 is probability lost past the cutoff.
grid:
  cutoff: [2, 3, 4, 6]
  n_layers: [1, 2, 4]
parameters:
  recipes: notebook
  study_cutoffs: []
  details: false
metrics:
  notebook.accuracy: Validation accuracy
  notebook.auc: { label: Validation AUC, baseline: 0.5 }
  notebook.squared_norm: Mean squared norm
