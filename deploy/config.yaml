# The image's config. Add your channels, approvers and skills to a copy, and mount it at /config/config.yaml.
# The model is chosen by the key in the environment, such as ANTHROPIC_API_KEY.

ui:
  host: 0.0.0.0

state:
  filesystem:
    path: /data/state

learning:
  memory:
    filesystem:
      path: /data/memory

store:
  url: ${MIDWATCH_STORE_URL:-}   # unset, it is SQLite in /data/state
  secret_key: ${MIDWATCH_SECRET_KEY:-}
