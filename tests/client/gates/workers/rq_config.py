import hurry  # noqa: F401
import permits  # noqa: F401
from redis.client import PubSub

run_in_thread = PubSub.run_in_thread

# As it exits, RQ may wait out its command listener's whole read, which lasts a minute.
PubSub.run_in_thread = lambda self, **options: run_in_thread(self, **options | {"sleep_time": 0.2})
