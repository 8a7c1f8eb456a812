"""Runs DeerFlow's agent in this process, with the same configuration and data as `antler serve`."""

from ._client import DeerFlowClient, StreamEvent
from ._errors import AntlerError, ApprovalRequired, RunCancelled, RunError

__all__ = ["AntlerError", "ApprovalRequired", "DeerFlowClient", "RunCancelled", "RunError", "StreamEvent"]
