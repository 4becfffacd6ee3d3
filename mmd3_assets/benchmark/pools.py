"""What an adapter is tuned on: one subset, or a pool such as en-US+en-IN."""

from collections.abc import Collection, Iterable

from mmd3_assets.settings.root import Settings
from mmd3_assets.storage import Store
from mmd3_assets.vocabulary import subset_order


def pool_of(subsets: Iterable[str]) -> str:
    return "+".join(sorted(set(subsets), key=subset_order))


def members(tuned_on: str) -> list[str]:
    return tuned_on.split("+")


def tunable(subsets: Collection[str], settings: Settings) -> list[str]:
    """Each subset, then the pools that these subsets can fill."""
    pools = (members(pool) for pool in settings.tuning.pools)
    filled = sorted(pool_of(pool) for pool in pools if set(pool).issubset(subsets))
    return list(dict.fromkeys([*subsets, *filled]))


def remember_pool(store: Store, tuned_on: str) -> None:
    """So that the UI has a partition for a pool that only a flag named."""
    if len(members(tuned_on)) > 1:
        store.records("pools").put(tuned_on, {})


def with_remembered_pools(settings: Settings, store: Store) -> Settings:
    pools = (*settings.tuning.pools, *store.records("pools").names())
    tuning = settings.tuning.model_copy(update={"pools": pools})
    return settings.model_copy(update={"tuning": tuning})
