name: native

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Each artifact is a folder for `tickmind package --library`.
  library:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, platform: linux }
          - { os: ubuntu-latest, platform: linux-arm64 }
          - { os: windows-latest, platform: windows }
          - { os: macos-latest, platform: macos }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      TICKMIND_BUILD_CACHE: ${{ github.workspace }}/build
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: |
            build/sources-*
            build/dependencies-*
          key: ${{ matrix.platform }}-${{ hashFiles('native/cmake/dependencies/*', 'src/tickmind/package/*.py', 'pyproject.toml') }}
      - run: python -m pip install ".[package]"
      - id: build
        run: |
          folder=$(python -m tickmind.package library ${{ matrix.platform }})
          echo "folder=$folder" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: tickmind-${{ matrix.platform }}
          path: ${{ steps.build.outputs.folder }}
          if-no-files-found: error
