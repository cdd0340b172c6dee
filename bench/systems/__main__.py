"""`python -m bench.systems MODULE FUNCTION JSON`: call it, and print its result as JSON."""

import asyncio
import inspect
import json
import sys
from importlib import import_module

module, function, arguments = sys.argv[1:]
result = getattr(import_module(f"bench.systems.{module}"), function)(**json.loads(arguments))
if inspect.iscoroutine(result):
    result = asyncio.run(result, loop_factory=import_module("uvloop").new_event_loop)
print(json.dumps(result))
