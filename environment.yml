name: qverdict
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - make
  - pip:
      - -r requirements.lock
      - -e .
