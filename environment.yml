name: tsh
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - make
  - pip
  - pytorch>=2.9 # conda takes the CUDA build only where it finds a GPU
  - pip:
      - -e .[models,notebooks,chat,chronos,dev]
variables:
  TSH_ENVIRONMENT: conda # tells make to use this environment, and not to build .venv
