"""Other people's clips, lists and reference values, in an optional folder beside the checkout."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the third-party reference files are not here")
