"""How much input Stoker takes."""

from msgspec import Struct

from stoker.model.errors import Location, Problem

MIB = 1024 * 1024


class Limits(Struct, frozen=True):
    """Each limit can be set by a variable: `max_file_bytes` by `STOKER_MAX_FILE_BYTES`."""

    max_file_bytes: int = 5 * MIB
    max_request_bytes: int = 64 * MIB
    max_signal_bytes: int = MIB
    max_yaml_depth: int = 100
    max_expanded_nodes: int = 2_000_000
    max_expanded_bytes: int = 64 * MIB
    max_name_length: int = 255
    max_stack_depth: int = 32
    max_recursive_stacks: int = 1000
    """Those within a stack of their own template. A condition may end that, so no count can be foreseen."""
    max_resources: int = 100_000
    max_expression_milliseconds: int = 500
    """Of processor time, for one `yaql` query or `allowed_pattern`."""
    max_total_expression_seconds: int = 120
    """For all of them in one request or operation."""
    max_expression_bytes: int = 300 * MIB
    """Of memory, for the process that runs them."""
    max_body_seconds: int = 300
    """For a request's body to reach a server."""

    def exceeded(self, limit: str, subject: str, location: Location | None = None) -> Problem:
        message = f"{subject} is past the limit {limit} ({getattr(self, limit):,})"
        return Problem(message, location, f"Make it smaller, or raise STOKER_{limit.upper()}.")
