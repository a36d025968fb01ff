"""The cluster files, choosing where a sweep runs, and a real cluster. slow/ssh_cluster.py launches one over SSH."""

import platform
import re
import shutil
import subprocess
import sys
import tomllib

import boto3
import pytest
import ray
import yaml
from faults import assert_undisturbed
from moto import mock_aws
from namespaces import isolated
from packaging.requirements import Requirement
from ray._private.utils import check_version_info
from ray.autoscaler._private import commands, providers, util
from ray.autoscaler._private.aws import config as aws
from s3 import CREDENTIALS
from studies import HERE

from raybench import InputError
from raybench.engine.target import choose_target
from raybench.hardware.machine import version_differences, versions
from raybench.results.output import Output

ROOT = HERE.parent


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with the cluster files, on a machine that has launched nothing."""
    shutil.copy(ROOT / "cluster.yaml", tmp_path)
    shutil.copytree(ROOT / "clusters", tmp_path / "clusters")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name, value in (CREDENTIALS | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    return tmp_path


@pytest.mark.parametrize("file", ["cluster.yaml", "clusters/on-premises.yaml"])
def test_cluster_files_pass_rays_schema_and_are_private(project, file):
    config = util.prepare_config(yaml.safe_load((project / file).read_text()))
    util.validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "latest/ray" not in str(config)  # the launcher's default, a nightly build


@pytest.mark.parametrize("file", ["cluster.yaml", "clusters/on-premises.yaml"])
def test_a_worker_with_another_patch_of_python_may_join(file, monkeypatch):
    head = {"ray_version": ray.__version__, "python_version": platform.python_version() + "1"}
    with pytest.raises(RuntimeError, match="Version mismatch"):
        check_version_info(head, "worker")
    for word in yaml.safe_load((ROOT / file).read_text())["worker_start_ray_commands"][-1].split():
        if word.startswith("RAY_"):
            monkeypatch.setenv(*word.split("="))
    check_version_info(head, "worker")


def test_other_versions_of_the_libraries_are_named():
    own = versions()
    assert version_differences(own | {"torch": own["torch"].partition("+")[0] + "+cpu"}) == ""
    assert version_differences(own | {"timm": "0.9"}) == f"timm 0.9, not {own['timm']}"


def test_only_one_file_uses_rays_private_names():
    users = [
        file.name for file in (ROOT / "raybench").rglob("*.py") if re.search(r"\bray(\.\w+)*\._", file.read_text())
    ]
    assert users == ["local.py"]


def test_gpus_that_arrive_late_never_or_die(swept, copy, tmp_path):
    for run in sorted((copy / "store" / "run").iterdir())[:2]:
        shutil.rmtree(run)
    script = [*isolated(), sys.executable, HERE / "logical_cluster.py", swept.out / "study.yaml", copy]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, timeout=3600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.index("Waiting for a worker") < done.stdout.index("Training on 1 GPU")
    assert_undisturbed(copy, swept.out)
    assert len(list(copy.glob("tracking/raybench-*/tensorboard/*/events.*"))) == 2


def test_nodes_install_pinned_versions_of_every_dependency():
    lines = (ROOT / "clusters" / "requirements.txt").read_text().splitlines()
    pins = {pin.name: pin for pin in map(Requirement, lines[1:])}
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        (pinned,) = pins[needed.name].specifier
        assert (pinned.operator, pins[needed.name].extras) == ("==", needed.extras)
        assert pinned.version in needed.specifier


def test_the_aws_cluster_from_set_up_to_taking_it_down(project, monkeypatch):
    assert choose_target(False, None, None).title == "this machine"  # nothing is mocked yet, as nothing is contacted
    with pytest.raises(InputError, match="has not been launched"):
        choose_target(False, "cluster.yaml", None)

    with mock_aws():
        boto3.client("cloudformation", "us-west-2").create_stack(
            StackName="raybench",
            TemplateBody=(project / "clusters" / "aws-account.yaml").read_text(),
            Capabilities=["CAPABILITY_NAMED_IAM"],
        )
        monkeypatch.setattr(aws.time, "sleep", lambda _: None)
        config = commands._bootstrap_config(yaml.safe_load((project / "cluster.yaml").read_text()))  # as `ray up` does
        provider = providers._get_node_provider(config["provider"], config["cluster_name"])
        for kind, name in (("head", "head"), ("worker", "gpu")):
            tags = {"ray-node-type": kind, "ray-node-status": "up-to-date"}
            provider.create_node(config["available_node_types"][name]["node_config"], tags, 1)
        head, worker = sorted(boto3.resource("ec2", "us-west-2").instances.all(), key=lambda node: node.instance_type)[
            ::-1
        ]
        assert head.iam_instance_profile["Arn"].endswith("/raybench-head")
        assert worker.iam_instance_profile["Arn"].endswith("/raybench-worker")
        assert worker.instance_lifecycle == "spot"

        target = choose_target(False, None, None)
        assert (target.title, target.address) == ("cluster 'raybench'", head.public_ip_address)
        assert [node["GPU"] for node in target.launched.launchable] == [4, 4]
        (bucket,) = boto3.client("s3").list_buckets()["Buckets"]
        assert str(Output.choose(None, "demo", target.storage).remote) == f"s3://{bucket['Name']}/demo"
        assert choose_target(True, None, None).address is None

        provider.terminate_nodes([head.id, worker.id])
        assert choose_target(False, None, None).title == "this machine, as cluster 'raybench' is down"
        with pytest.raises(InputError, match="is down"):
            choose_target(False, "cluster.yaml", None)


def test_explicit_choices_come_before_the_environment(project, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "http://from-the-environment.invalid")
    assert choose_target(False, None, None).address == "http://from-the-environment.invalid"
    assert choose_target(False, None, "http://given.invalid").address == "http://given.invalid"
    assert choose_target(True, None, None).address is None
    with pytest.raises(InputError, match="only one"):
        choose_target(True, None, "auto")
