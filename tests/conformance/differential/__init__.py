"""Plays the same requests to Millrace and to Apache Kafka. docs/testing.md says how to add some."""
