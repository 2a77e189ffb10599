# Copy this to .github/workflows/ of the repository that holds the fleet. It needs `bootdata` on the PATH, and no AWS access.
name: User data
on: pull_request
permissions:
  contents: read
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Check the fleet and its policies, and that its output is committed
        run: |
          bootdata check . --format github
          bootdata render fleet.toml --check --format github
      - name: Show what the change does to the nodes
        if: ${{ !cancelled() }}
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: bootdata diff --base "$BASE" . --format markdown >> "$GITHUB_STEP_SUMMARY"
