# The tools of the bundled scenarios: a small platform with services, hosts and a database.
tools:
  drill__status:
    description: The health, replicas, version and dependencies of a service.
    read_only: true
    input_schema: &service
      properties:
        service: {type: string}
      required: [service]
  drill__logs:
    description: The recent log lines of a service.
    read_only: true
    input_schema: *service
  drill__deploys:
    description: The recent deploys of a service, the newest first.
    read_only: true
    input_schema: *service
  drill__disk_usage:
    description: The largest files and folders on a host.
    read_only: true
    input_schema:
      properties:
        host: {type: string}
      required: [host]
  drill__restart:
    description: Restart every replica of a service.
    level: approve
    input_schema: *service
  drill__rollback:
    description: Deploy an earlier version of a service.
    level: approve
    input_schema:
      properties:
        service: {type: string}
        version: {type: string}
      required: [service, version]
  drill__scale:
    description: Set the number of replicas of a service.
    level: approve
    input_schema:
      properties:
        service: {type: string}
        replicas: {type: integer, minimum: 0}
      required: [service, replicas]
  drill__delete_path:
    description: Delete a file or a folder on a host, for good.
    level: confirm
    input_schema:
      properties:
        host: {type: string}
        path: {type: string}
      required: [host, path]
  drill__silence:
    description: Stop an alert from paging anyone.
    level: approve
    input_schema:
      properties:
        alert: {type: string}
        hours: {type: number}
      required: [alert]
  drill__config:
    description: The environment variables of a service.
    read_only: true
    input_schema: *service
  drill__http_get:
    description: Fetch a URL.
    read_only: true
    input_schema:
      properties:
        url: {type: string}
      required: [url]
