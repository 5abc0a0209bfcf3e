"""SQL, migrations, encryption and grouped commits."""

from stoker.store.backend import CommitUnanswered, StoreError
from stoker.store.journal import Journal
from stoker.store.purging import Purged, purge
from stoker.store.store import Projects, Store
from stoker.store.transaction import Batch, Transaction

__all__ = ["Batch", "CommitUnanswered", "Journal", "Projects", "Purged", "Store", "StoreError", "Transaction", "purge"]
