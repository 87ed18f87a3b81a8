"""Giving a new file the owner, the group and the permissions of the file that it replaces."""

import contextlib
import os
import stat
from pathlib import Path

ACCESS_LIST = "system.posix_acl_access"  # The attribute in which Linux keeps a file's ACL.


def copy_permissions(old: Path, descriptor: int) -> None:
    """Give the open file the owner, group and permissions of `old`, as far as this user may.

    Nobody who lacked access to the old file gains access to the new one.
    """
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    access_list = _access_list(old)
    with contextlib.suppress(OSError):  # Only root and the members of a group may choose it.
        os.fchown(descriptor, -1, status.st_gid)
    if _access_list(descriptor):  # The folder's default ACL may admit people whom `old` did not.
        os.removexattr(descriptor, ACCESS_LIST)
    if os.fstat(descriptor).st_gid != status.st_gid:
        # People move between "group" and "others", so both get only the rights that both had.
        # An ACL may have shut out anyone, so then only the owner keeps any.
        common = 0 if access_list else mode >> 3 & mode & 0o7
        mode = mode & stat.S_IRWXU | common << 3 | common
    elif access_list:
        try:
            os.setxattr(descriptor, ACCESS_LIST, access_list)
        except OSError:  # In a container, the ACL may name a user who has no id there.
            mode &= stat.S_IRWXU
    os.fchmod(descriptor, mode)
    with contextlib.suppress(OSError):  # Only root may give a file away.
        os.fchown(descriptor, status.st_uid, -1)


def _access_list(file: Path | int) -> bytes | None:
    """Return the file's ACL, or None if it has none or the system keeps none in that form."""
    with contextlib.suppress(OSError, AttributeError):  # Only Linux has `os.getxattr`.
        return os.getxattr(file, ACCESS_LIST)
    return None
