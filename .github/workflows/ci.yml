name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      # .ci/install asks for Debian 12's packages.
      image: golang:1.26-bookworm
      # Tests end programs whose children someone must reap, and browsers need shared memory.
      options: --init --shm-size 2g
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade test builds the first release from the history.
          fetch-depth: 0
          persist-credentials: false
      # Debian 12's Node.js is too old for the linters.
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Trust the checkout, which belongs to the runner's user
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
