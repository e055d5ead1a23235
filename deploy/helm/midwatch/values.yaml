image:
  # Build the Dockerfile, and push it where your cluster can pull it.
  repository: ""
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret of yours. Its keys become the environment: ANTHROPIC_API_KEY, SLACK_BOT_TOKEN and so on.
secret: midwatch

# config.yaml. Write ${NAME} for what is in the Secret.
config: {}

# With true, the store is the PostgreSQL at MIDWATCH_STORE_URL, under MIDWATCH_SECRET_KEY. Both are in the Secret.
postgresql: false

# More than one needs PostgreSQL.
replicas: 1

# The volume for SQLite and memory. With PostgreSQL there is none. It outlives `helm uninstall`.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

rbac:
  create: true
  # Only these, and no nodes. With none, the whole cluster.
  namespaces: []
  # Lets approved calls scale, restart, roll back and change workloads, delete pods and cordon nodes.
  write: false
  extraRules: []

serviceAccount:
  annotations: {}

ingress:
  # With a host, there is an Ingress for the API and the console.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

resources:
  requests: {cpu: 100m, memory: 512Mi}
  limits: {memory: 2Gi}

# For skills, tool files or certificates. A volume at /config/skills is found without more config.
extraVolumes: []
extraVolumeMounts: []
extraEnv: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
