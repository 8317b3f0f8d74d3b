"""Gives every Python test the harness's fixtures, markers and options."""

import pytest

pytest.register_assert_rewrite("harness")

from harness.plugin import *  # noqa: E402, F403
