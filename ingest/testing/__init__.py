"""Contract suites for plug-ins, to be run with pytest. The built-in parts pass them too.

Start at the one for your kind of part: `sources`, `transports` or `formats`.
"""

import pytest

# So that a failing check shows its values, as in a test file.
pytest.register_assert_rewrite(
    *(f"{__name__}.{kind}" for kind in ("sources", "transports", "formats"))
)
