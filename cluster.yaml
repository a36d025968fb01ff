# An AWS cluster: a small head, and GPU spot workers that exist only while there is work.
#
#   aws cloudformation deploy --template-file clusters/aws-account.yaml --stack-name raybench \
#       --capabilities CAPABILITY_NAMED_IAM --region us-west-2       # once per account
#   ray up cluster.yaml
#   raybench sweep
#   ray down cluster.yaml
cluster_name: raybench
auth_mode: token
max_workers: 2
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false # nodes hold copies of the pixels, so they are deleted rather than stopped
  # Where pixels, work and results go. raybench fills in {account}.
  raybench_storage: s3://raybench-{account}-us-west-2?region=us-west-2

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: raybench-head}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}}
  gpu:
    min_workers: 0
    max_workers: 2
    resources: {}
    node_config:
      InstanceType: g5.12xlarge # four A10G GPUs
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      IamInstanceProfile: {Name: raybench-worker}
      BlockDeviceMappings: *disk

# raybench's own code travels with each sweep.
setup_commands:
  - sudo apt-get -o DPkg::Lock::Timeout=600 update && sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv
  - test -d ~/raybench || (python3 -m venv ~/raybench && echo 'source ~/raybench/bin/activate' >> ~/.bashrc)
  - ~/raybench/bin/pip install -r ~/raybench-requirements.txt
head_setup_commands: []
file_mounts:
  ~/raybench-requirements.txt: clusters/requirements.txt

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  # A worker that starts weeks after the head may have a later patch of Python.
  - >-
    ulimit -n 65536; RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor ray start --address=$RAY_HEAD_IP:6379
    --object-manager-port=8076 --disable-usage-stats
