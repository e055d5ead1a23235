version: "2"
defaults:
  auth: {type: bearer, env: REPLICA_TOKEN}  # which tells the service whom to strike
  allow_insecure_http: true
  timeout_ms: 4000
  circuit_breaker: {threshold: 5, reset_ms: 1000}
tools:
  - id: look
    tool:
      description: Look at a change.
      input_schema: {type: object, required: [change], properties: {change: {type: string}}}
    request:
      method: GET
      url: ${SERVICE_URL}/changes/{change}
      map: {path: {change: $.change}}
  - id: apply
    tool:
      description: Apply a change.
      input_schema: {type: object, required: [change], properties: {change: {type: string}}}
    request:
      method: POST
      url: ${SERVICE_URL}/changes/{change}
      map: {path: {change: $.change}}
    behavior:
      effect: side-effect
      confirmation: {required: true}
