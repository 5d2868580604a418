# A job for KubeRay 1.6 or later, which grows from no workers to eight with a GPU each.
# cluster.md says what to fill in for each CHANGE_ME.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: relex-train
spec:
  # A job cannot see KubeRay's worker groups, so it is told that GPUs can be had.
  entrypoint: >-
    relex train --labeled s3://CHANGE_ME/seeds.csv --unlabeled s3://CHANGE_ME/pool --out s3://CHANGE_ME/runs/first
    --set cluster.gpu=true
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # A new attempt resumes in the same folder.
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay makes the token, and gives it to the pods and the submitter.
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 600}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}  # The head runs the driver alone.
      template:
        spec:
          serviceAccountName: &account CHANGE_ME  # One that exists, and can use the bucket.
          containers:
            - name: head
              image: &image CHANGE_ME  # Python 3.14 and bash, with `pip install --constraint constraints.txt .`
              env: &environment
                - {name: MLFLOW_TRACKING_URI, value: "https://CHANGE_ME"}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: "off"}
              resources:
                limits: {cpu: "8", memory: 32Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: *account
            containers:
              - name: worker
                image: *image
                env: *environment
                resources:
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}  # On nodes with driver 580 or later.
