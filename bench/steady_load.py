"""`churn` at a steady rate."""

import time
from dataclasses import dataclass

from source_database import Source

CHANGES_PER_TRANSACTION = 100
CHANGES_PER_SECOND = 10_000


@dataclass(frozen=True)
class Transaction:
    committed_at: float
    # Each transaction inserts rows, so this tells whether a snapshot has it.
    highest_id: int


def churn_once(source: Source, table: str = "orders") -> Transaction:
    source.run("CALL churn(1)")
    return Transaction(time.perf_counter(), source.value(f"SELECT max(id) FROM {table}"))


def churn_for(source: Source, seconds: int, table: str = "orders") -> list[Transaction]:
    """Catches up if it falls behind, and so makes fewer only if the server cannot keep up."""
    started = time.perf_counter()
    transactions: list[Transaction] = []
    while (elapsed := time.perf_counter() - started) < seconds:
        due = len(transactions) * CHANGES_PER_TRANSACTION / CHANGES_PER_SECOND
        time.sleep(max(0, due - elapsed))
        transactions.append(churn_once(source, table))
    return transactions
