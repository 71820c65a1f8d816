notebook: credit_qsvm
description: >-
  The credit study's quantum SVM on its own split, with one qubit for each principal component.
  The bandwidth multiplies the inputs; the study left it at 1.
  F1 counts good credits as positive, so the dummy baseline, which approves everyone, already scores high.
grid:
  n_components: [4, 8]
  bandwidth: [0.001, 0.01, 0.1, 1]
parameters:
  mode: quantum
  details: false
metrics:
  quantum.auc: { label: Test AUC, baseline: everyone.auc }
  quantum.f1: { label: Test F1, baseline: everyone.f1 }
