import numpy as np
import pytest

from raybench.storage.store import Store, make_key


def test_arrays_come_back_as_read_only_maps(tmp_path):
    store, array = Store(str(tmp_path)), np.arange(24, dtype=np.uint8).reshape(2, 3, 4).T
    store.write("a/b", {"score": 1}, {"pixels": array})
    assert store.find("a/b") == {"score": 1}
    assert np.array_equal(store.array("a/b", "pixels"), array)
    assert not store.array("a/b", "pixels").flags.writeable


def test_an_entry_that_fails_midway_does_not_count(tmp_path):
    store = Store(str(tmp_path))
    (tmp_path / "a" / "b" / "second.npy" / "in the way").mkdir(parents=True)
    with pytest.raises(OSError, match="second"):
        store.write("a/b", {}, {"first": np.zeros(3), "second": np.zeros(3)})
    assert not list(tmp_path.glob("scratch/drafts/*"))
    assert not store.has("a/b")


def test_keys_ignore_the_order_of_settings_and_nothing_else():
    assert make_key("s", {"a": 1, "b": 2}) == make_key("s", {"b": 2, "a": 1})
    assert len({make_key("s", inputs) for inputs in ([1, 2], [2, 1], ["1", 2], [[1], 2], [1, 2, None])}) == 5
