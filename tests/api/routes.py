"""Every route that the API serves, for the tests that must miss none."""

import re
from typing import NamedTuple

from queues.api.routes import api

PATH_VALUES = {"namespace": "eu", "rest": "s", "window_id": "1"}
PATH_VALUES |= {"job_id": "1", "repair_id": "1"}


class Route(NamedTuple):
    method: str
    pattern: str

    def __str__(self):
        return f"{self.method} {self.pattern}"

    def path(self, **values):
        return re.sub(r"{(\w+)}", lambda m: (PATH_VALUES | values).get(m[1], "x"), self.pattern)


ROUTES = [
    Route(method, re.sub(r"{\w+:", "{", "/" + f"{router.prefix}{path}".lstrip("/")))
    for router in api._get_bound_routers()
    for path, view in router.path_operations.items()
    for operation in view.operations
    for method in operation.methods[:2]
]
