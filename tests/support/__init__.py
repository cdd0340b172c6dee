from tests.support.machine import free_port, require_program
from tests.support.waiting import wait_until

__all__ = ["free_port", "require_program", "wait_until"]
