"""A named model and its versions, of which the newest that loads is served."""

import logging
from pathlib import Path

from tf_transformer.errors import InputError
from tf_transformer.serving.servable import Servable
from tf_transformer.serving.sources import Source

_log = logging.getLogger(__name__)
_Stamp = frozenset[tuple[Path, int, int]]


class ServedModel:
    """Holds the current `servable`. A request in progress finishes on the one it began with."""

    servable: Servable

    def __init__(self, name: str, source: Source) -> None:
        self.name, self.source = name, source
        self.failed_loads = 0
        self._seen: dict[int, _Stamp] = {}
        self._broken: dict[int, _Stamp] = {}
        errors = []
        for version, folder in sorted(source.versions().items(), reverse=True):
            if (error := self._load(version, folder, _stamp(folder))) is None:
                break
            errors.append((version, error))
        else:
            raise errors[0][1]
        for version, error in errors:
            self._report(version, error)

    def refresh(self) -> bool:
        """Looks for a newer version, or an older one if the one in service was deleted.

        Returns whether it switched to another version.
        """
        try:
            folders = self.source.versions()
        except OSError:  # such as a mount that is away for a moment
            return False
        for version in sorted(folders, reverse=True):
            if version == self.servable.version:
                break
            stamp, before = _stamp(folders[version]), self._seen.get(version)
            self._seen[version] = stamp
            # A folder that changed since the last look may still be being copied.
            if stamp == before and stamp != self._broken.get(version):
                if (error := self._load(version, folders[version], stamp)) is None:
                    return True
                self._report(version, error)
        return False

    def _load(self, version: int, folder: Path, stamp: _Stamp) -> InputError | None:
        try:
            # An older version answers meanwhile, so there is time to warm up every signature.
            self.servable = Servable(folder, version, warm_all=hasattr(self, "servable"))
        except (InputError, OSError) as error:
            self._broken[version] = stamp
            self.failed_loads += 1
            return InputError(str(error))
        _log.info("%s: version %d is in service, from %s", self.name, version, folder)
        return None

    def _report(self, version: int, error: InputError) -> None:
        message = "%s: version %d did not load, so version %d serves: %s"
        _log.warning(message, self.name, version, self.servable.version, error)


def _stamp(folder: Path) -> _Stamp:
    """Each file's size and time of change, which differ once the folder has changed."""
    try:
        statuses = ((path, path.stat()) for path in folder.rglob("*"))
        return frozenset((path, status.st_size, status.st_ctime_ns) for path, status in statuses)
    except OSError:
        return frozenset()
