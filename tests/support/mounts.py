"""Small disks that only one process and its children see."""

import shutil
import subprocess

import pytest

_PRIVATE = ["unshare", "--map-root-user", "--mount"]
needs_mounts = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*_PRIVATE, "true"], capture_output=True).returncode,
    reason="needs Linux's mount namespaces",
)


def with_small_disk(folder, size, *command):
    script = f'mount -t tmpfs -o size={size} small "$0" && exec "$@"'
    arguments = [*_PRIVATE, "sh", "-c", script, *map(str, (folder, *command))]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=200)
