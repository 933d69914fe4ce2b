"""A named model and its versions. The newest that loads is served, and those with a label."""

import logging
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.servable import Servable
from tf_transformer.serving.sources import Source

_log = logging.getLogger(__name__)
_Stamp = frozenset[tuple[Path, int, int]]


class ServedModel:
    """Holds the newest `servable`. A request in progress finishes on the one it began with."""

    servable: Servable

    def __init__(self, name: str, source: Source) -> None:
        self.name, self.source = name, source
        self.labelled: dict[str, Servable] = {}
        self.failed_loads = 0
        self._broken: dict[int, _Stamp] = {}
        folders = source.versions()
        self._seen = {version: _stamp(folder) for version, folder in folders.items()}
        errors = []
        for version in sorted(folders, reverse=True):
            try:
                self.servable = self._load(version, folders[version], warm_all=False)
                break
            except InputError as error:
                errors.append((version, error))
        else:
            raise errors[0][1]
        for version, failure in errors:
            self._report(version, failure)
        self.refresh()

    @property
    def servables(self) -> dict[int, Servable]:
        """The versions in service, by their numbers."""
        return {each.version: each for each in (self.servable, *self.labelled.values())}

    def choose(self, version: int | None, label: str | None) -> Servable:
        """The version that a request names by its number or label, or else the newest."""
        labelled, servables = self.labelled, self.servables
        if label is not None:
            if label not in labelled:
                labels = ", ".join(sorted(labelled)) or "none"
                raise Refusal(f"{self.name} has no label {label[:100]!r}: it has {labels}", 404)
            return labelled[label]
        if version is not None and version not in servables:
            served = ", ".join(map(str, servables))
            raise Refusal(f"{self.name} serves version {served}, not {version}", 404)
        return self.servable if version is None else servables[version]

    def status(self, version: int | None, label: str | None) -> dict[str, Any]:
        """TensorFlow Serving's status message in JSON's form, for one version or else for all."""
        is_one = version is not None or label is not None
        versions = [self.choose(version, label).version] if is_one else self.servables
        fine = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
        # Protobuf's JSON writes an int64 as a string.
        return {"model_version_status": [{"version": str(each), **fine} for each in versions]}

    def refresh(self) -> bool:
        """Looks for new versions, deleted ones and moved labels. Returns whether any changed."""
        try:
            folders, labels = self.source.versions(), self.source.labels()
        except OSError:  # such as a mount that is away for a moment
            return False
        before = self.servables
        newest_first = (self._loaded(version, folders) for version in sorted(folders, reverse=True))
        self.servable = next(filter(None, newest_first), self.servable)
        labelled = {}
        for label, version in labels.items():
            # A label stays on its old version until the new one has loaded.
            if servable := self._loaded(version, folders) or self.labelled.get(label):
                labelled[label] = servable
            self.labelled = self.labelled | labelled
        self.labelled = labelled
        return self.servables != before

    def _loaded(self, version: int, folders: dict[int, Path]) -> Servable | None:
        if version in self.servables or version not in folders:
            return self.servables.get(version)
        stamp, before = _stamp(folders[version]), self._seen.get(version)
        self._seen[version] = stamp
        # A folder that changed since the last look may still be being copied.
        if stamp == before and stamp != self._broken.get(version):
            try:  # another version answers meanwhile, so there is time to warm up every signature
                return self._load(version, folders[version], warm_all=True)
            except InputError as error:
                self._report(version, error)
        return None

    def _load(self, version: int, folder: Path, warm_all: bool) -> Servable:
        try:
            servable = Servable(self.name, folder, version, warm_all)
        except (InputError, OSError) as error:
            self._broken[version] = self._seen[version]
            self.failed_loads += 1
            raise InputError(str(error)) from None
        _log.info("%s: version %d is in service, from %s", self.name, version, folder)
        return servable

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
