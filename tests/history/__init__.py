"""Histories of what clients sent, were told and read: how they are made, and checked."""
