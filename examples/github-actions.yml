# Save as .github/workflows/chaos.yml, and point it at your own tests.
name: chaos

on: [push, pull_request]

permissions:
  contents: read

jobs:
  chaos:
    runs-on: ubuntu-latest
    env:
      # This project's git URL. The name alone would install another package from PyPI.
      AGENTIC_CHAOS_URL: git+https://github.com/OWNER/agentic-chaos
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: python -m pip install "agentic-chaos[pytest] @ $AGENTIC_CHAOS_URL"
      # Ubuntu forbids the user namespaces that explore's private sandbox needs.
      - name: Allow the private sandbox
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Test under chaos
        run: >-
          python -m pytest examples/test_resilience.py
          --chaos --chaos-contract no_retry_storm:10 --chaos-report-dir chaos-reports
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: chaos-reports
          path: chaos-reports
