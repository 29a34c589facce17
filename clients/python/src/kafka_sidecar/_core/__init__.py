"""The client's decisions, which both flavours share. Nothing here does I/O or reads a clock.

The `Scheduler` sorts records into `Lane`s and hands out `Job`s. A lane turns what its job did
into verdicts, which wait in the `Outbox` until the sidecar has them.
"""
