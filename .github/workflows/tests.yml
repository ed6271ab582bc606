name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      OMP_NUM_THREADS: 1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      # PyPI's build for Linux brings several GB of CUDA, which the runner has no room or use for.
      - if: runner.os == 'Linux'
        run: pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: pip install -e ".[dev]"
      - if: runner.os == 'Linux'
        run: ruff check . && ruff format --check . && mypy && lint-imports
      # The real data aren't in the repository, so the tests that need them skip.
      - run: pytest --numprocesses auto --dist worksteal -m "not gpu"
