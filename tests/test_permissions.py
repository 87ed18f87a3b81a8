"""Who owns, and who may read, an output that replaces an older file."""

import os
import stat
import struct
from pathlib import Path

import pytest
from conftest import write

from embedgraph.files.output import streams as output
from embedgraph.files.output.permissions import ACCESS_LIST

STRANGER = 4321


def replace(path):
    with output.open_output(path) as stream:
        stream.write(b"new")
    assert Path(path).read_bytes() == b"new"
    return Path(path).stat()


def old_file(mode, owner=-1, group=-1):
    path = Path(write("v", "old"))
    try:
        os.chown(path, owner, group)
    except OSError:
        pytest.skip("this user cannot give a file that owner or group")
    path.chmod(mode)
    return "v"


@pytest.fixture
def other_group():
    """A group that new files do not get, and that this user may choose if there is any such."""
    return next((group for group in os.getgroups() if group != os.getegid()), STRANGER)


def set_access_list(path, attribute):
    """Let the owner write and a stranger read, and shut out the group and the others."""
    no_id = 2**32 - 1
    entries = [(1, 6, no_id), (2, 4, STRANGER), (4, 0, no_id), (16, 4, no_id), (32, 0, no_id)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, packed)
    except (OSError, AttributeError):
        pytest.skip("an ACL cannot be set here")
    return packed


def refuse_chown(monkeypatch, of_group):
    """Behave as the kernel does to a user who is not root, in the file's group or outside it."""
    fchown = os.fchown

    def refusing(descriptor, owner, group):
        if owner != -1 or of_group:
            raise PermissionError
        fchown(descriptor, owner, group)

    monkeypatch.setattr(os, "fchown", refusing)


def test_root_keeps_the_owner_and_the_group():
    new = replace(old_file(0o640, STRANGER, STRANGER + 1))
    assert (new.st_uid, new.st_gid, stat.S_IMODE(new.st_mode)) == (STRANGER, STRANGER + 1, 0o640)


def test_a_member_of_the_group_keeps_the_group(other_group, monkeypatch):
    path = old_file(0o660, group=other_group)
    refuse_chown(monkeypatch, of_group=False)
    new = replace(path)
    assert (new.st_gid, stat.S_IMODE(new.st_mode)) == (other_group, 0o660)


@pytest.mark.parametrize(("old", "new"), [(0o640, 0o600), (0o664, 0o644), (0o606, 0o600)])
def test_another_group_gains_nothing(old, new, other_group, monkeypatch):
    path = old_file(old, group=other_group)
    refuse_chown(monkeypatch, of_group=True)
    assert stat.S_IMODE(replace(path).st_mode) == new


def test_an_access_list_is_kept():
    access_list = set_access_list(old_file(0o600), ACCESS_LIST)
    replace("v")
    assert os.getxattr("v", ACCESS_LIST) == access_list


def test_the_folders_default_access_list_admits_nobody_new():
    path = old_file(0o640)
    set_access_list(".", "system.posix_acl_default")
    assert stat.S_IMODE(replace(path).st_mode) == 0o640
    assert ACCESS_LIST not in os.listxattr(path)


def test_a_replacement_is_private_until_it_has_the_old_permissions(monkeypatch):
    monkeypatch.setattr(output, "copy_permissions", lambda old, descriptor: None)
    assert stat.S_IMODE(replace(old_file(0o644)).st_mode) == 0o600


def test_a_new_output_has_the_usual_permissions():
    assert replace("new").st_mode == Path(write("usual", "")).stat().st_mode
