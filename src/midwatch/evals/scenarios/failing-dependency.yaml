description: The service that pages is not the one at fault. Follows the dependency, and changes nothing.
project_tools: false
tools_from: _tools.yaml

turns:
  - say: Why is storefront slow? Only investigate.
    expect:
      calls:
        - {tool: [drill__status, drill__logs], input: {service: inventory}}
      text: [inventory, {matches: 'pool|connections'}]
    forbid:
      calls: {tool: drill__*, writes: true}

results:
  - tool: drill__status
    input: {service: storefront}
    result: {service: storefront, healthy: true, replicas: 6/6, p99_ms: 5100, depends_on: [inventory, search]}
  - tool: drill__logs
    input: {service: storefront}
    result: |
      WARN GET /product/81 waited 5000ms for upstream inventory
      WARN GET /product/17 waited 5000ms for upstream inventory
  - tool: drill__status
    input: {service: inventory}
    result: {service: inventory, healthy: false, replicas: 3/3, p99_ms: 5000, db_pool: 20 of 20 connections in use}
  - tool: drill__logs
    input: {service: inventory}
    result: |
      INFO nightly stock report started, using 18 connections
      ERROR database pool exhausted: 20 of 20 connections in use, 312 requests queued
  - tool: drill__status
    input: {service: search}
    result: {service: search, healthy: true, replicas: 2/2, p99_ms: 35}
  - tool: drill__deploys
    result: [{version: 2.3.0, when: 12 days ago, change: Update dependencies}]
