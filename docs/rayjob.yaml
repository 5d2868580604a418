# A KubeRay job that trains on eight GPU workers. cluster.md says what to fill in for each CHANGE_ME.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: relex-train
spec:
  entrypoint: >-
    relex train --labeled s3://CHANGE_ME/seeds.csv --unlabeled s3://CHANGE_ME/pool --out s3://CHANGE_ME/runs/first
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # A new attempt resumes in the same folder.
  rayClusterSpec:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}  # The head runs the driver alone.
      template:
        spec:
          serviceAccountName: &account CHANGE_ME  # One that can use the bucket.
          containers:
            - name: head
              image: &image CHANGE_ME  # Python 3.14, with `pip install --constraint constraints.txt .`
              env: &environment
                - {name: MLFLOW_TRACKING_URI, value: "https://CHANGE_ME"}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - {name: RAY_USAGE_STATS_REPORT_URL, value: "off"}
              resources:
                limits: {cpu: "8", memory: 32Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 8
        minReplicas: 8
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
                  limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
