"""The asset of any workspace, for the commands that need nothing but its files."""

from oblivia.assets.asset import AnyAsset
from oblivia.store.snapshot import Snapshot


def asset_of(snapshot: Snapshot) -> AnyAsset:
    """Only the one in use is imported."""
    if snapshot.manifest.kind == "agent":
        from oblivia.assets.agent import AgentAsset

        return AgentAsset(snapshot)
    if snapshot.manifest.kind == "index":
        from oblivia.assets.index.asset import IndexAsset

        return IndexAsset(snapshot)
    from oblivia.assets.model.asset import ModelAsset

    return ModelAsset(snapshot)
