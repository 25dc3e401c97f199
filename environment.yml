# From the top of a checkout: conda env create -f environment.yml
name: unsmear
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - .
