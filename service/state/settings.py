"""Where state is kept, and how often it is saved."""

from pathlib import Path
from urllib.parse import quote

import platformdirs

from ..options import Duration, Options


class StateSettings(Options):
    dir: Path | None = None  # None: in the user's state folder, apart for each broker and client id
    replay_time: Duration = 1.5  # a snapshot is taken once replaying the journal would take this long

    def folder(self, *identity: object) -> Path:
        name = "_".join(quote(str(part), safe="") for part in identity if part)
        return self.dir.expanduser() if self.dir else platformdirs.user_state_path("planish") / name
