name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      # The last version is the default one. `make check-wheel` finds the other.
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.15
            3.11
      - run: .ci/run

  clang:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: sudo apt-get update && sudo apt-get install --yes clang libomp-dev
      - run: make test
        env:
          CC: clang

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install "cibuildwheel>=4,<5" "pip>=25.1"
      - run: python -m cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
          if-no-files-found: error
      - run: python -m pip install --group test dist/*.whl
      # The wheel's package comes before the checkout's, which is not compiled.
      - run: |
          python -m zipfile --extract dist/*.whl build/wheel/lib
          python -m pytest --numprocesses auto --dist worksteal \
            --override-ini "pythonpath=build/wheel/lib ."
        env:
          PYTHONSAFEPATH: "1"
