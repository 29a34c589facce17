"""Answers each order with its invoice. It listens on PORT.

With --reply-topic the sidecar publishes the answer under the order's key.
"""

import os

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

CENTS_EACH = 450

app = FastAPI()


class Order(BaseModel):
    order: int
    item: str
    quantity: int


class Invoice(BaseModel):
    order: int
    cents: int


# This may run twice for an order. With --exactly-once only one answer is
# published, so the app needs no state to tell.
@app.post("/events")
async def bill(order: Order) -> Invoice:
    print("handling order", order.order, flush=True)
    return Invoice(order=order.order, cents=order.quantity * CENTS_EACH)


if __name__ == "__main__":
    port = int(os.environ.get("PORT", "8080"))
    uvicorn.run(app, host="127.0.0.1", port=port, access_log=False)
