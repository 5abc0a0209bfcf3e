"""SQL, migrations, encryption and grouped commits."""

from stoker.store.backend import CommitUnanswered, Overtaken, StoreError
from stoker.store.damage import UnreadableRoot, damaged, intact
from stoker.store.journal import Draft, Journal
from stoker.store.purging import Purged, purge
from stoker.store.store import LOCAL, Projects, Store
from stoker.store.transaction import ALL_EVENTS, Batch, EventFilter, Transaction

__all__ = [
    "ALL_EVENTS",
    "LOCAL",
    "Batch",
    "CommitUnanswered",
    "Draft",
    "EventFilter",
    "Journal",
    "Overtaken",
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
