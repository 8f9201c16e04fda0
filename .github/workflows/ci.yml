name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          # .ci/run installs the package from this clone, as from a git URL.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          # The oldest line that the package allows.
          node-version: 20
          cache: npm
      - run: .ci/run
