"""What the system and conformance tests stand on. docs/testing.md shows how to use it."""
