"""Stores each order once, however often its record comes. It listens on PORT."""

import os
import sqlite3
import threading
import time
from contextlib import closing
from typing import Annotated

import uvicorn
from fastapi import FastAPI, Header
from pydantic import BaseModel

DATABASE = os.environ.get("ORDERS_DATABASE", "orders.db")
# Records come side by side, and SQLite fails a writer that has waited for five seconds.
WRITER = threading.Lock()

app = FastAPI()


class Order(BaseModel):
    order: int
    item: str
    quantity: int


# 204 acknowledges the record. FastAPI answers a body that is no order with 422,
# which dead-letters it, and an exception with 500, which brings it again.
@app.post("/events", status_code=204)
def receive(order: Order, sidecar_record_id: Annotated[str, Header()]) -> None:
    # The id is stored in one transaction with the work: both happen, or neither.
    with WRITER, closing(sqlite3.connect(DATABASE)) as db, db:
        seen = db.execute("INSERT OR IGNORE INTO seen VALUES (?)", [sidecar_record_id])
        if seen.rowcount == 0:
            print("already stored", sidecar_record_id, flush=True)
            return
        print("handling", sidecar_record_id, flush=True)
        time.sleep(0.1)  # Stands for the rest of the work.
        db.execute(
            "INSERT INTO orders VALUES (:order, :item, :quantity)", order.model_dump()
        )


def main() -> None:
    with closing(sqlite3.connect(DATABASE)) as db:
        db.execute("CREATE TABLE IF NOT EXISTS seen (record_id TEXT PRIMARY KEY)")
        db.execute("CREATE TABLE IF NOT EXISTS orders (number, item, quantity)")
    # On SIGTERM uvicorn finishes the requests in hand before it exits.
    port = int(os.environ.get("PORT", "8080"))
    uvicorn.run(app, host="127.0.0.1", port=port, access_log=False)


if __name__ == "__main__":
    main()
