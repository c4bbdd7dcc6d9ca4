"""Run by .ci/wheel on the two wheels: they differ in nothing but where three dependencies stand."""

import sys
from email import message_from_bytes
from zipfile import ZipFile

from packaging.requirements import Requirement


def read(path):
    """The files, the metadata, and the requirements that each extra adds. Those of "" come with none."""
    with ZipFile(path) as wheel:
        files = {name.split(".dist-info/")[-1]: wheel.read(name) for name in wheel.namelist()}
    metadata = message_from_bytes(files.pop("METADATA"))
    del files["RECORD"]
    needs = {extra: set() for extra in ["", *metadata.get_all("Provides-Extra")]}
    for line in metadata.get_all("Requires-Dist"):
        requirement, _, marker = line.partition("; extra == ")
        assert not Requirement(requirement).name.startswith("oblivia"), line
        needs[marker.strip("'")].add(requirement)
    return files, metadata, needs


if __name__ == "__main__":
    (plain_files, plain, plain_needs), (light_files, light, light_needs) = map(read, sys.argv[1:])
    assert plain_files == light_files
    assert (plain["Name"], light["Name"]) == ("oblivia", "oblivia-light")
    assert all(plain[field] == light[field] for field in ("Version", "Requires-Python", "License-Expression"))
    assert set(plain_needs) - set(light_needs) == {"dev", "test"}
    left_out = plain_needs[""] - light_needs[""]
    assert {Requirement(one).name for one in left_out} == {"torch", "matplotlib", "pillow"}
    assert light_needs[""] | light_needs["torch"] == plain_needs[""]
    assert all(light_needs[extra] - left_out == plain_needs[extra] for extra in light_needs if extra)
    print(f"Both wheels hold the same {len(plain_files)} files.")
