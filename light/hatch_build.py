"""Builds the light distribution from the plain one's package and pyproject.toml."""

import tomllib
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

PACKAGE = "src/oblivia"
COPY = "plain"
"""An sdist has no folder above it, so it carries here what it needs of that one."""
FOR_DEVELOPERS = ("dev", "test")
"""These extras name the plain distribution, which pip would look for in an index."""


def plain_folder(root: str) -> Path:
    return copy if (copy := Path(root, COPY)).is_dir() else Path(root).resolve().parent


class LightMetadata(MetadataHookInterface):
    def update(self, metadata: dict) -> None:
        folder, left_out = plain_folder(self.root), self.config["left-out"]
        plain = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
        for field in ("version", "description", "license", "requires-python", "scripts"):
            metadata[field] = plain[field]
        readme = (folder / plain["readme"]).read_text("utf-8")
        metadata["readme"] = {"text": readme, "content-type": "text/markdown"}
        needs = {Requirement(one).name: one for one in plain["dependencies"]}
        metadata["dependencies"] = [one for name, one in needs.items() if name not in left_out]
        metadata["optional-dependencies"] = {
            extra: [*own, *(needs[name] for name, extras in left_out.items() if extra in extras)]
            for extra, own in plain["optional-dependencies"].items()
            if extra not in FOR_DEVELOPERS
        }


class LightFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if self.target_name == "sdist":
            places = {name: f"{COPY}/{name}" for name in (PACKAGE, "pyproject.toml", "README.md")}
        elif version == "editable":
            raise ValueError("The light install cannot be editable. Drop -e, or install the folder above.")
        else:
            places = {PACKAGE: "oblivia"}
        folder = plain_folder(self.root)
        build_data["force_include"].update({str(folder / name): place for name, place in places.items()})
