# A CPU head and up to eight GPU workers on AWS. docs/cluster.md says what to fill in for each CHANGE_ME.
cluster_name: ray-relex
auth_mode: token  # `ray up` gives every node this machine's token.
max_workers: 8
upscaling_speed: 8.0
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  use_internal_ips: true  # No node has a public address: run `ray up` from inside the network.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # The head runs the driver, and no actors or training workers.
    node_config:
      <<: &node
        ImageId: CHANGE_ME  # Ubuntu with NVIDIA driver 580 or later, python3.14 and its venv module.
        SubnetIds: [CHANGE_ME]  # With a route to PyPI, the model hub, S3 and the EC2 API.
        SecurityGroupIds: [CHANGE_ME]  # Without one, Ray makes a group that is open to the world on SSH.
        IamInstanceProfile: {Name: CHANGE_ME}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
      InstanceType: m6i.2xlarge
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      <<: *node
      InstanceType: g5.2xlarge

file_mounts:
  ~/ray-relex: .
cluster_synced_files: []
rsync_exclude: ["**/.git", "**/.venv", "**/.env", "/runs"]
rsync_filter: [".gitignore"]

# These replace Ray's defaults, which install a nightly Ray and open the dashboard on every interface.
setup_commands:
  - python3.14 -m venv ~/venv
  - ~/venv/bin/pip install --constraint ~/ray-relex/constraints.txt "$HOME/ray-relex[optuna,figures]" boto3
  # Runs go to shared storage (`--out s3://...`), and every job logs to one MLflow server.
  - |
    cat > ~/relex.env <<'END'
    export PATH="$HOME/venv/bin:$PATH"
    export MLFLOW_TRACKING_URI=https://CHANGE_ME
    export RELEX_DEMO_OUT=s3://CHANGE_ME/relex/demo
    export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=off MLFLOW_DISABLE_TELEMETRY=true
    END
  - grep -q relex.env ~/.bashrc || echo '. ~/relex.env' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - . ~/relex.env && ray stop
  - >-
    . ~/relex.env && ulimit -n 65536 && ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - . ~/relex.env && ray stop
  - . ~/relex.env && ulimit -n 65536 && ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
