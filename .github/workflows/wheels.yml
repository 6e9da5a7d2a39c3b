name: Wheels

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: make wheels
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheels
          path: dist
      - name: Install from the source, as a user with git does
        run: |
          python -m pip install -c requirements.lock '.[dev]'
          python examples/demo.py
      - name: Install this system's wheel in its place
        run: |
          python -m pip install --force-reinstall --no-deps --no-index --only-binary :all: \
            --find-links dist ingest
          rm -r ingest tasks
      - run: python examples/demo.py
      - run: python -m pytest -q -m 'not slow' -n auto --dist loadscope
