"""Storage that is not a plain local disk. Outages are in test_faults.py."""

import os
from pathlib import Path

import pytest
from pyarrow import fs

from raybench import InputError
from raybench.storage.files import Files
from raybench.storage.store import Store


class NfsClient:
    """As nfs(5) describes it: a name that was not found stays so until its folder is opened."""

    def __init__(self, monkeypatch):
        self.absent = set()
        self.disk = fs.LocalFileSystem()
        exists, open_ = Path.exists, os.open

        def open_folder(path, *rest):
            self.require(path)
            self.absent = {each for each in self.absent if each.parent != path}
            return open_(path, *rest)

        monkeypatch.setattr(Path, "exists", lambda path: self.finds(path) and exists(path))
        monkeypatch.setattr(os, "open", open_folder)
        monkeypatch.setattr("raybench.storage.files._connect", lambda location: (self, location))

    def finds(self, path):
        for step in [*reversed(Path(path).parents), Path(path)]:
            if step in self.absent or not os.path.exists(step):  # noqa: PTH110
                self.absent.add(step)
                return False
        return True

    def require(self, path):
        if not self.finds(path):
            raise FileNotFoundError(path)

    def get_file_info(self, path):
        return self.disk.get_file_info(path) if self.finds(path) else fs.FileInfo(path)

    def open_input_file(self, path):
        self.require(path)
        return self.disk.open_input_file(path)


def test_on_nfs_a_result_is_found_although_it_was_absent_a_moment_ago(tmp_path, monkeypatch):
    Store(str(tmp_path / "elsewhere")).write("run/abc", {"score": 1})
    (tmp_path / "store").mkdir()
    store = Store(str(tmp_path / "store"))
    with monkeypatch.context() as patch:
        client = NfsClient(patch)
        assert store.find("run/abc") is None
        (tmp_path / "elsewhere" / "run").rename(tmp_path / "store" / "run")  # by another node
        assert not client.finds(tmp_path / "store" / "run")
        assert store.find("run/abc") == {"score": 1}


def test_a_profile_with_a_role_signs_as_that_role(s3, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        "[profile me]\naws_access_key_id = mine\naws_secret_access_key = secret\n"
        "[profile work]\nsource_profile = me\nrole_arn = arn:aws:iam::123456789012:role/researcher\n"
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", s3.client.meta.endpoint_url)
    monkeypatch.setenv("AWS_PROFILE", "work")
    Files(s3.uri).write("logs/deep/file", b"content")
    assert s3.last_key.startswith("ASIA")  # temporary keys, from assuming the role
    assert Files(s3.uri).names("logs", recursive=True) == ["logs/deep/file"]

    monkeypatch.setenv("AWS_PROFILE", "mistyped")
    with pytest.raises(InputError, match=r"cannot get AWS credentials.*mistyped"):
        Files(s3.uri).inside("other").check()
