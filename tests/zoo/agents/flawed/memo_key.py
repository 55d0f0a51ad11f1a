"""Bug: its idempotency key covers the memo, which a model words anew when it asks again."""

from functools import partial

import asker
import common

asker.main(partial(asker.run_tool, key_for=common.key_of))
