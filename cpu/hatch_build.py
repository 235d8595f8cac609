"""Takes embedscore-cpu's metadata from embedscore's, so that the two cannot drift apart."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

_SAME = ("description", "license", "requires-python", "scripts")
_EXTRAS = ("analysis", "export", "ray", "serve")


class FromTheProject(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        text = (Path(self.root).parent / "pyproject.toml").read_text(encoding="utf-8")
        project = tomllib.loads(text)["project"]
        metadata.update({key: project[key] for key in _SAME})
        extras = project["optional-dependencies"]
        metadata["optional-dependencies"] = {name: extras[name] for name in _EXTRAS}
        metadata["dependencies"] = [
            entry.partition(";")[0] if entry.startswith("onnxruntime") else entry
            for entry in project["dependencies"]
            if not entry.startswith("onnxruntime-gpu")
        ]
