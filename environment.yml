# conda-forge has no Numba for Python 3.15, so the libraries come from pip.
name: infodirected
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
