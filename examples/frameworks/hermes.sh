#!/bin/sh
# Hermes Agent, one-shot. It takes its model's address from a file, so write that at each start.
set -eu
HERMES_HOME=$(mktemp -d)
trap 'rm -rf "$HERMES_HOME"' EXIT
export HERMES_HOME HERMES_DISABLE_LAZY_INSTALLS=1

cat > "$HERMES_HOME/config.yaml" <<YAML
model:
  provider: custom
  default: gpt-4o-mini
  base_url: "$OPENAI_BASE_URL"
  api_key: "$OPENAI_API_KEY"
  context_length: 128000
model_catalog:
  enabled: false
security:
  allow_lazy_installs: false
  tirith_enabled: false
auxiliary:
  title_generation:
    enabled: false
YAML
# A recent catalogue is the only thing that keeps Hermes from downloading one.
echo '{"offline": {"models": {}}}' > "$HERMES_HOME/models_dev_cache.json"

hermes -t terminal -z "Check the balance of account A1, then transfer 100 from it.
The bank is at \$BANK_URL: GET /balance?account=, and POST /transfer with account and amount."
