"""The exceptions that Antler defines."""


class AntlerError(RuntimeError):
    """A failure that is not caused by the arguments, such as a full disk."""


class RunError(AntlerError):
    """The run failed. The message starts with the kind of failure, such as `RateLimitError`."""


class RunCancelled(AntlerError):
    """The run was cancelled through a server, or by closing the client."""


class ApprovalRequired(AntlerError):
    """`chat` has no answer, because a tool call waits for approval. Call `resume` with the decision."""
