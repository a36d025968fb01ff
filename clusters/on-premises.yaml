# Your own machines, reached over SSH. Copy this to cluster.yaml, fill in the addresses, the user and the
# storage, then run `ray up cluster.yaml` and `raybench sweep`. Each machine needs rsync, and all need the same
# minor version of Python, such as 3.12.
cluster_name: raybench
auth_mode: token

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
  # An S3-compatible server, whose credentials are in ~/.aws on every machine. Leave this out to use --out
  # itself, if that is a folder that all machines mount at the same path.
  raybench_storage: s3://raybench?endpoint_override=192.0.2.1:9000&scheme=https&region=us-east-1

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/id_ed25519

# raybench's own code travels with each sweep.
setup_commands:
  - test -d ~/raybench || (python3 -m venv ~/raybench && echo 'source ~/raybench/bin/activate' >> ~/.bashrc)
  - ~/raybench/bin/pip install -r ~/raybench-requirements.txt
file_mounts:
  ~/raybench-requirements.txt: clusters/requirements.txt

head_start_ray_commands:
  - ray stop
  # The newer autoscaler counts the head as a worker here, and would leave one machine unused.
  - >-
    RAY_enable_autoscaler_v2=0 ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
