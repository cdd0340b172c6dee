"""A confluent-kafka consumer that Deck can pause."""

from deck_client.kafka.consumer import GatedConsumer

__all__ = ["GatedConsumer"]
