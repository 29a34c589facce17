// Takes orders from the sidecar's webhook, on the port in PORT or else 8080.

import { setTimeout as sleep } from "node:timers/promises";
import express, { type Request, type Response } from "express";

/** The app's own work. It must be safe to repeat for one record id. */
async function handle(recordId: string): Promise<void> {
  console.log("handling", recordId);
  await sleep(100); // Stands for a call to a database.
}

const app = express();

// Express answers an exception with 500, which brings the record again.
app.post("/events", express.json({ limit: "1mb" }), async (request: Request, response: Response): Promise<void> => {
  const recordId = request.get("Sidecar-Record-Id");
  if (recordId === undefined || request.body === undefined) {
    response.status(422).send("not an order"); // Dead-letters the record.
    return;
  }
  await handle(recordId);
  // A connection that is kept alive would bring more work after a stop.
  if (!server.listening) response.set("Connection", "close");
  response.sendStatus(204); // Acknowledges it.
});

const server = app.listen(Number(process.env.PORT ?? 8080), "127.0.0.1");

// The process exits once the requests in hand are answered.
process.once("SIGTERM", () => server.close());
process.once("SIGINT", () => server.close());
