# This site's party: "coordinator" for the label holder, or a worker's name in the job.
party: ""
# The text of the job file that all sites share. Give it with --set-file job=job.toml.
job: ""

image:
  # Where you pushed the image.
  repository: cotangent
  # By default, the chart's version.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Names of Secrets that exist already.
secrets:
  # Its entry `key` is the file that `cotangent keygen` wrote.
  key: ""
  # For a coordinator that serves: its entry `token` is what callers must give.
  token: ""
  # If traffic must leave through a proxy: its entry `url` is that proxy's, as in http://USER:PASSWORD@HOST:PORT.
  proxy: ""

# The PersistentVolumeClaim that holds this party's tables. It is mounted read-only at /data.
data:
  claim: ""

# The volume for models, checkpoints and the ledger. It outlives the release.
state:
  # A claim that exists already. Without one, the chart makes one as follows.
  claim: ""
  size: 5Gi
  storageClass: ""
  # With ReadWriteOnce, the release's pods keep to one node. With ReadWriteMany, the data claim must be shared too.
  accessMode: ReadWriteOnce

# The volume for what does not fit in a pod's memory. It should be on a disk of the node's own.
spill:
  emptyDir: {}

train:
  enabled: true
  # It names the Job and the model's folder. To train again, give a new name. Quote one that is a number.
  run: first
  # The table's path on the data volume. Only a worker without a table leaves it empty.
  table: ""
  # The port that the coordinator's Service opens for training. A worker dials the job's `address`, or else this one.
  port: 7700
  address: ""
  # How often a failed pod is replaced. A partner's restart may cost one.
  retries: 20
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

# Scores a table in parts, each in a pod of its own at every site.
predict:
  enabled: false
  # It names the Job and the folder of the scores. To score again, give a new name.
  name: first
  # The `train.run` whose model scores.
  run: first
  # The table's path on the data volume.
  table: ""
  # Every site must have as many parts, and should run as many at once. By default all run at once.
  parts: 1
  parallel: 0
  # The port that the coordinator's Service opens for the parts, and for a worker the HOST:PORT that leads to it.
  port: 7702
  address: ""
  # How often one part's failed pod is replaced.
  retries: 5
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

serve:
  enabled: false
  # The `train.run` whose model is served.
  run: first
  # The table's path on the data volume. A coordinator needs none if requests give their columns.
  table: ""
  # The coordinator's replicas. A worker runs one pod, which keeps a link to each of so many.
  replicas: 2
  # The port that the coordinator's Service opens for serving, and for a worker the HOST:PORT that leads to it.
  port: 7701
  address: ""
  deadlineMs: 500
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 2Gi}

# A worker that takes whatever its coordinator starts. It takes the place of `train` and `serve`, but for `serve.replicas`.
standing:
  enabled: false
  # The table's path on the data volume.
  table: ""
  # Without a relay: the coordinator's HOST:PORT for training, and the one for serving. By default, the job's `address`.
  addresses: []
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

# The coordinator's Services for its partners' links: one for each of training, scoring and serving. A job with a relay needs none.
links:
  type: LoadBalancer
  annotations: {}
  # An address that you have reserved, if your cloud takes it here and not in an annotation.
  loadBalancerIP: ""
  # The partners' addresses, as CIDRs. Empty means any.
  loadBalancerSourceRanges: []
  # Many balancers hide a partner's address from `networkPolicy.partners` unless this is Local.
  externalTrafficPolicy: ""
  # The Service for serving takes these `annotations` or this `loadBalancerIP`, if given, in place of those above.
  serve: {}
  # The same for scoring.
  predict: {}
  # One Service with every port, and so one address. It needs a balancer that checks each port by itself.
  combined: false

# The lists hold a NetworkPolicy's peers.
networkPolicy:
  enabled: true
  # Who may dial the coordinator, or where a worker or a relayed coordinator may dial. Empty means any address.
  partners: []
  # With `secrets.proxy`, the one port that the pods may dial.
  proxyPort: 3128
  # Who may ask for scores. This is every pod of the namespace.
  callers:
    - podSelector: {}

nodeSelector: {}
tolerations: []
affinity: {}
