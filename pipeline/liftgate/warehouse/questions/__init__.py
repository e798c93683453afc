"""The queries behind `explore`, `explain` and `conversations`, which read a built test and change nothing."""
