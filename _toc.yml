# A page is book/NAME.md, or else the run of notebooks/NAME.ipynb. The front page is notebooks/findings.ipynb.
format: jb-book
root: index
parts:
  - caption: Credit risk
    chapters:
      - file: credit_explore
      - file: credit_qsvm
      - file: credit_fair
  - caption: Iris
    chapters:
      - file: iris_ova_random
      - file: iris_ova_trained
      - file: iris_ova_jax
      - file: iris_fair
  - caption: Card fraud
    chapters:
      - file: fraud_cvqnn
      - file: fraud_fair
  - caption: Going further
    chapters:
      - file: suite
      - file: positive_controls
      - file: variational
      - file: your_data
      - file: audit
      - file: hardware
      - file: sweep
      - file: speed
  - caption: Background
    chapters:
      - file: methods
      - file: glossary
      - file: references
  - caption: Manual
    chapters:
      - file: manual/index
      - file: manual/your-data
      - file: manual/audit
      - file: manual/running
      - file: manual/sweeps
      - file: manual/library
      - file: manual/comparing
      - file: manual/photonic
      - file: manual/own-circuits
      - file: manual/hardware
      - file: manual/dask-and-gpus
      - file: manual/speed
      - file: manual/limits
      - file: manual/troubleshooting
      - file: manual/stored-formats
      - file: manual/data-credits
      - file: manual/architecture
      - file: manual/api
