"""planish, noting what each of its own syncs made safe in the file that SYNCS names. SQLite sees to its files."""

import json
import os
from pathlib import Path

from planish.cli import main


def noting_fsync(descriptor, fsync=os.fsync):
    path = Path(f"/proc/self/fd/{descriptor}").readlink()
    safe = {"names": [file.name for file in path.iterdir()]} if path.is_dir() else {path.name: path.stat().st_size}
    fsync(descriptor)
    with Path(os.environ["SYNCS"]).open("a") as syncs:
        syncs.write(json.dumps(safe) + "\n")


if __name__ == "__main__":
    os.fsync = noting_fsync
    main()
