"""What the demo prints. The commands start at the margin, so that they paste as they are."""

import shlex
import sysconfig

from deck.data_dir import data_dir
from deck.demo.scene import Keys

_TEXT = """
Deck's demo is at {url}

{sign_ins}

# Every 90 seconds a vendor fails. Watch the breaker on `emails` pause its task, and recover.

# In another terminal, point the commands at this demo:
export PATH={programs}:"$PATH" DATABASE_URL= DECK_DATA_DIR={folder}
export DECK_URL={url} DECK_TOKEN={token}

# Pause a queue, as a deploy script would:
deckctl pause emails --for 30s --reason "Trying Deck" --wait

# Run a task of your own:
cat > hello_deck.py <<'END'
from queues.tasks import task

@task(queue_name="hello")
def greet(name):
    print(f"Hello, {{name}}!")
END
deck manage shell -v 0 -c 'from hello_deck import greet; greet.enqueue("Deck")'
deck worker --import hello_deck --queue hello

# Ctrl-C stops the demo."""


def text(url: str, keys: Keys) -> str:
    return _TEXT.format(
        url=url,
        sign_ins="\n".join(
            f"    Sign in as {role:<9} password {password}"
            for role, password in keys.passwords.items()
        ),
        programs=shlex.quote(sysconfig.get_path("scripts")),
        folder=shlex.quote(str(data_dir())),
        token=keys.token,
    )
