"""SQL, migrations, encryption and grouped commits."""

from stoker.store.backend import CommitUnanswered, StoreError
from stoker.store.damage import UnreadableRoot, damaged, intact
from stoker.store.journal import Draft, Journal
from stoker.store.purging import Purged, purge
from stoker.store.store import LOCAL, Projects, Store
from stoker.store.transaction import Batch, Transaction

__all__ = [
    "LOCAL",
    "Batch",
    "CommitUnanswered",
    "Draft",
    "Journal",
    "Projects",
    "Purged",
    "Store",
    "StoreError",
    "Transaction",
    "UnreadableRoot",
    "damaged",
    "intact",
    "purge",
]
