import os

import pytest

from ram.sandbox import UnsafeFile, read_file


@pytest.fixture
def root(tmp_path):
    (tmp_path / "outside").write_text("secret")
    root = tmp_path / "root"
    (root / "folder").mkdir(parents=True)
    (root / "folder" / "file").write_text("12345")
    (root / "link").symlink_to(tmp_path / "outside")
    (root / "up").symlink_to(tmp_path)
    os.mkfifo(root / "pipe")
    return root


def test_a_regular_file_is_read_up_to_the_limit(root):
    assert read_file(root, "./folder/file", 5) == b"12345"
    with pytest.raises(UnsafeFile, match="larger than 4"):
        read_file(root, "folder/file", 4)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("link", "symbolic link"),
        ("up/outside", "symbolic link"),
        ("../outside", "outside the workspace"),
        ("/folder/file", "outside the workspace"),
        ("pipe", "not a regular file"),
        ("folder", "not a regular file"),
        ("missing", "No such file"),
    ],
)
def test_anything_else_is_refused(root, path, reason):
    with pytest.raises(UnsafeFile, match=reason):
        read_file(root, path, 100)
