"""Reads a consumer's configuration as librdkafka does."""

from typing import Any

from deck_client.errors import SettingsError


def _word(value: object) -> str:
    return str(value).strip().lower()


def stores_offsets(config: dict[str, Any]) -> bool:
    """Whether the application leaves storing offsets to the consumer."""
    word = _word(config.get("enable.auto.offset.store", True))
    if word not in ("true", "t", "1", "false", "f", "0"):
        raise SettingsError(f"enable.auto.offset.store must be true or false, not {word!r}.")
    return word in ("true", "t", "1")


def starts_at_beginning(config: dict[str, Any]) -> bool:
    """Whether a partition with no committed offset is read from its first record."""
    merged = config | config.get("default.topic.config", {})
    reset = merged.get("auto.offset.reset") or merged.get("topic.auto.offset.reset")
    return _word(reset) in ("earliest", "smallest", "beginning")
