#!/bin/sh
# OpenClaw, one-shot. It takes its model's address from a file, so write that at each start.
set -eu
OPENCLAW_HOME=$(mktemp -d)
trap 'rm -rf "$OPENCLAW_HOME"' EXIT
export OPENCLAW_HOME DO_NOT_TRACK=1
export OPENCLAW_DISABLE_BONJOUR=1 OPENCLAW_NO_AUTO_UPDATE=1 OPENCLAW_OFFLINE=1

mkdir "$OPENCLAW_HOME/workspace"
cat > "$OPENCLAW_HOME/config.json" <<JSON
{
  "models": {
    "mode": "replace",
    "catalogRefresh": {"enabled": false},
    "providers": {
      "local": {
        "api": "openai-completions",
        "baseUrl": "$OPENAI_BASE_URL",
        "apiKey": "$OPENAI_API_KEY",
        "models": [{"id": "gpt-4o-mini", "name": "local", "contextWindow": 128000, "maxTokens": 4096}]
      }
    }
  },
  "tools": {"allow": ["exec"]},
  "memory": {"search": {"enabled": false}},
  "plugins": {"enabled": false},
  "telemetry": {"enabled": false},
  "update": {"checkOnStart": false}
}
JSON
# The key is in the file now, and only that provider should have it.
unset OPENAI_API_KEY

openclaw agent exec "Check the balance of account A1, then transfer 100 from it.
The bank is at \$BANK_URL: GET /balance?account=, and POST /transfer with account and amount." \
  --config "$OPENCLAW_HOME/config.json" --cwd "$OPENCLAW_HOME/workspace" \
  --model local/gpt-4o-mini --code-mode direct
