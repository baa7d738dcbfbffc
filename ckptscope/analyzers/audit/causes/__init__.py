"""Why a restore misses. To add a cause, write its function and list it in `explain`."""
